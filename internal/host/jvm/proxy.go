package jvm

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"strings"
)

// proxyVariables returns the variables that most tools heed. The likeliest to apply to a repository come first.
func proxyVariables() []string {
	return []string{"HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy", "HTTP_PROXY", "http_proxy"}
}

// proxyAdvice returns the end of a sentence about a failed fetch, which is empty unless a variable names a proxy.
func proxyAdvice() string {
	for _, name := range proxyVariables() {
		if value := os.Getenv(name); value != "" {
			return fmt.Sprintf("; %s is set, but Maven ignores it: %s", name, proxyRemedy(value))
		}
	}
	return ""
}

// proxyRemedy says how to tell Maven of a proxy. It shows only the host and the port of the URL, never a login.
func proxyRemedy(proxy string) string {
	// The login is cut off by hand, since a parser takes part of a password that has a slash for the host.
	loginEnd := strings.LastIndex(proxy, "@")
	address := proxy[loginEnd+1:]
	if _, afterScheme, hasScheme := strings.Cut(address, "://"); hasScheme {
		address = afterScheme
	}

	host := "HOST"
	port := "PORT"
	if parsed, err := url.Parse("//" + address); err == nil {
		host = cmp.Or(parsed.Hostname(), host)
		port = cmp.Or(parsed.Port(), port)
	}

	if strings.HasPrefix(proxy, "socks") {
		return fmt.Sprintf(`set MAVEN_OPTS="-DsocksProxyHost=%s -DsocksProxyPort=%s"`, host, port)
	}
	login := ""
	if loginEnd >= 0 {
		login = "<username>USER</username><password>PASSWORD</password>"
	}
	return fmt.Sprintf("unless ~/.m2/settings.xml names the proxy already, add this within its <settings>: "+
		"<proxies><proxy><host>%s</host><port>%s</port>%s</proxy></proxies>", host, port, login)
}
