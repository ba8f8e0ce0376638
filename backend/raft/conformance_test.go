package raft

import (
	"fmt"
	"os"
	"testing"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/backendtest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == childFlag {
		if err := runChild(os.Args[2]); err != nil {
			fmt.Println(err)
			os.Exit(1)
		}
		return
	}
	backendtest.Main(m, Driver())
}

func TestConformance(t *testing.T) {
	// Snapshots come so often that a standby that falls behind needs one.
	backendtest.Run(t, Driver(), backendtest.WithOptions(backend.Options{"snapshot_bytes": "1048576"}))
}
