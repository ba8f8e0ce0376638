package jvm

import (
	"io"
	"strings"
	"testing"
)

func TestFailedFetchBehindAProxySaysHowToTellMaven(t *testing.T) {
	const settings = "<host>127.0.0.1</host><port>9</port>"
	cases := []struct{ variable, value, want string }{
		{"HTTPS_PROXY", "http://127.0.0.1:9/", settings + "</proxy>"},
		{"https_proxy", "127.0.0.1:9", settings},
		{"HTTP_PROXY", "http://alice:1234/hunter@2@127.0.0.1:9", settings + "<username>USER"},
		{"http_proxy", "alice:hunter2", "<host>HOST</host>"},
		{"ALL_PROXY", "socks5://alice:hunter2@127.0.0.1:9", "-DsocksProxyHost=127.0.0.1 -DsocksProxyPort=9"},
	}
	for _, c := range cases {
		t.Run(c.variable, func(t *testing.T) {
			p := bareMachine(t, map[string]string{"java": java17, "mvn": "echo '[ERROR] no network'; exit 1"})
			for _, name := range proxyVariables() {
				t.Setenv(name, "")
			}
			_, err := p.Fetch(t.Context(), io.Discard)
			if !strings.HasSuffix(err.Error(), "no network") {
				t.Errorf("without a proxy the error is %q", err)
			}

			t.Setenv(c.variable, c.value)
			_, err = p.Fetch(t.Context(), io.Discard)
			wantError(t, err, "no network; "+c.variable+" is set, but Maven ignores it")
			wantError(t, err, c.want)
			if strings.Contains(err.Error(), "hunter") || strings.Contains(err.Error(), "alice") {
				t.Errorf("%q gives the login away", err)
			}
		})
	}
}
