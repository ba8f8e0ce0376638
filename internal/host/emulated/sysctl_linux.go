package emulated

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/kctl/kctl/internal/spec"
)

const congestionControl = "net.ipv4.tcp_congestion_control"

// tcpSysctls returns the TCP settings of a host. They are stock Linux's, whatever this machine has,
// with buffers that hold twice the bandwidth-delay product.
func tcpSysctls(s spec.Network) map[string]string {
	const minBuffer, maxBuffer = 4 << 20, 32 << 20
	bytesPerSecond := float64(cmp.Or(s.Bandwidth, 10e9)) / 8
	bytesInFlight := bytesPerSecond * max(s.RTT, s.LocalRTT).Seconds()
	buffer := int(min(max(2*bytesInFlight, minBuffer), maxBuffer))
	return map[string]string{
		congestionControl:                    "cubic",
		"net.ipv4.tcp_wmem":                  fmt.Sprint("4096 16384 ", buffer),
		"net.ipv4.tcp_rmem":                  fmt.Sprint("4096 131072 ", buffer*3/2),
		"net.ipv4.tcp_slow_start_after_idle": "1",
		// With saved metrics, the losses of one trial would slow the next.
		"net.ipv4.tcp_no_metrics_save": "1",
	}
}

// tuneTCP gives the calling thread's namespace the TCP settings of a host.
func tuneTCP(s spec.Network) error {
	for name, value := range tcpSysctls(s) {
		err := writeSysctl(name, value)
		if err != nil && name == congestionControl {
			// Reno is the only congestion control that every machine allows in a namespace.
			err = writeSysctl(name, "reno")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// readTCPSysctls returns the values that tuneTCP has left in the calling thread's namespace.
func readTCPSysctls(s spec.Network) (map[string]string, error) {
	values := map[string]string{}
	for name := range tcpSysctls(s) {
		value, err := readSysctl(name)
		if err != nil {
			return nil, err
		}
		values[name] = value
	}
	return values, nil
}

func sysctlPath(name string) string { return "/proc/sys/" + strings.ReplaceAll(name, ".", "/") }

func readSysctl(name string) (string, error) {
	value, err := os.ReadFile(sysctlPath(name))
	return strings.Join(strings.Fields(string(value)), " "), err
}

func writeSysctl(name, value string) error {
	if err := os.WriteFile(sysctlPath(name), []byte(value), 0); err != nil {
		return fmt.Errorf("%w; a container must leave /proc/sys writable, "+
			"as Docker does with --security-opt systempaths=unconfined", err)
	}
	return nil
}

// namespaceRefused adds the likeliest remedy to the kernel's refusal to make a namespace.
func namespaceRefused(kind string, err error) error {
	sysctls := []struct{ name, forbidding, allowing string }{
		{"kernel.apparmor_restrict_unprivileged_userns", "1", "0"},
		{"kernel.unprivileged_userns_clone", "0", "1"},
		{"user.max_user_namespaces", "0", "15000"},
	}
	remedy := "a container must allow them, as Docker does with --security-opt seccomp=unconfined"
	for _, sysctl := range sysctls {
		value, _ := readSysctl(sysctl.name)
		if value == sysctl.forbidding {
			remedy = fmt.Sprintf("allow them with `sudo sysctl %s=%s`", sysctl.name, sysctl.allowing)
		}
	}
	return fmt.Errorf("an emulated network needs %s namespaces, and cannot make one (%w); %s", kind, err, remedy)
}
