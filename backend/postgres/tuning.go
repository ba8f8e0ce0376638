package postgres

// This file has every setting of a local member that differs from PostgreSQL's defaults, with the reason.

import (
	"fmt"
	"net/netip"
	"runtime"
	"strings"

	"github.com/kctl/kctl/backend"
)

// A sizing grows with the data.
type sizing struct {
	sharedBuffersMB int64
	maxWALMB        int64
}

func sizeFor(storedBytes, smallKeys int64) sizing {
	storedMB := storedBytes >> 20
	// The WAL fills all that it is allowed. A log needs little, since it writes at most a snapshot at once.
	walMB := storedMB
	if smallKeys > 0 {
		walMB = 8 * storedMB // Rewriting every row then forces no checkpoint.
	}
	// The table and its index fit in memory.
	return sizing{sharedBuffersMB: max(128, 2*storedMB), maxWALMB: max(256, walMB)}
}

// standbyName is also that of the standby's replication slot.
func standbyName(index int) string { return fmt.Sprint("member_", index+1) }

func (m member) usesTLS() bool { return m.TLS != backend.TLSFiles{} }

func (m member) serverArguments() []string {
	self := netip.MustParseAddrPort(m.Self().Addr(0))
	size := sizeFor(m.StoredBytes, m.SmallKeys)
	args := []string{"-D", m.path("data")}
	set := func(name, value string) { args = append(args, "-c", name+"="+value) }

	set("listen_addresses", self.Addr().String())
	set("port", fmt.Sprint(self.Port()))
	set("unix_socket_directories", "")
	set("hba_file", m.path("pg_hba.conf"))
	set("max_connections", "1000") // Each process of brokers takes three.
	set("shared_buffers", fmt.Sprint(size.sharedBuffersMB, "MB"))
	set("max_wal_size", fmt.Sprint(size.maxWALMB, "MB"))
	set("autovacuum_naptime", "10s")          // Renewals and trimmed chunks leave dead rows all the time.
	set("dynamic_shared_memory_type", "mmap") // These are files of the data directory, so a SIGKILL leaks none.
	if runtime.GOOS == "darwin" {
		set("wal_sync_method", "fsync_writethrough") // Only this reaches the disk there, as the other stores' syncs do.
	}

	// Replication is asynchronous by default. A commit here waits for a majority, as in the other stores.
	if standbys := len(m.All) / 2; standbys > 0 {
		set("synchronous_standby_names", fmt.Sprintf("ANY %d (*)", standbys))
	}
	if !m.isPrimary() {
		set("primary_conninfo", m.primaryConninfo())
		set("primary_slot_name", standbyName(m.Index))
	}
	// By default a broken stream is noticed after a minute, and opened again after five seconds more.
	streamTimeout := fmt.Sprint(max(5*m.FailureTimeout.Milliseconds(), 5000))
	set("wal_sender_timeout", streamTimeout)
	set("wal_receiver_timeout", streamTimeout)
	set("wal_retrieve_retry_interval", "100ms")

	if m.usesTLS() {
		set("ssl", "on")
		set("ssl_ca_file", m.TLS.CAFile)
		set("ssl_cert_file", m.TLS.CertFile)
		set("ssl_key_file", m.TLS.KeyFile)
	}
	return args
}

// loginRules is pg_hba.conf.
func (m member) loginRules() string {
	if m.usesTLS() {
		return "hostssl postgres,replication " + localRole + " all trust clientcert=verify-ca\n"
	}
	return "host postgres,replication " + localRole + " all trust\n"
}

func (m member) primaryConninfo() string {
	primary := netip.MustParseAddrPort(m.All[0].Addr(0))
	conninfo := fmt.Sprintf("host=%s port=%d user=%s dbname=postgres application_name=%s connect_timeout=2",
		primary.Addr(), primary.Port(), localRole, standbyName(m.Index))
	if !m.usesTLS() {
		return conninfo + " sslmode=disable"
	}
	escape := strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace
	return conninfo + fmt.Sprintf(" sslmode=verify-ca sslrootcert='%s' sslcert='%s' sslkey='%s'",
		escape(m.TLS.CAFile), escape(m.TLS.CertFile), escape(m.TLS.KeyFile))
}
