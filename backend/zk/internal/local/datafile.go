package local

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/adler32"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// This file reads the formats of ZooKeeper's snapshots and transaction logs.

// A dataFile is a snapshot up to a zxid, or a transaction log from a zxid on.
type dataFile struct {
	path string
	zxid uint64
}

// dataFiles are those of one member, newest first.
type dataFiles struct {
	snapshots, logs []dataFile
}

// listFiles takes a missing directory for an empty one.
func listFiles(dir string) (dataFiles, error) {
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return dataFiles{}, nil
	}
	if err != nil {
		return dataFiles{}, err
	}
	return dataFiles{snapshots: newestFirst(dir, entries, "snapshot."), logs: newestFirst(dir, entries, "log.")}, nil
}

func newestFirst(dir string, entries []fs.DirEntry, prefix string) []dataFile {
	var files []dataFile
	for _, e := range entries {
		hex, ok := strings.CutPrefix(e.Name(), prefix)
		if !ok {
			continue
		}
		if zxid, err := strconv.ParseUint(hex, 16, 64); err == nil {
			files = append(files, dataFile{path: filepath.Join(dir, e.Name()), zxid: zxid})
		}
	}
	slices.SortFunc(files, func(a, b dataFile) int { return cmp.Compare(b.zxid, a.zxid) })
	return files
}

// splitLogs returns the logs that are needed after a snapshot, and the older ones.
// The last log that starts no later than the snapshot is needed, since it may run on past it.
func (f dataFiles) splitLogs(snapshotZxid uint64) (needed, older []dataFile) {
	for i, log := range f.logs {
		if log.zxid <= snapshotZxid {
			return f.logs[:i+1], f.logs[i+1:]
		}
	}
	return f.logs, nil
}

// A snapshot ends with a checksum of all before it, and then the string "/".
const (
	checksumBytes = 8
	snapshotEnd   = "\x00\x00\x00\x01/"
)

// isWholeSnapshot applies the quick test of ZooKeeper's own purge, which reads only the end.
func isWholeSnapshot(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	if _, err := f.Seek(-int64(len(snapshotEnd)), io.SeekEnd); err != nil {
		return false
	}
	end, _ := io.ReadAll(f)
	return string(end) == snapshotEnd
}

// isSoundSnapshot says whether a server would load the file, which takes a right checksum too.
func isSoundSnapshot(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return false
	}

	// If either read fails, the end is wrong.
	sum := adler32.New()
	_, _ = io.CopyN(sum, f, info.Size()-checksumBytes-int64(len(snapshotEnd)))
	end, _ := io.ReadAll(f)

	want := binary.BigEndian.AppendUint64(nil, uint64(sum.Sum32()))
	want = append(want, snapshotEnd...)
	return bytes.Equal(end, want)
}

// A transaction log is a header, records, and then zeros.
// A record is a checksum, a length, a transaction of that length, and the byte 'B'.
const (
	logMagic       = "ZKLG"
	logHeaderBytes = 16

	recordPrefixBytes = checksumBytes + 4
	recordZxidAt      = recordPrefixBytes + 12 // after the session's id and the cxid
	endOfRecord       = 'B'
)

var errTruncated = errors.New("cut short")

// readLog yields the zxid of each transaction of a log, and stops after an error.
// The error wraps errTruncated if the file has lost its end.
func readLog(path string) iter.Seq2[uint64, error] {
	return func(yield func(uint64, error) bool) {
		f, err := os.Open(path)
		if err != nil {
			yield(0, err)
			return
		}
		defer f.Close()

		log := logReader{path: path, in: bufio.NewReaderSize(f, mib)}
		for {
			zxid, err := log.next()
			if errors.Is(err, io.EOF) {
				return
			}
			if !yield(zxid, err) || err != nil {
				return
			}
		}
	}
}

type logReader struct {
	path   string
	in     *bufio.Reader
	offset int64 // of the next record; 0 until the header has been read
	buffer bytes.Buffer
}

// next returns the zxid of the next transaction, or io.EOF at an end that a server or its crash could have left.
func (r *logReader) next() (uint64, error) {
	if r.offset == 0 {
		if err := r.skipHeader(); err != nil {
			return 0, err
		}
	}
	record, err := r.readRecord()
	if err != nil {
		return 0, err
	}

	last := len(record) - 1
	if record[last] != endOfRecord {
		return 0, io.EOF // The record is half written, and so was never acknowledged.
	}
	checksum := adler32.Checksum(record[recordPrefixBytes:last])
	if len(record) < recordZxidAt+8 || binary.BigEndian.Uint64(record) != uint64(checksum) {
		return 0, fmt.Errorf("%s fails its checksum at byte %d", r.path, r.offset)
	}
	r.offset += int64(len(record))
	return binary.BigEndian.Uint64(record[recordZxidAt:]), nil
}

func (r *logReader) skipHeader() error {
	header, _ := r.in.Peek(logHeaderBytes)
	if len(header) == 0 {
		return io.EOF // The server was killed as it made the file.
	}
	if len(header) < logHeaderBytes || !bytes.HasPrefix(header, []byte(logMagic)) {
		return fmt.Errorf("%s has no header", r.path)
	}
	_, _ = r.in.Discard(logHeaderBytes)
	r.offset = logHeaderBytes
	return nil
}

// readRecord returns bytes that are valid until the next call.
func (r *logReader) readRecord() ([]byte, error) {
	prefix, _ := r.in.Peek(recordPrefixBytes)
	if len(prefix) < recordPrefixBytes {
		return nil, io.EOF
	}
	length := binary.BigEndian.Uint32(prefix[checksumBytes:])
	if length == 0 {
		return nil, io.EOF
	}

	// The length may be damaged, so it is bounded.
	recordBytes := recordPrefixBytes + int64(min(length, preAllocBytes)) + 1
	r.buffer.Reset()
	read, err := io.CopyN(&r.buffer, r.in, recordBytes)
	if errors.Is(err, io.EOF) {
		// A crash leaves zeros after half a record, unless the record ran past the preallocated part of the file.
		ranPastZeros := r.offset/preAllocBytes != (r.offset+read)/preAllocBytes
		if !ranPastZeros {
			return nil, fmt.Errorf("%s is %w", r.path, errTruncated)
		}
	}
	return r.buffer.Bytes(), err
}
