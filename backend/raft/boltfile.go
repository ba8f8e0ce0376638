package raft

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"math"
	"os"
	"slices"

	"go.etcd.io/bbolt"
)

// This is what checkBoltFile needs to know of bolt's file format, version 2. Numbers are in the machine's byte order.
//
// The file is a tree of pages. A page has a header, an array of elements of a fixed size, and then their keys and
// values. The elements of a branch page point to other pages, and those of a leaf page to keys and values.
const (
	// A page's header starts with its id.
	pageKindAt     = 8
	pageCountAt    = 10
	pageOverflowAt = 12 // how many further pages it spans
	pageHeaderSize = 16

	branchPage = 1
	leafPage   = 2

	elementSize = 16
	// bucketFlag marks a leaf element whose value is a bucket.
	bucketFlag = 1
	// bucketHeaderSize covers the id of the bucket's root page, and a sequence number.
	bucketHeaderSize = 16
	// inlinePage is the root page id of a bucket so small that its one page follows its header.
	inlinePage = 0

	// Pages 0 and 1 are meta pages, whose checksum follows their fields.
	metaFreelistAt = 32
	metaChecksumAt = 56
)

// checkBoltFile checks every offset and size in a log's file. Bolt itself follows them unchecked, even out of its
// memory mapping, and if a meta page is damaged it silently drops the last write.
func checkBoltFile(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() == 0 {
		return errors.New("it is empty") // Bolt would make a new database of it.
	}

	// This is safe: bolt only takes the file's lock here, and reads a meta page that has passed its checksum.
	db, err := bbolt.Open(path, 0, readOnlyOptions())
	if err != nil {
		return err
	}
	defer db.Close()
	return db.View(func(tx *bbolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("it is truncated to %d of %d bytes", info.Size(), tx.Size())
		}
		pageSize := int64(db.Info().PageSize)
		f := &boltFile{file: file, pageSize: pageSize, used: make([]bool, tx.Size()/pageSize)}
		if err := errors.Join(f.checkMetaPage(0), f.checkMetaPage(1)); err != nil {
			return err
		}
		return f.checkBuckets(uint64(tx.Cursor().Bucket().Root()))
	})
}

// A boltFile is a file that is being checked.
type boltFile struct {
	file     io.ReaderAt
	pageSize int64
	used     []bool // says by page id whether the page has been met
}

func (f *boltFile) checkMetaPage(id uint64) error {
	meta := make([]byte, metaChecksumAt+8)
	if _, err := f.file.ReadAt(meta, int64(id)*f.pageSize+pageHeaderSize); err != nil {
		return err
	}
	sum := fnv.New64a()
	sum.Write(meta[:metaChecksumAt])
	if sum.Sum64() != binary.NativeEndian.Uint64(meta[metaChecksumAt:]) {
		return fmt.Errorf("page %d fails its checksum", id)
	}
	if binary.NativeEndian.Uint64(meta[metaFreelistAt:]) != math.MaxUint64 {
		return errors.New("it has a list of free pages, which kctl never writes")
	}
	f.used[id] = true
	return nil
}

// checkBuckets checks that the file has just the two buckets of raft-boltdb: values by name, and entries by index.
func (f *boltFile) checkBuckets(root uint64) error {
	// Each bucket that has yet to be met has a test for its keys.
	expected := map[string]func(key []byte) bool{
		"conf": func(key []byte) bool { return slices.Contains(valueKeys(), string(key)) },
		"logs": func(key []byte) bool { return len(key) == 8 },
	}
	visit := func(name, bucket []byte) error {
		isValidKey, ok := expected[string(name)]
		if !ok || len(bucket) < bucketHeaderSize {
			return fmt.Errorf("it has an unknown or malformed bucket %.20q", name)
		}
		delete(expected, string(name))
		return f.checkBucket(bucket, isValidKey)
	}

	walk := treeWalk{file: f, leafFlags: bucketFlag, visit: visit}
	if err := walk.checkPage(root, nil); err != nil {
		return err
	}
	if len(expected) > 0 {
		return errors.New("a bucket is missing")
	}
	return nil
}

func (f *boltFile) checkBucket(bucket []byte, isValidKey func([]byte) bool) error {
	visit := func(key, _ []byte) error {
		if !isValidKey(key) {
			return fmt.Errorf("it has the unknown key %.20q", key)
		}
		return nil
	}
	walk := treeWalk{file: f, visit: visit}
	root := binary.NativeEndian.Uint64(bucket)
	if root == inlinePage {
		return walk.checkElements(inlinePage, bucket[bucketHeaderSize:], nil)
	}
	return walk.checkPage(root, nil)
}

// readPage returns a page together with its overflow. It refuses one that overlaps a page that has been read before.
func (f *boltFile) readPage(id uint64) ([]byte, error) {
	pageCount := uint64(len(f.used))
	if id >= pageCount {
		return nil, malformed(id)
	}
	header := make([]byte, pageHeaderSize)
	if _, err := f.file.ReadAt(header, int64(id)*f.pageSize); err != nil {
		return nil, err
	}
	end := id + 1 + uint64(binary.NativeEndian.Uint32(header[pageOverflowAt:]))
	if binary.NativeEndian.Uint64(header) != id || end > pageCount || slices.Contains(f.used[id:end], true) {
		return nil, malformed(id)
	}
	for i := id; i < end; i++ {
		f.used[i] = true
	}

	page := make([]byte, int64(end-id)*f.pageSize)
	_, err := f.file.ReadAt(page, int64(id)*f.pageSize)
	return page, err
}

func malformed(id uint64) error {
	if id == inlinePage {
		return errors.New("an inline bucket is malformed")
	}
	return fmt.Errorf("page %d is malformed", id)
}

// A treeWalk goes through the pages of one bucket, in the order of its keys.
type treeWalk struct {
	file      *boltFile
	leafFlags uint32 // what every leaf element must have
	visit     func(key, value []byte) error
	lastKey   []byte
}

// checkPage checks a page and the pages under it. Unless firstKey is nil, the page must start with that key.
func (w *treeWalk) checkPage(id uint64, firstKey []byte) error {
	page, err := w.file.readPage(id)
	if err != nil {
		return err
	}
	return w.checkElements(id, page, firstKey)
}

func (w *treeWalk) checkElements(id uint64, page, firstKey []byte) error {
	kind, count, ok := parsePageHeader(id, page)
	if !ok {
		return malformed(id)
	}

	// Keys and values follow the elements, without gaps.
	size := int64(len(page))
	next := pageHeaderSize + count*elementSize
	for i := range count {
		e := parseElement(page, kind, i)
		wrongFlags := kind == leafPage && e.flags != w.leafFlags
		if wrongFlags || e.keyAt != next || e.end > size {
			return malformed(id)
		}
		next = e.end

		key := page[e.keyAt:e.valueAt]
		wrongFirstKey := i == 0 && firstKey != nil && !bytes.Equal(key, firstKey)
		if wrongFirstKey || bytes.Compare(w.lastKey, key) >= 0 {
			return errors.New("its keys are out of order")
		}

		var err error
		if kind == branchPage {
			err = w.checkPage(e.child, key)
		} else {
			w.lastKey = key
			err = w.visit(key, page[e.valueAt:e.end])
		}
		if err != nil {
			return err
		}
	}
	if id == inlinePage && next != size {
		return malformed(id)
	}
	return nil
}

// parsePageHeader returns a page's kind and its number of elements, and says whether they are possible.
func parsePageHeader(id uint64, page []byte) (kind uint16, count int64, ok bool) {
	if len(page) < pageHeaderSize {
		return 0, 0, false
	}
	kind = binary.NativeEndian.Uint16(page[pageKindAt:])
	count = int64(binary.NativeEndian.Uint16(page[pageCountAt:]))
	if pageHeaderSize+count*elementSize > int64(len(page)) {
		return 0, 0, false
	}
	if id == inlinePage {
		// An inline page is always a leaf, and it alone may be empty.
		return kind, count, kind == leafPage
	}
	return kind, count, (kind == leafPage || kind == branchPage) && count > 0
}

// An element says where in its page a key and a value lie. An element of a branch page has no value.
type element struct {
	keyAt, valueAt, end int64
	flags               uint32 // only in a leaf page
	child               uint64 // only in a branch page
}

func parseElement(page []byte, kind uint16, index int64) element {
	at := pageHeaderSize + index*elementSize
	field := func(i int64) int64 { return int64(binary.NativeEndian.Uint32(page[at+4*i:])) }

	if kind == branchPage {
		// The fields are the key's distance from the element, the key's size, and the child's page id.
		keyAt := at + field(0)
		end := keyAt + field(1)
		return element{keyAt: keyAt, valueAt: end, end: end, child: binary.NativeEndian.Uint64(page[at+8:])}
	}
	// The fields are the flags, the key's distance from the element, the key's size, and the value's size.
	keyAt := at + field(1)
	valueAt := keyAt + field(2)
	return element{keyAt: keyAt, valueAt: valueAt, end: valueAt + field(3), flags: uint32(field(0))}
}
