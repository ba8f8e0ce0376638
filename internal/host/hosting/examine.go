package hosting

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/kctl/kctl/internal/host/emulated"
	"github.com/kctl/kctl/internal/host/machine"
)

// An Exam is what `kctl doctor` knows before it has a provider test the machines.
type Exam struct {
	// Here describes this machine, and the disk of Dir.
	Here machine.Info
	// Dir is where a cluster would run on this machine, as it is shown to the user.
	Dir      string
	Progress func(string)
}

// A Finding is the result of one of the doctor's checks.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Found  string `json:"found"`
	Mend   string `json:"mend,omitempty"`
}

// A Status says how bad a finding is.
type Status string

const (
	// StatusOK means that there is nothing to mend.
	StatusOK Status = "ok"
	// StatusWarning means that something optional is missing, or that results may suffer.
	StatusWarning Status = "warning"
	// StatusFailed means that not even a small cluster can run.
	StatusFailed Status = "failed"
)

// OK returns a finding with StatusOK.
func OK(check, found string) Finding {
	return Finding{Check: check, Status: StatusOK, Found: found}
}

// Warning returns a finding with StatusWarning.
func Warning(check, found, mend string) Finding {
	return Finding{Check: check, Status: StatusWarning, Found: found, Mend: mend}
}

// Failure returns a finding with StatusFailed.
func Failure(check, found, mend string) Finding {
	return Finding{Check: check, Status: StatusFailed, Found: found, Mend: mend}
}

// examineHere tests this machine. If it cannot emulate a network, the caller's finding is given the reason.
func examineHere(exam Exam, withoutEmulation Finding) []Finding {
	findings := examineMachine(exam.Here, exam.Dir, "--dir")
	if err := emulated.Check(); err != nil {
		withoutEmulation.Mend = err.Error()
		return append(findings, withoutEmulation)
	}
	return append(findings, OK("networks", "can be emulated"))
}

// examineMachine judges a machine's resources. dirSetting is how the user chooses another directory than dir.
func examineMachine(m machine.Info, dir, dirSetting string) []Finding {
	return []Finding{
		examineOpenFiles(m),
		examineMemory(m),
		examineDisk(m, dir, dirSetting),
		examineFsync(m, dir, dirSetting),
		examineCPU(m),
	}
}

const gib = 1 << 30

func byteSize(n int64) string { return humanize.IBytes(uint64(n)) }

func examineOpenFiles(m machine.Info) Finding {
	const mend = "raise it with `ulimit -n 8192`"
	found := fmt.Sprintf("limit %d", m.OpenFiles)
	switch {
	case m.OpenFiles < 256:
		return Failure("open files", found, mend)
	case m.OpenFiles < 4096:
		return Warning("open files", found, mend)
	}
	return OK("open files", found)
}

func examineMemory(m machine.Info) Finding {
	const mend = "close other programs or raise the container's limit, or keep to --backends raft and small sizes"
	found := fmt.Sprintf("%s available of %s", byteSize(m.AvailableBytes), byteSize(m.MemoryBytes))
	known := m.MemoryBytes > 0
	switch {
	case known && m.AvailableBytes < gib/4:
		return Failure("memory", found, mend)
	case m.AvailableBytes < 2*gib:
		return Warning("memory", found, mend)
	}
	return OK("memory", found)
}

func examineDisk(m machine.Info, dir, dirSetting string) Finding {
	found := fmt.Sprintf("%s free for %s", byteSize(m.DiskFreeBytes), dir)
	mend := "free some space, or choose another place with " + dirSetting
	switch {
	case m.DiskFreeBytes < gib/4:
		return Failure("disk", found, mend)
	case m.DiskFreeBytes < 5*gib:
		return Warning("disk", found, mend)
	}
	return OK("disk", found)
}

func examineFsync(m machine.Info, dir, dirSetting string) Finding {
	const slow = 20 * time.Millisecond
	found := fmt.Sprintf("%v on %s", m.Fsync.Round(time.Microsecond), m.FileSystem)
	switch {
	case m.Fsync == 0:
		return Failure("fsync", "cannot write and sync a file in "+dir, "choose another place with "+dirSetting)
	case m.FileSystem == "tmpfs" || m.FileSystem == "ramfs":
		return Warning("fsync", found, "syncs to memory cost nothing, which flatters every store; use a real disk")
	case m.Fsync > slow:
		return Warning("fsync", found, "slow syncs cause stray elections; use a local SSD, or raise --failure-timeout")
	}
	return OK("fsync", found)
}

func examineCPU(m machine.Info) Finding {
	found := fmt.Sprintf("%s, load %.1f", english.Plural(m.Cores, "core", ""), m.Load)
	if m.Load > float64(m.Cores)/2 {
		return Warning("cpu", found, "other work will disturb a bench; stop it first")
	}
	return OK("cpu", found)
}
