package replica

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"
)

func TestReplyMayTakeAnyTimeWhileItKeepsComing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := net.Pipe()
		defer ours.Close()
		go func() {
			for range 10 {
				time.Sleep(900 * time.Millisecond)
				_, _ = theirs.Write([]byte{1})
			}
		}()

		got, err := io.ReadAll(&idleLimitedConn{Conn: ours, timeout: time.Second})
		if len(got) != 10 || !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("got %d bytes of 10, and then %v", len(got), err)
		}
	})
}
