package emulated

import (
	"encoding/binary"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// A frame starts with a virtio header, which says that it needs no checksum, and then an Ethernet header.
	virtioHeader = 10
	ipOffset     = virtioHeader + 14
	ipHeader     = 20

	ringBlock      = 128 << 10
	ringBlocks     = 288
	framesPerBlock = ringBlock / frameSize
	ringFrames     = ringBlocks * framesPerBlock

	batchSize = 32
)

// A packetSocket receives and sends the frames of all the hub's interfaces. It receives through a ring, which takes
// no system call, and which can be larger than the buffer that a user who is not root may ask for.
type packetSocket struct {
	fd   int
	ring []byte
	next int // the frame of the ring to read next

	// These are a batch for sendmmsg(2). Each message points to the part and the target of the same index.
	messages [batchSize]mmsghdr
	parts    [batchSize]unix.Iovec
	targets  [batchSize]unix.RawSockaddrLinklayer
}

// mmsghdr is the kernel's structure of that name.
type mmsghdr struct {
	header unix.Msghdr
	_      uint32 // the bytes sent
}

// openPacketSocket must run in the hub.
func openPacketSocket() (*packetSocket, error) {
	protocol := networkByteOrder(unix.ETH_P_IP)
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, int(protocol))
	if err != nil {
		return nil, err
	}
	ring, err := mapReceiveRing(fd)
	if err != nil {
		return nil, err
	}

	s := &packetSocket{fd: fd, ring: ring}
	for i := range s.messages {
		s.targets[i] = unix.RawSockaddrLinklayer{Family: unix.AF_PACKET, Protocol: protocol}
		s.messages[i].header = unix.Msghdr{
			Name:    (*byte)(unsafe.Pointer(&s.targets[i])),
			Namelen: unix.SizeofSockaddrLinklayer,
			Iov:     &s.parts[i],
			Iovlen:  1,
		}
	}
	return s, nil
}

func networkByteOrder(n uint16) uint16 {
	return binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, n))
}

// mapReceiveRing sets a packet socket's options, which must come before its ring, and then maps the ring.
func mapReceiveRing(fd int) ([]byte, error) {
	options := []struct{ name, value int }{
		{unix.PACKET_VERSION, unix.TPACKET_V2},
		{unix.PACKET_VNET_HDR, 1},
		{unix.PACKET_QDISC_BYPASS, 1},
	}
	for _, option := range options {
		if err := unix.SetsockoptInt(fd, unix.SOL_PACKET, option.name, option.value); err != nil {
			return nil, err
		}
	}

	layout := unix.TpacketReq{Block_size: ringBlock, Block_nr: ringBlocks, Frame_size: frameSize, Frame_nr: ringFrames}
	if err := unix.SetsockoptTpacketReq(fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &layout); err != nil {
		return nil, err
	}
	return unix.Mmap(fd, 0, ringBlock*ringBlocks, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// receive calls visit with the next frame and the kernel's time stamp, and says whether there was a frame.
// The frame is valid only during the call, and is nil if it did not fit into the ring.
func (s *packetSocket) receive(visit func(frame []byte, sent time.Time)) bool {
	block, indexInBlock := s.next/framesPerBlock, s.next%framesPerBlock
	start := block*ringBlock + indexInBlock*frameSize
	cell := s.ring[start : start+frameSize]
	header := (*unix.Tpacket2Hdr)(unsafe.Pointer(&cell[0]))
	if atomic.LoadUint32(&header.Status)&unix.TP_STATUS_USER == 0 {
		return false
	}

	var frame []byte
	if header.Snaplen == header.Len {
		frame = cell[header.Mac-virtioHeader : uint32(header.Mac)+header.Len]
	}
	visit(frame, time.Unix(int64(header.Sec), int64(header.Nsec)))

	atomic.StoreUint32(&header.Status, unix.TP_STATUS_KERNEL)
	s.next = (s.next + 1) % ringFrames
	return true
}

// stage puts a frame at a place in the batch.
func (s *packetSocket) stage(i int, ifindex int32, frame []byte) {
	s.targets[i].Ifindex = ifindex
	s.parts[i].Base = &frame[0]
	s.parts[i].SetLen(len(frame))
}

// send sends a part of the batch, and returns how many frames went before one was refused.
func (s *packetSocket) send(from, to int) int {
	sent, _, errno := unix.Syscall6(unix.SYS_SENDMMSG, uintptr(s.fd), uintptr(unsafe.Pointer(&s.messages[from])),
		uintptr(to-from), unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(sent)
}

// await returns when a frame has come or the timeout has passed, or sooner on a signal. A nil timeout never passes.
func (s *packetSocket) await(timeout *unix.Timespec) {
	_, _ = unix.Ppoll([]unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}, timeout, nil)
}

// overflows returns how many frames found the ring full since the last call.
func (s *packetSocket) overflows() (int64, error) {
	stats, err := unix.GetsockoptTpacketStats(s.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
	if err != nil {
		return 0, err
	}
	return int64(stats.Drops), nil
}
