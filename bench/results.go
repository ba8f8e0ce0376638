package bench

import (
	"slices"
	"time"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/internal/harness/measure"
)

// Format is the version of results files that this release writes, and the newest that it reads.
const Format = 1

// Results is one run, as results.json holds it.
type Results struct {
	Format   int      `json:"format"`
	Manifest Manifest `json:"manifest"`
	Trials   []Trial  `json:"trials"`
	// Runs has each run's own manifest, if several were merged. Manifest then has only what they share.
	Runs []Manifest `json:"runs,omitempty"`
	// Pending is nil once the run is complete.
	Pending *Pending `json:"pending,omitempty"`
}

// A Manifest records what a run's figures depend on.
type Manifest struct {
	Version string    `json:"version"` // of kctl
	Go      string    `json:"go"`
	Started time.Time `json:"started"`
	// Resumed has each time at which the run went on after an interruption.
	Resumed []time.Time `json:"resumed,omitempty"`
	// Command repeats the run.
	Command string `json:"command"`
	// Complete is false while trials remain, and stays so if the run is cut short.
	Complete bool `json:"complete"`
	// Machine is where kctl itself ran, and so did the clusters, unless there are Hosts.
	Machine Machine `json:"machine"`
	Hosts   []Host  `json:"hosts,omitempty"`

	Seed             int64   `json:"seed"`
	Trials           int     `json:"trials"` // for each scenario, target and size
	Rounds           int     `json:"rounds"`
	Quorum           int     `json:"quorum"`             // the number of controllers
	FailureTimeoutMS float64 `json:"failure_timeout_ms"` // as asked for; 0 if several were, or only stock
	Topology         string  `json:"topology,omitempty"` // its source, if not generated
	// Settings has, by key, any other config that was set and changes the work, such as bench.victim.
	Settings map[string]string `json:"settings,omitempty"`

	// FailureTimeoutsMS has the durations that were asked for, if there were several, or one beside stock.
	FailureTimeoutsMS []float64 `json:"failure_timeouts_ms,omitempty"`
	// Scenarios has those that came from the user's own files.
	Scenarios []Definition `json:"scenarios,omitempty"`

	// Properties says what real Kafka took from the user's files.
	Properties []Properties `json:"properties,omitempty"`
	// Migration is nil unless the run is one.
	Migration *Migration `json:"migration,omitempty"`

	// Networks has each emulated network that trials ran on. On loopback there is none.
	Networks []Network `json:"networks,omitempty"`

	Targets  []Target `json:"targets"`
	Warnings []string `json:"warnings"`
}

// A Definition is a scenario of the user's own. Text is its file, which runs again as it is.
type Definition struct {
	Name    string `json:"name"`
	Summary string `json:"summary"`
	Text    string `json:"definition"`
}

// A Network is an emulated network and its disks, as asked for and as measured before the run.
type Network struct {
	Name string `json:"name"`
	Delays
	JitterMS float64 `json:"jitter_ms"`
	Loss     float64 `json:"loss"` // the share of packets
	// Bandwidth is that of a host, in bits a second. It is 0 for no limit.
	Bandwidth int64  `json:"bandwidth_bits_per_second"`
	Measured  Delays `json:"measured"`
	// TCP has the hosts' sysctls.
	TCP map[string]string `json:"tcp"`
}

// Delays are the round trips between zones and within one, and the time of an fsync.
// Where that is asked to be 0, an fsync takes as long as the machine's own.
type Delays struct {
	RTTMS      float64 `json:"rtt_ms"`
	LocalRTTMS float64 `json:"local_rtt_ms"`
	FsyncMS    float64 `json:"fsync_ms"`
}

// Machine describes the host of a run.
type Machine struct {
	OS          string  `json:"os"`
	Arch        string  `json:"arch"`
	Kernel      string  `json:"kernel"`
	CPU         string  `json:"cpu"`
	Cores       int     `json:"cores"`
	MemoryBytes int64   `json:"memory_bytes"`
	FileSystem  string  `json:"file_system"`
	FsyncMS     float64 `json:"fsync_ms"` // the median of a probe
	Load        float64 `json:"load"`     // the one-minute average at the start
}

// A Host is one of the user's own machines.
type Host struct {
	Address string   `json:"address"`
	Zone    string   `json:"zone,omitempty"`
	Roles   []string `json:"roles,omitempty"` // none means all
	Machine
	Java string `json:"java,omitempty"`
	TLS  bool   `json:"tls"`
	// RTTMS is the quickest round trip from the first host, and for that one from kctl itself, through ssh.
	RTTMS float64 `json:"rtt_ms"`
	// ClockOffsetMS is how far its monotonic clock was ahead of kctl's.
	ClockOffsetMS float64 `json:"clock_offset_ms"`
	// Copied says that it lacked the binary or some jars.
	Copied bool `json:"copied"`
}

// Target has the settings that were in force for one backend and mode at one size.
type Target struct {
	Backend    string `json:"backend"`
	Mode       string `json:"mode"`
	Partitions int    `json:"partitions"`
	// Name is the target as users write it, such as "zk" or "zk:classic".
	Name string `json:"name"`
	// Title, Liveness, ModelOf and NoElection are from the backend's description. Real Kafka has none.
	Title      string                  `json:"title,omitempty"`
	Liveness   backend.Liveness        `json:"liveness,omitempty"`
	ModelOf    backend.KafkaController `json:"model_of,omitempty"`
	NoElection bool                    `json:"no_election,omitempty"`
	// Caveats are from the store's report.
	Caveats []backend.Caveat `json:"caveats,omitempty"`
	// Embedded says that the controllers are the store, so that killing one kills a quorum member.
	Embedded bool `json:"embedded"`
	// External says that the store was the user's own.
	External         bool              `json:"external"`
	FailureTimeoutMS float64           `json:"failure_timeout_ms"`
	Settings         map[string]string `json:"settings"`
	// AskedTimeoutMS says which of several failure timeouts these are the settings for. It is 0 in a run with one.
	AskedTimeoutMS float64 `json:"asked_timeout_ms,omitempty"`
	// OwnTimers says that real Kafka kept its default timers, or those of the user's properties.
	// FailureTimeoutMS is then that of a broker, and ControllerTimeoutMS that of the controller.
	OwnTimers           bool    `json:"own_timers,omitempty"`
	ControllerTimeoutMS float64 `json:"controller_timeout_ms,omitempty"`
	// StoreMembers is how many servers the store had, or 0 if that is not known.
	StoreMembers int `json:"store_members"`
	// Unplanned covers the whole life of this target's clusters, between the trials too.
	// It is nil in the results of a release that did not count.
	Unplanned *Unplanned `json:"unplanned,omitempty"`
	// LiveHeapBytes is the most that one of real Kafka's active controllers kept alive, after its last trial.
	LiveHeapBytes int64 `json:"live_heap_bytes,omitempty"`
}

// Unplanned counts what happened to a cluster without a fault that called for it.
type Unplanned struct {
	Elections int `json:"elections"`
	Expiries  int `json:"expiries"`
}

// A Trial is one fault, timed and verified. Its times mean nothing unless Verified is true.
type Trial struct {
	Scenario string `json:"scenario"`
	Backend  string `json:"backend"`
	Mode     string `json:"mode"`

	Partitions int `json:"partitions"`
	Topics     int `json:"topics"`
	Replicas   int `json:"replicas"` // the most that a partition has
	Brokers    int `json:"brokers"`
	// BrokerProcesses is less than Brokers where brokers shared processes and images.
	BrokerProcesses int `json:"broker_processes"`
	Round           int `json:"round"` // from 1; each round has fresh clusters
	// Run is the trial's place in Results.Runs, from 1, or 0 if there are none.
	Run int `json:"run,omitempty"`
	// FailureTimeoutMS is as asked for. If it is 0, the manifest's applies.
	FailureTimeoutMS float64 `json:"failure_timeout_ms,omitempty"`
	// OwnTimers is the [Target]'s. FailureTimeoutMS is then Kafka's own for a broker.
	OwnTimers bool `json:"own_timers,omitempty"`
	// Network is "loopback", "hosts" or a preset, and empty in the results of a release that had only loopback.
	// RTTMS and FsyncMS are as asked for.
	Network string  `json:"network,omitempty"`
	RTTMS   float64 `json:"rtt_ms"`
	FsyncMS float64 `json:"fsync_ms"`
	// ControllerZone is that of the controller that ended the trial, and StoreLeaderZone that of the member
	// that led a local store before the fault. Where they differ, each write travels further.
	ControllerZone  string `json:"controller_zone,omitempty"`
	StoreLeaderZone string `json:"store_leader_zone,omitempty"`
	// LostPrimary says that the fault took down the primary of a store that has no election.
	// A report does not rank such a trial, since its time is that for which the scenario kept the primary down.
	LostPrimary bool `json:"lost_primary,omitempty"`

	// Recovered is false if the trial failed, or if the cluster was still down after TotalMS. See [Trial.Stuck].
	Recovered *bool   `json:"recovered,omitempty"`
	TotalMS   float64 `json:"total_ms"`
	Phases    Phases  `json:"phases_ms"`
	// ClockErrorMS bounds the error of a time that begins on one host and ends on another.
	ClockErrorMS float64 `json:"clock_error_ms,omitempty"`
	// MergedPhases names phases that could not be told apart. The last of them holds their sum.
	MergedPhases []string `json:"merged_phases,omitempty"`

	PartitionsChanged int   `json:"partitions_changed"`
	EpochBefore       int64 `json:"epoch_before"`
	EpochAfter        int64 `json:"epoch_after"`
	// PartitionsLeaderless counts the partitions that were without a live leader at some point after the first fault,
	// in the view of the worst informed live broker. LeaderlessMS is the longest unbroken time with any such partition.
	// For partitions that stayed offline, it runs until every live broker knew that.
	PartitionsLeaderless int     `json:"partitions_leaderless"`
	LeaderlessMS         float64 `json:"leaderless_ms"`
	// LeaderlessPartitionSeconds adds up that time over the partitions.
	LeaderlessPartitionSeconds float64 `json:"leaderless_partition_seconds,omitempty"`
	// LeavingMS and RejoiningMS are the mean for one broker of a rolling restart. The second runs from its registration.
	LeavingMS   float64 `json:"leaving_ms,omitempty"`
	RejoiningMS float64 `json:"rejoining_ms,omitempty"`
	// PartitionsOffline counts those that stayed leaderless, having no other in-sync replica.
	PartitionsOffline int `json:"partitions_offline"`
	// PartitionsUnderMinISR counts those that the fault left with too few in-sync replicas to take a write with acks=all.
	PartitionsUnderMinISR int `json:"partitions_under_min_isr"`
	// WorstTopics has all that a lost broker harmed, with the most leaderless partitions first.
	// Where an earlier trial of the same test has the same long list, it has only the first five.
	WorstTopics []TopicHit `json:"worst_topics,omitempty"`
	// StaleRejected counts a deposed controller's writes and requests that were refused.
	StaleRejected int `json:"stale_rejected"`
	// StepDownMS is the time from a zombie's resumption, or a controller's isolation, until it gave up its term.
	// It is 0 if that was not seen.
	StepDownMS float64 `json:"step_down_ms"`

	ControllerPeakRSSBytes int64     `json:"controller_peak_rss_bytes"`
	Resources              Resources `json:"resources"`

	// Marks and Producer are nil except on a whole Kafka cluster.
	Marks    *Marks    `json:"marks_ms,omitempty"`
	Producer *Producer `json:"producer,omitempty"`

	// Client and Load are nil unless they were asked for. A scenario that deletes the topics has neither.
	Client   *Client `json:"client,omitempty"`
	Load     *Load   `json:"load,omitempty"`
	Timeline []Span  `json:"timeline,omitempty"`

	// ElapsedMS is all the time that the trial took, with settling, verifying and restoring the cluster.
	ElapsedMS float64 `json:"elapsed_ms,omitempty"`
	// StartMS is the time that it took to start and warm up the cluster, if this was its first trial.
	StartMS float64 `json:"cluster_start_ms,omitempty"`

	// Flags names each unplanned election or expiry that disturbed the trial, an emulated switch that held it up,
	// a snapshot that real Kafka began in it, and clients that fell behind or had not recovered.
	Flags    []string `json:"flags,omitempty"`
	Verified bool     `json:"verified"`
	Error    string   `json:"error"`
	// Replaces is the trial's first attempt, if that was disturbed and was therefore run again.
	Replaces *Trial `json:"replaces,omitempty"`
}

// Disturbed says whether an unplanned election or expiry may have changed the trial's times.
func (t Trial) Disturbed() bool { return slices.ContainsFunc(t.Flags, measure.IsUnplanned) }

// Stuck says whether the cluster did not recover while a fault was in force, though it was sound once that was undone.
func (t Trial) Stuck() bool {
	return t.Verified && t.Recovered != nil && !*t.Recovered
}

// A TopicHit counts one topic's partitions, as the fields of a [Trial] count all.
type TopicHit struct {
	Topic       string `json:"topic"`
	Leaderless  int    `json:"leaderless"`
	Offline     int    `json:"offline"`
	UnderMinISR int    `json:"under_min_isr"`
}

// Client is what Kafka clients saw from the fault on. Each time is known to within their interval.
type Client struct {
	// WriteOutageMS is the longest time in which no admin write succeeded.
	WriteOutageMS float64 `json:"write_outage_ms"`
	// StaleMetadataMS is the longest time in which some live broker's Metadata named a leader that was down.
	StaleMetadataMS float64 `json:"stale_metadata_ms"`
	// LeaderlessPartitionSeconds is estimated from the topics that were asked for in turn.
	LeaderlessPartitionSeconds float64 `json:"leaderless_partition_seconds"`
	IntervalMS                 float64 `json:"interval_ms"`
	// BehindMS is the most that a request was sent late, if that was over 1 ms.
	BehindMS float64 `json:"behind_ms"`
}

// Load describes the writes that were due from a second before the fault until the recovery.
// A latency runs from when a write was due. The calm ones ended before the fault.
//
// The latencies cover the writes that succeeded, and those that were waiting, with their wait so far.
// One for which there was no such write is 0 here, which no write can take, and absent from JSON.
type Load struct {
	Rate   int `json:"writes_per_second"`
	Writes int `json:"writes"`
	// Failed counts those that ended in an error.
	Failed int `json:"failed"`
	// Waiting counts those that had no answer yet when the clients were stopped.
	// It is nil in the results of a release that counted them in Failed.
	Waiting *int `json:"waiting,omitempty"`
	// ShortestWaitMS is how long the youngest of them had waited. A latency that is not below it is a lower bound.
	ShortestWaitMS float64 `json:"shortest_wait_ms,omitempty"`

	P50MS     float64 `json:"p50_ms,omitempty"`
	P90MS     float64 `json:"p90_ms,omitempty"`
	P99MS     float64 `json:"p99_ms,omitempty"`
	MaxMS     float64 `json:"max_ms,omitempty"`
	CalmP50MS float64 `json:"calm_p50_ms,omitempty"`
	CalmP99MS float64 `json:"calm_p99_ms,omitempty"`
}

// A Span is one bar of a trial's timeline, in milliseconds from the fault.
type Span struct {
	// Lane is "old controller", "store", "controller", "brokers" or "client".
	Lane string `json:"lane"`
	// What is a phase, the action of a fault that is in force, "no writes" or "stale metadata".
	What   string  `json:"what"`
	FromMS float64 `json:"from_ms"`
	ToMS   float64 `json:"to_ms"`
}

// Phases are consecutive, in milliseconds, and add up to a trial's total.
type Phases struct {
	Detect    float64 `json:"detect"`
	Load      float64 `json:"load"`
	Decide    float64 `json:"decide"`
	Commit    float64 `json:"commit"`
	Propagate float64 `json:"propagate"`
}

// Recovery is everything but detection, which is mostly a setting.
func (p Phases) Recovery() float64 {
	return p.Load + p.Decide + p.Commit + p.Propagate
}

// Resources is what a trial consumed. Zero means that it does not apply or could not be seen.
type Resources struct {
	Controller RoleUsage `json:"controller"`
	Broker     RoleUsage `json:"broker"`
	Store      RoleUsage `json:"store"`
	// StoreBytesWritten counts the keys, values and chunks committed, once, not for each member.
	StoreBytesWritten int64 `json:"store_bytes_written"`
	// BrokerBytesSent counts the metadata that controllers sent to all broker processes.
	BrokerBytesSent int64 `json:"broker_bytes_sent"`
	// DiskBytes is the size of all the cluster's data after the trial.
	DiskBytes int64       `json:"disk_bytes"`
	Switch    SwitchUsage `json:"switch,omitzero"`
}

// SwitchUsage is what an emulated network did during a trial.
type SwitchUsage struct {
	CPUMS   float64 `json:"cpu_ms"`
	Packets int64   `json:"packets"`
	// Late counts those that were over 1 ms and a tenth of the round trip late, and LatenessMS is the mean of all.
	Late       int64   `json:"late"`
	LatenessMS float64 `json:"lateness_ms"`
	// Dropped counts those that no fault or loss had asked for.
	Dropped int64 `json:"dropped"`
	Fsyncs  int64 `json:"fsyncs"`
}

// RoleUsage is what the processes of one role consumed.
type RoleUsage struct {
	CPUMS        float64 `json:"cpu_ms"`         // of all of them, during the trial
	PeakRSSBytes int64   `json:"peak_rss_bytes"` // the highest of any, since its cluster started
}
