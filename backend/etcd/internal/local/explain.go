package local

import (
	"errors"
	"regexp"
	"strings"

	"go.etcd.io/etcd/server/v3/storage/datadir"
)

var (
	// stackHeader matches the line before a goroutine's frames. Its group is the goroutine's state.
	stackHeader = regexp.MustCompile(`(?m)^goroutine \d+ .*\[(.*)\]:$`)
	endsInFrame = regexp.MustCompile(`\.go:\d+( \+0x\w+)?\s*$`)

	walFrames      = regexp.MustCompile(`storage/wal\.|\(\*raftLog\)\.commitTo`)
	databaseFrames = regexp.MustCompile(`etcd\.io/bbolt|storage/(mvcc|backend|schema)\.|etcdserver\.recoverSnapshot`)
)

// Explain is [backend.Explainer.Explain], for the damage at which etcd panics.
// It often does so in a goroutine of its own, where Serve cannot recover.
func (c *Cluster) Explain(member int, output string) error {
	frames, crashed := crashFrames(output)
	if !crashed || member >= len(c.config.Members) {
		return nil
	}

	dir := dataDir(c.config.Members[member])
	var damaged string
	switch {
	case walFrames.MatchString(frames):
		damaged = datadir.ToWALDir(dir)
	case databaseFrames.MatchString(frames):
		damaged = datadir.ToBackendFileName(dir)
	default:
		return nil
	}
	return diagnose(damaged, errors.New("etcd crashed on it"), damageRemedy(dir, len(c.config.Members)))
}

// crashFrames returns the last stack of output, provided that its goroutine was running and nothing follows it.
// If output has no header of a stack, it is taken for the end of a long one.
func crashFrames(output string) (frames string, crashed bool) {
	headers := stackHeader.FindAllStringSubmatch(output, -1)
	if len(headers) == 0 {
		return output, endsInFrame.MatchString(output)
	}

	last := headers[len(headers)-1]
	header, state := last[0], last[1]
	frames = output[strings.LastIndex(output, header)+len(header):]
	return frames, strings.HasPrefix(state, "running") && endsInFrame.MatchString(frames)
}
