package emulated

import "time"

// The two capacities of a packet's buffer.
const (
	smallFrame = 512
	frameSize  = 9216
)

// A packet is a frame on its way through the switch.
type packet struct {
	frame    []byte
	to       slot
	due      time.Duration
	serial   uint64 // rises in the order of sending
	admitted bool   // it has had its turn at the receiver's bandwidth
}

// A packetPool reuses packets, so that the switch allocates nothing once it is warm.
type packetPool struct {
	bytesInUse int
	spare      map[int][]*packet // by capacity
}

// get returns a packet whose buffer has room for size bytes.
func (pool *packetPool) get(size int) *packet {
	capacity := smallFrame
	if size > smallFrame {
		capacity = frameSize
	}
	pool.bytesInUse += capacity

	spare := pool.spare[capacity]
	if len(spare) == 0 {
		return &packet{frame: make([]byte, capacity)}
	}
	last := len(spare) - 1
	pool.spare[capacity] = spare[:last]
	return spare[last]
}

func (pool *packetPool) put(p *packet) {
	capacity := cap(p.frame)
	pool.bytesInUse -= capacity
	pool.spare[capacity] = append(pool.spare[capacity], p)
}

// A queue is a heap of packets by when they are due, and then by when they were sent.
type queue []*packet

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(p any)   { *q = append(*q, p.(*packet)) }

func (q queue) Less(i, j int) bool {
	if q[i].due != q[j].due {
		return q[i].due < q[j].due
	}
	return q[i].serial < q[j].serial
}

func (q *queue) Pop() any {
	last := len(*q) - 1
	p := (*q)[last]
	*q = (*q)[:last]
	return p
}
