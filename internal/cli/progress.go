package cli

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/kctl/kctl/bench"
)

// longestSilence is the longest that a command works without a line to say so.
const longestSilence = 5 * time.Second

// A progress shows what a command is doing: as a line now and then, or for a bench on a terminal as a bar.
type progress struct {
	w     io.Writer
	began time.Time
	// doing is atomic because the bar's goroutine reads it without the lock.
	doing atomic.Pointer[string]

	mu sync.Mutex
	// reminder prints a line after a silence. It is nil while there is nothing to show.
	reminder *time.Timer
	// trials opens each line of a bench, as in "[3/24] ".
	trials string
	// tenth is the tenth of its trials that a bench is in, counted from 1.
	tenth int
	// display draws the bar. It is nil unless a bar is shown.
	display *mpb.Progress
	bar     *mpb.Bar
}

// step says what the command does from now on. That is printed only if the command falls silent.
func (p *progress) step(doing string) {
	p.doing.Store(&doing)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reminder == nil {
		p.reminder = time.AfterFunc(longestSilence, p.remind)
	}
}

// announce is like step, but also prints the text at once.
func (p *progress) announce(doing string) {
	p.step(doing)
	fmt.Fprintln(p.w, doing)
}

// remind prints the current step, unless there is none or a bar shows it.
func (p *progress) remind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reminder == nil || p.display != nil {
		return
	}
	elapsed := time.Since(p.began).Round(time.Second)
	fmt.Fprintf(p.w, "%s%v %s\n", p.trials, elapsed, *p.doing.Load())
	p.reminder.Reset(longestSilence)
}

// update shows how far a bench has come. It prints the figures if there are any, and else a line at each new tenth.
func (p *progress) update(now bench.Progress) {
	p.step(now.Doing)
	inNewTenth := false
	if now.Total > 0 {
		inNewTenth = p.countTrials(now.Done, now.Total)
	}

	if now.Figures != "" {
		p.say(now.Figures)
	} else if inNewTenth {
		p.remind()
	}
}

// countTrials records how many trials are done, and says whether that begins a new tenth of them.
func (p *progress) countTrials(done, total int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trials = fmt.Sprintf("[%d/%d] ", done, total)

	if p.display == nil && animated(p.w) {
		p.startBar()
	}
	if p.display != nil {
		const completeNow = false
		p.bar.SetTotal(int64(total), completeNow)
		p.bar.SetCurrent(int64(done))
	}

	previous := p.tenth
	p.tenth = 1 + 10*done/total
	return p.tenth != previous
}

// startBar needs the lock to be held.
func (p *progress) startBar() {
	// The bar is seldom redrawn, since it shares the machine with what is being timed.
	p.display = mpb.New(mpb.WithOutput(p.w), mpb.WithRefreshRate(500*time.Millisecond))
	currentStep := decor.Any(func(decor.Statistics) string { return "  " + *p.doing.Load() })
	p.bar = p.display.AddBar(0,
		mpb.BarWidth(24),
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")),
		mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_MMSS), currentStep),
	)
}

// say prints a line, above the bar if there is one.
func (p *progress) say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.display != nil {
		fmt.Fprintln(p.display, text)
	} else {
		fmt.Fprintln(p.w, text)
	}
}

func (a *app) warn(text string) {
	a.progress.say("warning: " + text)
}

// stop removes the bar, and shows nothing more until the next step.
func (p *progress) stop() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reminder != nil {
		p.reminder.Stop()
		p.reminder = nil
	}
	if p.display != nil {
		const erase = true
		p.bar.Abort(erase)
		p.display.Wait()
		p.display = nil
	}
}

// A resultWriter stops the progress lines at its first write, since a command that prints its result waits no longer.
type resultWriter struct {
	w        io.Writer
	progress *progress
}

func (r resultWriter) Write(text []byte) (int, error) {
	r.progress.stop()
	return r.w.Write(text)
}
