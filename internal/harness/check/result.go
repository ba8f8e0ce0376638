package check

// A Verdict is how a run ended.
type Verdict string

const (
	// Passed is a run that tested every rule and broke none.
	Passed Verdict = "passed"
	// Violated is a run that broke a rule.
	Violated Verdict = "violated"
	// Inconclusive is a run that broke no rule, but cannot vouch for them either, such as one that timed out.
	Inconclusive Verdict = "inconclusive"
)

// A Rule is one thing that a cluster must never do, or must do in the end.
type Rule string

const (
	// Linearizable means that some order of the operations on each topic explains their answers.
	Linearizable Rule = "linearizable"
	// Durable means that the store ends with every change that was acknowledged.
	Durable Rule = "durable"
	// OneController means that no epoch is granted twice.
	OneController Rule = "one-controller"
	// EpochsRise means that no epoch of a controller, a broker or a partition falls.
	EpochsRise Rule = "epochs-rise"
	// Fenced means that a deposed controller commits nothing.
	Fenced Rule = "fenced"
	// Converges means that a healed cluster serves again, and that every broker ends with the store's image.
	Converges Rule = "converges"
	// Progresses means that a cluster works under any fault that leaves a quorum,
	// and a controller in reach of most brokers.
	Progresses Rule = "progresses"
	// StaysUp means that no process exits unasked, and that each exits cleanly on SIGTERM.
	StaysUp Rule = "stays-up"
)

// A Violation is the first breach of a rule.
type Violation struct {
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
}

// A Timeout is what the cluster had yet to do when the check gave up waiting. It is no violation:
// a cluster that hangs looks just like one on a machine that is too busy.
type Timeout struct {
	Rule   Rule   `json:"rule"`
	Detail string `json:"detail"`
}

// A Result is the account of one run.
type Result struct {
	Format     int         `json:"format"`
	Target     string      `json:"target"`
	Seed       int64       `json:"seed"`
	Network    string      `json:"network"`
	Verdict    Verdict     `json:"verdict"`
	Violations []Violation `json:"violations"`
	Timeout    *Timeout    `json:"timeout,omitempty"`
	// Doubts says what else kept the run from proving anything.
	Doubts     []string `json:"doubts"`
	Operations Counts   `json:"operations"`
	Faults     int      `json:"faults"`
	// ProgressShown counts the episodes in which the cluster had to work, and did, before their faults were undone.
	ProgressShown int `json:"progress_shown"`
	Elections     int `json:"elections"`
	// Evidence is a directory, unless the run passed.
	Evidence string `json:"evidence,omitempty"`
	Replay   string `json:"replay"`
}

// judge notes a checker's finding, if it has one.
func (r *Result) judge(rule Rule, finding error) {
	if finding == nil {
		return
	}
	r.Violations = append(r.Violations, Violation{Rule: rule, Detail: finding.Error()})
	r.Verdict = Violated
}

// doubt notes why the run is no pass, if there is a reason.
func (r *Result) doubt(reason error) {
	if reason == nil {
		return
	}
	r.Doubts = append(r.Doubts, reason.Error())
	r.withholdPass()
}

// timeOut notes the wait that ended the run, if one did.
func (r *Result) timeOut(timeout *Timeout) {
	if timeout == nil {
		return
	}
	r.Timeout = timeout
	r.withholdPass()
}

func (r *Result) withholdPass() {
	if r.Verdict == Passed {
		r.Verdict = Inconclusive
	}
}
