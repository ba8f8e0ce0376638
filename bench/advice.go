package bench

import (
	"math"
	"time"

	"github.com/kctl/kctl/internal/config"
)

// Tuning is what [Tune] has found.
type Tuning struct {
	Format int `json:"format"`
	// PauseMS, StallMS and Loss are what the clusters had to ride out.
	PauseMS float64 `json:"pause_ms"`
	StallMS float64 `json:"stall_ms"`
	Loss    float64 `json:"loss"`
	// Network describes it in a line.
	Network    string   `json:"network"`
	Partitions int      `json:"partitions"`
	Brokers    int      `json:"brokers"`
	Seed       int64    `json:"seed"`
	Machine    Machine  `json:"machine"`
	Hosts      []Host   `json:"hosts,omitempty"`
	Advice     []Advice `json:"advice"`
}

// Advice is the shortest failure timeout at which one target raised no false alarm, and the evidence.
type Advice struct {
	Target  string `json:"target"`
	Backend string `json:"backend"`
	Mode    string `json:"mode"`
	// FailureTimeoutMS is 0 if none was found. FailedAtMS is the longest that failed, or 0 if none did.
	FailureTimeoutMS float64 `json:"failure_timeout_ms"`
	FailedAtMS       float64 `json:"failed_at_ms"`
	// Disturbances is how many it survived. With 95% confidence, a share below FalseAlarmBound of such would raise an alarm.
	Disturbances    int     `json:"disturbances"`
	FalseAlarmBound float64 `json:"false_alarm_bound"`
	// FailoverMS is the median total of so many verified failovers at that timeout, or 0 if there was no time for one.
	FailoverMS float64 `json:"failover_ms"`
	Failovers  int     `json:"failovers"`
	// Settings has the store's own timers, by its own names.
	Settings map[string]string `json:"settings"`
	// Floor says what keeps the next shorter timeout from being had, if anything does.
	Floor string `json:"floor,omitempty"`
	// Tried has each timeout in turn.
	Tried []Attempt `json:"tried"`
	// Unfinished says what cut the search, the evidence or the failovers short.
	Unfinished string `json:"unfinished,omitempty"`
}

// An Attempt is one cluster at one failure timeout.
type Attempt struct {
	FailureTimeoutMS float64 `json:"failure_timeout_ms"`
	Survived         int     `json:"survived"`
	// Failure is empty unless the cluster raised a false alarm, or did not work at all.
	Failure string `json:"failure,omitempty"`
}

// falseAlarmBound is the highest rate at which n disturbances in a row would still pass one time in twenty.
func falseAlarmBound(n int) float64 { return 1 - math.Pow(0.05, 1/float64(n)) }

// ladder has the timeouts that are tried. They are the same for every disturbance, so that a longer one cannot
// find a shorter value between two steps, and far enough apart that the advice is seldom right at the edge.
func ladder() (steps []time.Duration) {
	for decade := config.MinFailureTimeout; ; decade *= 10 {
		for _, tenths := range []time.Duration{10, 15, 20, 30, 40, 50, 70} {
			step := decade * tenths / 10
			if step > config.MaxFailureTimeout {
				return steps
			}
			steps = append(steps, step)
		}
	}
}
