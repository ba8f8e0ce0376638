package metadata

import (
	"crypto/sha256"
	"hash/crc32"
	"maps"
	"slices"
)

// Snapshot encodes the whole image, pending topics included. Equal images give equal bytes.
func (img *Image) Snapshot() [][]byte { return img.snapshot(img.topics) }

// Excerpt is a snapshot that holds only the named topics, as far as they exist.
func (img *Image) Excerpt(names []string) [][]byte {
	sorted := slices.Sorted(slices.Values(names))
	var topics []*Topic
	for _, name := range slices.Compact(sorted) {
		if t := img.Topic(name); t != nil {
			topics = append(topics, t)
		}
	}
	return img.snapshot(topics)
}

// Digest is equal for equal images.
func (img *Image) Digest() []byte {
	h := sha256.New()
	for _, chunk := range img.Snapshot() {
		h.Write(chunk)
	}
	return h.Sum(nil)
}

func (img *Image) snapshot(topics []*Topic) [][]byte {
	var w packer
	record := appendCluster(nil, img.cluster)
	w.put(record)

	for _, b := range img.Brokers() {
		record = appendBroker(record[:0], b)
		w.put(record)
	}
	for _, t := range img.tombstonesBySlot() {
		record = appendTombstone(record[:0], t)
		w.put(record)
	}

	var p Partition
	for _, t := range sortedByID(slices.Values(topics)) {
		record = appendTopic(record[:0], t.TopicRecord)
		w.put(record)
		for i := range t.Extent {
			if t.written(i) {
				t.read(i, &p)
				w.putPartition(&t.ID, i, &p)
			}
		}
	}

	chunks := w.finish()
	return append(chunks, endChunk(chunks))
}

func (img *Image) tombstonesBySlot() []Tombstone {
	tombstones := make([]Tombstone, 0, len(img.tombstones))
	for _, slot := range slices.Sorted(maps.Keys(img.tombstones)) {
		tombstones = append(tombstones, img.tombstones[slot])
	}
	return tombstones
}

// endChunk returns the last chunk of a snapshot, by which a reader knows that it has all the others.
func endChunk(chunks [][]byte) []byte {
	var sum uint32
	for _, chunk := range chunks {
		sum = chainSum(sum, chunk)
	}
	end := appendNumber([]byte{Format, byte(kindEnd)}, uint64(sum))
	return seal(end, 0)
}

// chainSum folds a chunk's checksum into that of a snapshot, which so covers the number and the order of its chunks.
func chainSum(sum uint32, chunk []byte) uint32 {
	return crc32.Update(sum, crc32.IEEETable, chunk[len(chunk)-checksumBytes:])
}
