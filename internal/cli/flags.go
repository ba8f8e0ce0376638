package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kctl/kctl/internal/input/config"
	"github.com/kctl/kctl/internal/spec"
)

const configFileUsage = "read settings from a YAML, TOML or JSON `FILE`"

// fileFlag adds -c. It is also spelled --config, except where that sets a topic's config, as in Kafka.
func fileFlag(cmd *cobra.Command, usage string) {
	if cmd.Flags().Lookup("config") == nil {
		cmd.Flags().SetNormalizeFunc(configMeansConfigFile)
	}
	cmd.Flags().StringP("config-file", "c", "", usage)
	_ = cmd.MarkFlagFilename("config-file", "yaml", "yml", "toml", "json")
}

func configMeansConfigFile(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if name == "config" {
		return "config-file"
	}
	return pflag.NormalizedName(name)
}

func dirFlag(cmd *cobra.Command) {
	bind(cmd, "dir", "dir", "DIR", "the cluster's directory, also KCTL_DIR")
	_ = cmd.MarkFlagDirname("dir")
}

// shapeFlags adds the settings that `cluster up`, `bench` and `tune` share.
func shapeFlags(cmd *cobra.Command) {
	bind(cmd, "brokers", "brokers", "N", "brokers")
	bind(cmd, "quorum", "quorum", "N", "controllers, and members of the store: 1, 3 or 5")
	bind(cmd, "topology", "topology", "SOURCE", "take brokers and topics from a listing, - or kafka://HOST:PORT")
	sourceFlags(cmd)
}

// failureTimeoutFlag is for commands that run at one timeout. In `bench` and `tune`, that name sets another key.
func failureTimeoutFlag(cmd *cobra.Command) {
	bind(cmd, "failure-timeout", "failure_timeout", "DURATION", "typical time to notice a death")
}

// The two forms of --rtt. Only a bench can run at several round trips.
var (
	oneRoundTrip      = rttUsage{"DURATION", "the round trip between zones (default: the network's)"}
	severalRoundTrips = rttUsage{kindList, "round trips between zones, such as 1ms,30ms (default: the network's)"}
)

type rttUsage struct{ kind, text string }

// networkFlags adds the settings that say where processes run: on emulated hosts, or on the user's machines.
func networkFlags(cmd *cobra.Command, rtt rttUsage) {
	bind(cmd, "network", "network.preset", "NAME", "emulate hosts on lan, zones or regions")
	bind(cmd, "rtt", "network.rtt", rtt.kind, rtt.text)
	bind(cmd, "fsync", "network.fsync", "DURATION", "the time of an fsync; 0 for the machine's (default: the network's)")
	completeFlag(cmd, "network", config.Presets()...)
	hostFlags(cmd)
	bind(cmd, "insecure", "allow_plaintext", kindBool,
		"let everything on the hosts listen without TLS, as real Kafka needs")
}

func hostFlags(cmd *cobra.Command) {
	bind(cmd, "hosts", "hosts", kindList, "run on your own machines, through ssh, such as a,b,c")
	bind(cmd, "ssh-config", "ssh_config", "FILE", "hand this to ssh as -F")
}

// sourceFlags adds the settings that say how to read a topology.
func sourceFlags(cmd *cobra.Command) {
	bind(cmd, "racks", "racks_file", "FILE", "give the brokers racks, which are zones: an id and a rack on each line")
	bind(cmd, "scale", "scale", "N", "multiply the topology's topics")
	bind(cmd, "source-tls", "source.tls", kindBool, "connect to kafka:// with TLS")
	bind(cmd, "source-ca-file", "source.ca_file", "FILE", "trust this CA for kafka://")
	bind(cmd, "source-sasl", "source.sasl", "NAME", "plain, scram-sha-256 or scram-sha-512")
	bind(cmd, "source-user", "source.user", "NAME", "SASL user; the password comes from KCTL_SOURCE_PASSWORD")
	completeFlag(cmd, "source-sasl", "plain", "scram-sha-256", "scram-sha-512")
}

// targets names every backend and mode.
func (a *app) targets() []string {
	var names []string
	for _, target := range spec.Targets(a.drivers) {
		names = append(names, target.String())
	}
	return names
}
