// Package version says which build of kctl this is.
package version

import "runtime/debug"

// release is set by the linker: -X github.com/kctl/kctl/internal/version.release=v1.2.3.
var release string

const module = "github.com/kctl/kctl"

// String returns the release, else the module's version as Go recorded it, else "devel".
func String() string {
	if release != "" {
		return release
	}
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	// In a binary with a backend of its own, kctl is a dependency instead of the main module.
	modules := append([]*debug.Module{&info.Main}, info.Deps...)
	for _, m := range modules {
		if m.Path == module && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
