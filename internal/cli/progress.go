package cli

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mattn/go-runewidth"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/bench/report"
	"github.com/kctl/kctl/internal/clock"
)

// longestSilence is the longest that a command works without a line to say so.
const longestSilence = 5 * time.Second

// linesBelowBar holds every built-in scenario, and fits the smallest usual terminal.
const linesBelowBar = 18

// A progress shows what a command is doing: as a line now and then, or for a bench on a terminal as a bar.
type progress struct {
	w     io.Writer
	began time.Time
	// These are atomic because the bar's goroutine reads them without the lock.
	doing atomic.Pointer[string]
	// end is when a bench will probably end, and table has the lines of its provisional figures.
	// Each is nil until it is known.
	end   atomic.Pointer[time.Time]
	table atomic.Pointer[[]string]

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
	fmt.Fprintf(p.w, "%s%v%s %s\n", p.trials, elapsed, p.timeLeft(), *p.doing.Load())
	p.reminder.Reset(longestSilence)
}

// timeLeft follows the time that has passed. It is empty but in a bench.
func (p *progress) timeLeft() string {
	end := p.end.Load()
	if end == nil {
		return ""
	}
	return " (about " + clock.Roughly(time.Until(*end)) + " left)"
}

// update shows how far a bench has come, or a search of `kctl tune`.
func (p *progress) update(now bench.Progress) {
	p.step(now.Doing)
	if now.Total == 0 {
		if now.Figures != "" {
			p.say(now.Figures)
		}
		return
	}

	p.end.Store(new(time.Now().Add(now.Left)))
	inNewTenth := p.countTrials(now.Done, now.Total)
	if now.Results != nil && now.Done < now.Total {
		p.showFigures(now)
	}
	if inNewTenth || now.RoundEnded && now.Done < now.Total {
		p.remind()
	}
}

// showFigures keeps a provisional table below the bar. Without a bar, it prints one after each round,
// and until the first of those a line for each target.
func (p *progress) showFigures(now bench.Progress) {
	switch {
	case animated(p.w):
		p.table.Store(new(fitBelowBar(provisionalTable(now.Results))))
	case now.RoundEnded:
		p.say(provisionalTable(now.Results))
	case now.Round == 1 && now.Figures != "":
		p.say(now.Figures)
	}
}

func provisionalTable(results *bench.Results) string {
	var table strings.Builder
	// Neither the results nor the writer can fail.
	_ = report.WriteProvisional(&table, results)
	return strings.TrimSpace(table.String())
}

func fitBelowBar(table string) []string {
	lines := strings.Split(table, "\n")
	if len(lines) <= linesBelowBar {
		return lines
	}
	shown := linesBelowBar - 1
	return append(lines[:shown], fmt.Sprintf("... and %d more; `kctl report` shows all", len(lines)-shown))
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
	currentStep := decor.Any(func(decor.Statistics) string { return p.timeLeft() + "  " + *p.doing.Load() })
	var tableLines []mpb.BarFiller
	for i := range linesBelowBar {
		tableLines = append(tableLines, p.tableLine(i))
	}
	p.bar = p.display.AddBar(0,
		mpb.BarWidth(16),
		mpb.BarBtmExtender(tableLines...),
		mpb.BarRemoveOnComplete(),
		mpb.PrependDecorators(decor.CountersNoUnit("%d/%d")),
		mpb.AppendDecorators(decor.Elapsed(decor.ET_STYLE_MMSS), currentStep),
	)
}

// tableLine draws one line of the table, if it has that many. One that wrapped could not be erased again.
func (p *progress) tableLine(index int) mpb.BarFiller {
	return mpb.BarFillerFunc(func(w io.Writer, bar decor.Statistics) error {
		lines := p.table.Load()
		if lines == nil || index >= len(*lines) || bar.Aborted {
			return nil
		}
		_, err := fmt.Fprintln(w, runewidth.Truncate((*lines)[index], bar.AvailableWidth, ""))
		return err
	})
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
