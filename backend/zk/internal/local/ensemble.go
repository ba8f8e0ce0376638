// Package local runs the members of a local ZooKeeper ensemble, each as a JVM.
//
// An [Ensemble] writes their files and says how to start them.
// tuning.go has every setting that differs from ZooKeeper's defaults, with the reason.
package local

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
	"github.com/kctl/kctl/internal/host/jvm"
)

// HomeKey is the key of the option that names a ZooKeeper installation.
const HomeKey = "home"

// SyncLimitKey is the key of the option that replaces the usual syncLimit.
const SyncLimitKey = "sync_limit"

// The indexes of a member's ports, and how many there are.
const (
	ClientPort = iota
	QuorumPort
	ElectionPort
	PortsPerMember
)

const mainClass = "org.apache.zookeeper.server.quorum.QuorumPeerMain"

// An Ensemble is a ZooKeeper that kctl runs.
type Ensemble struct {
	config  backend.Config
	members []backend.StoreMember // those of config, with absolute directories
	tuning  tuning
	// programs looks for Java and ZooKeeper once, when they are first needed.
	programs func() (programs, error)
}

// ClientConfig checks that c describes a local ensemble, and returns how to reach it.
// The timeouts are left to the caller.
func ClientConfig(c backend.Config) (client.Config, error) {
	// Ignoring these would leave the user believing in protection that is not there.
	externalOnly := []string{client.UserKey, client.PasswordKey, modes.CAFileKey, modes.CertFileKey, modes.KeyFileKey}
	for _, key := range externalOnly {
		if c.Options[key] != "" {
			problem := "applies only to your own ensemble; set " + client.ConnectKey + " too"
			return client.Config{}, &backend.OptionError{Key: key, Problem: problem}
		}
	}
	if n := len(c.Members); n > 0 && n%2 == 0 {
		return client.Config{}, fmt.Errorf("a ZooKeeper ensemble of %d is no safer than one of %d; use 1, 3 or 5 members",
			n, n-1)
	}

	var config client.Config
	for i, m := range c.Members {
		if len(m.Ports) < PortsPerMember {
			return client.Config{}, fmt.Errorf("ZooKeeper member %d has %d ports and needs %d",
				i+1, len(m.Ports), PortsPerMember)
		}
		config.Addrs = append(config.Addrs, m.Addr(ClientPort))
	}
	if usesTLS(c) {
		config.TLS = c.TLS
	}
	return config, nil
}

func usesTLS(c backend.Config) bool { return c.MemberTLS != backend.TLSFiles{} }

// New returns the Ensemble for a config that ClientConfig has accepted. Its clients ask for sessionTimeout.
func New(c backend.Config, settings modes.Settings, sessionTimeout time.Duration) (*Ensemble, error) {
	members := slices.Clone(c.Members)
	for i := range members {
		dir, err := filepath.Abs(members[i].Dir)
		if err != nil {
			return nil, err
		}
		members[i].Dir = dir
	}
	tuned := tune(sessionTimeout, c.Keys, settings)
	tuned.givenSyncLimit = c.Options.Duration(SyncLimitKey)
	return &Ensemble{
		config:   c,
		members:  members,
		tuning:   tuned,
		programs: sync.OnceValues(func() (programs, error) { return findPrograms(c) }),
	}, nil
}

// programs are what a member needs to run.
type programs struct {
	java        string
	javaVersion jvm.Version
	zookeeper   jvm.Install
}

func findPrograms(c backend.Config) (programs, error) {
	zookeeper, err := jvm.ZooKeeper().Find(c.Options[HomeKey])
	if err != nil {
		return programs{}, err
	}
	if usesTLS(c) && zookeeper.Source == "Debian" {
		//nolint:staticcheck // The message begins with a name.
		return programs{}, errors.New("Debian's ZooKeeper lacks the jars for TLS; run `kctl setup zookeeper`")
	}

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	java, version, err := jvm.ZooKeeper().Java(ctx)
	if err != nil {
		return programs{}, err
	}
	return programs{java: java, javaVersion: version, zookeeper: zookeeper}, nil
}

// Check is [backend.Store.Check].
func (e *Ensemble) Check() error {
	_, err := e.programs()
	return err
}

// SyncLimit returns how long followers wait for a silent leader. It is 0 for a standalone server.
func (e *Ensemble) SyncLimit() time.Duration {
	if len(e.members) <= 1 {
		return 0
	}
	return e.tuning.syncLimit()
}

// Processes is [backend.Store.Processes].
func (e *Ensemble) Processes() ([]backend.Process, error) {
	found, err := e.programs()
	if err != nil {
		return nil, err
	}
	databases := e.readDatabases()
	used := e.hasBeenUsed(databases)
	if used {
		if err := e.checkQuorumOfData(databases); err != nil {
			return nil, err
		}
	}

	var processes []backend.Process
	for i, m := range e.members {
		if err := e.writeFiles(i); err != nil {
			return nil, fmt.Errorf("writing the files of ZooKeeper member %d: %w", i+1, err)
		}

		args := e.tuning.jvmFlags()
		// Once there is data to lose, a member that has none must not vote until it has copied it.
		args = append(args, "-Dzookeeper.db.autocreate="+strconv.FormatBool(!used))
		args = append(args, loggingFlags(m)...)
		args = append(args, "-cp", found.zookeeper.Classpath, mainClass, ConfigFile(m))
		processes = append(processes, backend.Process{Path: found.java, Args: args, Err: e.checkMember(i, databases)})
	}
	return processes, nil
}

// Report adds the members' settings to r, and what they need of the machine.
func (e *Ensemble) Report(r *backend.Report) {
	t := e.tuning
	maps.Copy(r.Settings, t.config())
	t.advise(r)
	r.Caveats = append(r.Caveats, backend.Caveat{
		Scenario: "store-failover",
		Text: "A killed ZooKeeper leader resets its connections, so its followers elect at once. " +
			"For one that goes silent, as it can in zone, they wait out syncLimit (" + t.ticks(t.syncLimit()) + " ticks).",
	})
	r.Settings["jvm_flags"] = strings.Join(t.jvmFlags(), " ")
	if usesTLS(e.config) {
		r.Settings["tls"] = "true"
	}

	members := int64(len(e.members))
	if members == 0 {
		return
	}
	r.Settings["members"] = fmt.Sprint(members)
	r.MemoryBytes = members * t.memoryBytes()
	r.DiskBytes = members * t.diskBytes()

	found, err := e.programs()
	if err != nil {
		return // Check reports the error.
	}
	r.Settings["version"] = found.zookeeper.Version
	r.Settings["source"] = found.zookeeper.Source
	// Members on other hosts use the Java that they find there.
	if !e.config.Apart {
		r.Settings["java_version"] = found.javaVersion.Full
	}
}
