package metadata

import "github.com/kctl/kctl/backend"

// noTopic, as a packer's nextIndex, says that the next partition record needs a kindUse before it.
const noTopic = -1

// A packer cuts a sequence of records into chunks.
type packer struct {
	sealed [][]byte
	open   []byte

	topic     TopicID // is that of the last kindUse
	nextIndex int32   // is the index after that of the last partition record, or noTopic
}

// makeRoom makes sure that there is an open chunk, and that it can take n more bytes.
func (w *packer) makeRoom(n int) {
	if len(w.open) == 0 || len(w.open)+n > backend.MaxChunkBytes-checksumBytes {
		w.startChunk()
	}
}

func (w *packer) startChunk() {
	w.finish()

	// Most batches are tiny, but one that has filled a chunk will probably fill another.
	size := 256
	if len(w.sealed) > 0 {
		size = backend.MaxChunkBytes
	}
	w.open = append(make([]byte, 0, size), Format)
	w.nextIndex = noTopic
}

// finish seals the open chunk, and returns all chunks.
func (w *packer) finish() [][]byte {
	if len(w.open) > 0 {
		w.sealed = append(w.sealed, seal(w.open, 0))
		w.open = nil
	}
	return w.sealed
}

// startGroup returns the place of the next record, and sees to it that decoding can start there.
func (w *packer) startGroup() mark {
	w.makeRoom(0)
	w.nextIndex = noTopic
	return mark{chunk: len(w.sealed), offset: len(w.open) - versionBytes}
}

// put adds an encoded record that is not a partition's.
func (w *packer) put(record []byte) {
	w.makeRoom(len(record))
	w.open = append(w.open, record...)
	w.nextIndex = noTopic
}

func (w *packer) putPartition(topic *TopicID, index int32, p *Partition) {
	skip := w.seek(topic, index)
	w.open = appendPartition(w.open, skip, p)
}

// seek prepares for a partition's record, and returns how many indexes lie between it and the record before.
func (w *packer) seek(topic *TopicID, index int32) (skip int32) {
	w.makeRoom(maxPartitionBytes)
	if w.nextIndex == noTopic || index < w.nextIndex || *topic != w.topic {
		w.open = appendID(w.open, kindUse, *topic)
		w.topic = *topic
		w.nextIndex = 0
	}

	skip = index - w.nextIndex
	w.nextIndex = index + 1
	return skip
}
