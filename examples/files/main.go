// Command files is kctl with a store of its own: a log of files in a directory that the nodes of
// one machine share. It uses only kctl's public packages; docs/own-backend.md explains it.
package main

import (
	"github.com/kctl/kctl"
	"github.com/kctl/kctl/backend/kv"
)

func main() { kctl.Main(kv.Driver(spec())) }

func spec() kv.Spec {
	return kv.Spec{Name: "files", Title: "a directory of files", Connect: connect}
}
