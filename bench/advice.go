package bench

// Tuning is what [Tune] has found.
type Tuning struct {
	Format int `json:"format"`
	// AskedMS is the one failure timeout that was to be judged, or 0 after a search.
	AskedMS float64 `json:"asked_ms,omitempty"`
	// PauseMS, StallMS and Loss are what the clusters had to ride out.
	PauseMS float64 `json:"pause_ms"`
	StallMS float64 `json:"stall_ms"`
	Loss    float64 `json:"loss"`
	// Network describes the network in a line.
	Network    string   `json:"network"`
	Partitions int      `json:"partitions"`
	Brokers    int      `json:"brokers"`
	Seed       int64    `json:"seed"`
	Machine    Machine  `json:"machine"`
	Hosts      []Host   `json:"hosts,omitempty"`
	Advice     []Advice `json:"advice"`
}

// A Verdict says whether a target has a failure timeout that can be used.
type Verdict string

// The verdicts. A search ends in Safe or Unknown.
const (
	Safe    Verdict = "safe"
	Unsafe  Verdict = "unsafe"
	Unknown Verdict = "unknown"
)

// Advice is the shortest failure timeout at which one target raised no false alarm, and the evidence.
// Where one value was to be judged, that is the only one tried.
type Advice struct {
	Target  string `json:"target"`
	Backend string `json:"backend"`
	Mode    string `json:"mode"`
	// Verdict is Safe exactly if there is a FailureTimeoutMS.
	Verdict Verdict `json:"verdict"`
	// FailureTimeoutMS is 0 if none was found. FailedAtMS is the longest that failed, or 0 if none did.
	FailureTimeoutMS float64 `json:"failure_timeout_ms"`
	FailedAtMS       float64 `json:"failed_at_ms"`
	// Disturbances is how many the cluster survived. With 95% confidence, the share of such disturbances
	// that would raise an alarm is below FalseAlarmBound.
	Disturbances    int     `json:"disturbances"`
	FalseAlarmBound float64 `json:"false_alarm_bound"`
	// Played counts those disturbances by kind: "pause", "stall", "loss" and "restart".
	Played map[string]int `json:"played,omitempty"`
	// NoElection says that nothing would replace the store's leader, which therefore was not restarted.
	NoElection bool `json:"no_election,omitempty"`
	// FailoverMS is the median total of so many verified failovers at that timeout, or 0 if there was no time for one.
	FailoverMS float64 `json:"failover_ms"`
	Failovers  int     `json:"failovers"`
	// Settings has the store's own timers, by its own names.
	Settings map[string]string `json:"settings"`
	// Changes says where to make those settings, and kctl's own, in an order that is safe from the defaults.
	Changes []Change `json:"changes,omitempty"`
	// Floor says why the next shorter timeout was not tried, if it was not.
	Floor string `json:"floor,omitempty"`
	// Tried has each timeout in turn.
	Tried []Attempt `json:"tried"`
	// Unfinished says what cut the search, the evidence or the failovers short.
	Unfinished string `json:"unfinished,omitempty"`
}

// A Change is made on every process of one role, before the next begins.
type Change struct {
	// Where names the processes and the place, as in "every ZooKeeper server, in zoo.cfg".
	Where string `json:"where"`
	Note  string `json:"note,omitempty"`
	// Lines are written as that place takes them.
	Lines []string `json:"lines"`
}

// An Attempt is one cluster at one failure timeout.
type Attempt struct {
	FailureTimeoutMS float64 `json:"failure_timeout_ms"`
	Survived         int     `json:"survived"`
	// Failure is empty unless the cluster raised a false alarm, did not work at all, or was ruled out without a run.
	Failure string `json:"failure,omitempty"`
}
