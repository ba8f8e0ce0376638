package quorum

import (
	"time"

	"golang.org/x/sys/unix"
)

func limitRetransmission(fd int, limit time.Duration) {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(limit.Seconds()))
}
