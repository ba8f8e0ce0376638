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

// quietest is the longest that a command works without a line to say so.
const quietest = 5 * time.Second

// A progress shows what a command is doing: as a line now and then, or for a bench on a terminal as a bar.
type progress struct {
	w     io.Writer
	began time.Time
	doing atomic.Pointer[string] // also read by the bar's goroutine

	mu       sync.Mutex
	reminder *time.Timer   // nil while there is nothing to show
	count    string        // of a bench's trials
	tenth    int           // of them, when the last line was printed
	bars     *mpb.Progress // nil unless a bar is shown
	bar      *mpb.Bar
}

// step says what the command does from now on. It is printed only if the command falls silent.
func (p *progress) step(doing string) {
	p.doing.Store(&doing)
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reminder == nil {
		p.reminder = time.AfterFunc(quietest, p.remind)
	}
}

func (p *progress) remind() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reminder != nil && p.bars == nil {
		fmt.Fprintf(p.w, "%s%v %s\n", p.count, time.Since(p.began).Round(time.Second), *p.doing.Load())
		p.reminder.Reset(quietest)
	}
}

// announce is step, and prints it at once.
func (p *progress) announce(doing string) {
	p.step(doing)
	fmt.Fprintln(p.w, doing)
}

func (p *progress) update(now bench.Progress) {
	if p.step(now.Doing); now.Figures != "" {
		defer p.say(now.Figures)
	}
	if now.Total == 0 {
		return
	}
	p.mu.Lock()
	tenth := 1 + 10*now.Done/now.Total
	news := tenth != p.tenth
	p.count, p.tenth = fmt.Sprintf("[%d/%d] ", now.Done, now.Total), tenth
	if p.bars == nil && animated(p.w) {
		// It is redrawn seldom, since it shares the machine with what is being timed.
		p.bars = mpb.New(mpb.WithOutput(p.w), mpb.WithRefreshRate(500*time.Millisecond))
		p.bar = p.bars.AddBar(0, mpb.BarWidth(24), mpb.BarRemoveOnComplete(),
			mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")),
			mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_MMSS),
				decor.Any(func(decor.Statistics) string { return "  " + *p.doing.Load() })))
	}
	if p.bars != nil {
		p.bar.SetTotal(int64(now.Total), false)
		p.bar.SetCurrent(int64(now.Done))
	}
	p.mu.Unlock()
	if news && now.Figures == "" {
		p.remind()
	}
}

func (p *progress) warn(text string) { p.say("warning: " + text) }

func (p *progress) say(text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	w := p.w
	if p.bars != nil {
		w = p.bars // which prints above the bar
	}
	fmt.Fprintln(w, text)
}

// rest shows nothing more until the next step.
func (p *progress) rest() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.reminder != nil {
		p.reminder.Stop()
	}
	if p.bars != nil {
		p.bar.Abort(true)
		p.bars.Wait()
	}
	p.reminder, p.bars = nil, nil
}

// An answer is the output of a command that has nothing more to wait for once it writes.
type answer struct {
	io.Writer
	progress *progress
}

func (a answer) Write(text []byte) (int, error) {
	a.progress.rest()
	return a.Writer.Write(text)
}
