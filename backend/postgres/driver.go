// Package postgres is the backend that keeps metadata in one table of PostgreSQL: on a primary and synchronous
// standbys that kctl runs from the installed programs, or on the user's own server.
//
// It is written on package kv, which adds the election, liveness and the modes. The fenced write is the procedure
// in create.sql.
package postgres

import (
	"strconv"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/kv"
)

const (
	binDirKey = "bin_dir"
	urlKey    = "url"
)

// Driver returns the PostgreSQL backend. It is also a [backend.Server].
func Driver() backend.Driver { return kv.Driver(spec()) }

func spec() kv.Spec {
	return kv.Spec{
		Name:      "postgres",
		Title:     "PostgreSQL",
		OnRequest: true,
		Options: []backend.Option{
			{Key: binDirKey, Kind: backend.Path, Help: "the directory of postgres and initdb, if not the one that kctl finds"},
		},
		Limits:  kv.Limits{Changes: 1000, Bytes: 4 * kv.MaxValueBytes, InFlight: 4},
		Watches: true,
		Connect: connect,
		Create:  create,
		Report:  report,
		Probe:   probe,
		Local: &kv.Local{
			Ports:      1,
			NoElection: true,
			Launcher:   true,
			Find:       findVersion,
			Serve:      serve,
			Follows:    follows,
		},
		External: &kv.External{
			Address: backend.Option{
				Key: urlKey, Kind: backend.String,
				Help: "your own server, as postgres://host:port/database; if empty, kctl runs one",
			},
			Place: backend.Option{Key: "schema", Kind: backend.String, Help: "the only schema in which kctl writes"},
			Check: checkURL,
			Erase: erase,
		},
	}
}

func report(t kv.Target, r *backend.Report) {
	r.Settings["synchronous_commit"] = "on"
	if t.External {
		return
	}
	members := int64(len(t.Addrs))
	size := sizeFor(t.StoredBytes, t.SmallKeys)
	r.Settings["shared_buffers_mb"] = strconv.FormatInt(size.sharedBuffersMB, 10)
	r.Settings["max_wal_size_mb"] = strconv.FormatInt(size.maxWALMB, 10)
	r.MemoryBytes = members * (64 + size.sharedBuffersMB) << 20
	// Rows that await a vacuum, and the index, may take as much again as the live data twice over.
	r.DiskBytes = members * ((64+size.maxWALMB)<<20 + 4*t.StoredBytes)
}
