// Package sealed keeps small files that end in a checksum, so that damage never passes for another value.
package sealed

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"os"
	"slices"

	"github.com/kctl/kctl/internal/atomicfile"
)

var errChecksum = errors.New("wrong checksum")

// seal returns a copy of a value with its checksum at the end.
func seal(value []byte) []byte {
	return binary.BigEndian.AppendUint32(slices.Clip(value), crc32.ChecksumIEEE(value))
}

// Write replaces a file, and returns once that is durable.
func Write(path string, value []byte) error {
	return atomicfile.Write(path, seal(value), 0o600)
}

// Read returns the value that was written, or an error if the file is damaged.
func Read(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if len(data) < crc32.Size {
		return nil, errChecksum
	}
	value := data[:len(data)-crc32.Size]
	if !slices.Equal(data, seal(value)) {
		return nil, errChecksum
	}
	return value, nil
}
