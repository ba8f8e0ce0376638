package producers

import "encoding/binary"

// A message is the value of one record.
type message struct {
	run    uint64
	number int
}

const messageBytes = 16

func (m message) encode() []byte {
	value := binary.BigEndian.AppendUint64(nil, m.run)
	return binary.BigEndian.AppendUint64(value, uint64(m.number))
}

// decodeMessage returns false for a record that is not numbered.
func decodeMessage(value []byte) (message, bool) {
	if len(value) != messageBytes {
		return message{}, false
	}
	return message{run: binary.BigEndian.Uint64(value), number: int(binary.BigEndian.Uint64(value[8:]))}, true
}
