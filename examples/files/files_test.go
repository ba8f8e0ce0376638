package main

import (
	"testing"

	"github.com/kctl/kctl/backend/backendtest"
	"github.com/kctl/kctl/backend/kv"
	"github.com/kctl/kctl/backend/kv/kvtest"
)

func TestStore(t *testing.T) { kvtest.Run(t, spec(), nil) }

func TestConformance(t *testing.T) { backendtest.Run(t, kv.Driver(spec())) }
