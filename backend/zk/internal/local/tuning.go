package local

import (
	"cmp"
	"fmt"
	"runtime"
	"strconv"
	"time"

	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/backend/zk/internal/client"
)

const (
	mib = 1 << 20

	keptSnapshots = 3 // ZooKeeper's own minimum
	leastLogBytes = 128 * mib
	preAllocBytes = 16 * mib // A transaction log grows by this many zeros at a time.
)

// A tuning is the settings of one server.
type tuning struct {
	sessionTimeout time.Duration
	givenSyncLimit time.Duration // 0 unless the config has one
	znodes         int64
	heapBytes      int64 // of live data
	snapshotBytes  int64
	// logBytes is how much transaction log is written between snapshots. ZooKeeper counts transactions, or
	// else waits for 4 GB. But kctl's transactions are multis, so it is bytes that must bound disk and replay.
	logBytes int64
}

func tune(sessionTimeout time.Duration, keys int, s modes.Settings) tuning {
	if s.Mode == modes.LogMode {
		// The estimate is for the worst case, which is several times the usual snapshot.
		most := s.LogBytes(keys)
		return tuning{
			sessionTimeout: sessionTimeout,
			heapBytes:      most,
			snapshotBytes:  most,
			logBytes:       max(leastLogBytes, most/3),
		}
	}

	// A znode has a path, a name among its parent's children, a stat, a digest and its data.
	const (
		znodeHeapBytes     = 512
		znodeSnapshotBytes = 224
	)
	znodes := int64(keys)
	return tuning{
		sessionTimeout: sessionTimeout,
		znodes:         znodes,
		heapBytes:      znodes * znodeHeapBytes,
		snapshotBytes:  znodes * znodeSnapshotBytes,
		logBytes:       max(leastLogBytes, 2*znodes*znodeSnapshotBytes),
	}
}

func (t tuning) diskBytes() int64 { return (keptSnapshots + 1) * (t.snapshotBytes + t.logBytes) }

// startHeap leaves the collector twice the live data to work in.
func (t tuning) startHeap() int64 { return 256*mib + 3*t.heapBytes }

// maxHeap adds room for the last 500 transactions, which a server keeps for lagging followers.
// It keeps each in several forms, and each may take half a megabyte.
func (t tuning) maxHeap() int64 { return t.startHeap() + 1024*mib }

// memoryBytes allows for the JVM itself, and for the last 500 transactions, which grow with the data.
func (t tuning) memoryBytes() int64 {
	const jvmBytes = 192 * mib
	return t.startHeap() + jvmBytes + min(2*t.heapBytes, 1024*mib)
}

// tickTime is short beside the session timeout, since a session expires only at the first tick after its timeout.
func (t tuning) tickTime() time.Duration {
	return min(t.sessionTimeout/10, 2*time.Second).Truncate(time.Millisecond)
}

// ticks returns d in ticks, rounded up.
func (t tuning) ticks(d time.Duration) string {
	tick := t.tickTime()
	return fmt.Sprint(int64((d + tick - 1) / tick))
}

// initLimit grows with the data, since a leader must be able to send a whole snapshot within it.
func (t tuning) initLimit() time.Duration {
	forSnapshot := time.Duration(t.znodes) * 50 * time.Microsecond
	return max(5*t.sessionTimeout, 10*time.Second+forSnapshot)
}

// syncLimit grows with the data, since an fsync may have to wait for the writing of a snapshot.
func (t tuning) syncLimit() time.Duration {
	forSnapshot := time.Duration(t.znodes) * 3 * time.Microsecond
	return cmp.Or(t.givenSyncLimit, max(2*t.sessionTimeout, 2*time.Second+forSnapshot))
}

// config returns the properties of zoo.cfg that all members share.
func (t tuning) config() map[string]string {
	return map[string]string{
		"tickTime":          millis(t.tickTime()),
		"minSessionTimeout": millis(2 * t.tickTime()),
		"maxSessionTimeout": millis(client.DataTimeout(t.sessionTimeout)),
		"initLimit":         t.ticks(t.initLimit()),
		"syncLimit":         t.ticks(t.syncLimit()),

		"forceSync":                 "yes",
		"snapCount":                 fmt.Sprint(max(100_000, 2*t.znodes)),
		"snapSizeLimitInKb":         fmt.Sprint(t.logBytes >> 10),
		"autopurge.snapRetainCount": strconv.Itoa(keptSnapshots),
		"autopurge.purgeInterval":   "1",
		// This is in KiB, and below the default because each start and each snapshot begins a new file.
		"preAllocSize": fmt.Sprint(preAllocBytes >> 10),

		// Left alone, a member that has long been without a quorum would call for votes once a minute.
		"fastleader.maxNotificationInterval": "1000",

		// There is no limit on the connections from one host, since every node may be on the same.
		"maxClientCnxns":         "0",
		"admin.enableServer":     "false",
		"4lw.commands.whitelist": "srvr,mntr,ruok",
	}
}

func (t tuning) jvmFlags() []string {
	flags := []string{
		fmt.Sprintf("-Xms%dm", t.startHeap()/mib),
		fmt.Sprintf("-Xmx%dm", t.maxHeap()/mib),
		"-XX:+UseG1GC",
		"-XX:MaxGCPauseMillis=50",
		// With smaller regions, each large value would be a humongous object, with a region to itself.
		"-XX:G1HeapRegionSize=4m",
		// The performance data is a mapped file, and writing that back to disk can stall a safepoint.
		"-XX:-UsePerfData",
		"-XX:+ExitOnOutOfMemoryError",
		"-Djava.net.preferIPv4Stack=true",
		"-Dzookeeper.jmx.log4j.disable=true",
	}
	if runtime.NumCPU() <= 4 {
		// With no core to spare, handing each request from the selector to a worker only costs time.
		flags = append(flags, "-Dzookeeper.nio.numWorkerThreads=0")
	}
	return flags
}

func millis(d time.Duration) string { return fmt.Sprint(d.Milliseconds()) }
