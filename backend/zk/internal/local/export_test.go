package local

// KeptSnapshots is exported for the tests that need a whole backend, and so cannot be in this package.
const KeptSnapshots = keptSnapshots

// LastZxid returns how far the files in dir reach, and any damage in them.
func LastZxid(dir string) (uint64, error) {
	d := readDatabase(dir)
	return d.lastZxid, d.damage
}
