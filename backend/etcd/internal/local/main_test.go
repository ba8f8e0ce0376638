package local_test

import (
	"testing"

	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/backend/etcd"
)

// TestMain lets a test start this binary again as a member.
func TestMain(m *testing.M) { backendtest.Main(m, etcd.Driver()) }
