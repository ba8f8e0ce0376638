package postgres

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kctl/kctl/backend/internal/testcluster"
)

func TestAKilledMemberLeavesNoSharedMemory(t *testing.T) {
	c := start(t, testcluster.Config{})
	segment := postmasterLine(t, c, 6)[1]
	describe := func() (unix.SysvShmDesc, error) {
		var about unix.SysvShmDesc
		_, err := unix.SysvShmCtl(segment, unix.IPC_STAT, &about)
		return about, err
	}
	testcluster.Eventually(t, func() error {
		if about, err := describe(); err != nil || about.Perm.Key != unix.IPC_PRIVATE {
			return errors.Join(err, errors.New("the segment is not yet marked for removal"))
		}
		return nil
	})

	c.KillMember(t, 0)
	testcluster.Eventually(t, func() error {
		if _, err := describe(); err == nil {
			return errors.New("the segment is still there")
		}
		return nil
	})
}
