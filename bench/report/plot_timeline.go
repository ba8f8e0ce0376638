package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/harness/measure"
)

const (
	lanePitch = 17
	laneNames = 76 // the width of their column

	waiting  rgb = 0xe69f00
	struck   rgb = 0xf0c9bd
	unserved rgb = 0xa83200
	misled   rgb = 0xcc79a7
)

// medianTrial returns the one with the median total, or the lower of the two.
func (c *cell) medianTrial() bench.Trial {
	sorted := slices.SortedStableFunc(slices.Values(c.verified), func(a, b bench.Trial) int { return cmp.Compare(a.TotalMS, b.TotalMS) })
	return sorted[(len(sorted)-1)/2]
}

// look returns how a span is named and coloured, and whether it is part of the recovery.
func look(t bench.Trial, s bench.Span) (name string, colour rgb, recovery bool) {
	if i := slices.IndexFunc(recoveryPhases(), func(p phase) bool { return p.name == s.What }); i >= 0 {
		if slices.Contains(t.MergedPhases, s.What) {
			return "not told apart", unsplit, true
		}
		return s.What, phaseColours()[i], true
	}
	return clean(s.What), cmp.Or(map[string]rgb{"detect": waiting, "no writes": unserved, "stale metadata": misled}[s.What], struck), false
}

// timelinePanel draws a cell's median trial as lanes. A recovery that would be too narrow to see is drawn again, magnified.
func timelinePanel(c *cell) (panel, bool) {
	if !c.measured() {
		return panel{}, false
	}
	t := c.medianTrial()
	var key legend
	var named []string
	end, from, to := 0.0, math.Inf(1), 0.0
	for _, s := range t.Timeline {
		name, colour, recovery := look(t, s)
		if !slices.Contains(named, name) {
			named = append(named, name)
			key.add(name, swatch(colour))
		}
		if end = max(end, s.ToMS); recovery {
			from, to = min(from, s.FromMS), max(to, s.ToMS)
		}
	}
	lanes := []string{measure.LaneOldController, measure.LaneStore, measure.LaneController, measure.LaneBrokers, measure.LaneClient}
	if !slices.ContainsFunc(t.Timeline, func(s bench.Span) bool { return s.Lane == lanes[0] }) {
		lanes = lanes[1:]
	}
	subtitle := fmt.Sprintf("%s at %s: %s, of which %s is recovery", c.target.name, c.group.size, duration(t.TotalMS), duration(recoveryOf(t)))
	height := vg.Length(len(lanes))*lanePitch + 2*lineHeight + 4 + key.height()
	return panel{scenario: c.group.scenario, subtitle: subtitle, height: height, body: func(canvas draw.Canvas) {
		key.draw(canvas)
		top, left, right := canvas.Max.Y-lineHeight, canvas.Min.X+laneNames, canvas.Max.X-1
		for i, lane := range lanes {
			if lane == measure.LaneController && len(lanes) == 5 {
				lane = "new controller"
			}
			label(canvas, textStyle(ink), canvas.Min.X, top-(vg.Length(i)+0.5)*lanePitch, lane)
		}
		whole := window{canvas, t, lanes, top, left, right, 0, end}
		if to > from && to-from < end/5 {
			whole.right = left + (right-left)*0.55
			window{canvas, t, lanes, top, whole.right + 14, right, from, to}.draw("the recovery, magnified")
		}
		whole.draw("from the fault")
	}}, end > 0
}

// A window is a stretch of a trial's time, and its place on the canvas.
type window struct {
	canvas           draw.Canvas
	trial            bench.Trial
	lanes            []string
	top, left, right vg.Length
	from, to         float64
}

func (w window) x(ms float64) vg.Length {
	return w.left + (w.right-w.left)*vg.Length((min(max(ms, w.from), w.to)-w.from)/(w.to-w.from))
}

func (w window) draw(title string) {
	c, grid, bottom := w.canvas, draw.LineStyle{Color: rule, Width: 0.7}, w.top-vg.Length(len(w.lanes))*lanePitch
	label(c, textStyle(muted), w.left, w.top+lineHeight/2, title)
	for i := range len(w.lanes) + 1 {
		c.StrokeLine2(grid, w.left, w.top-vg.Length(i)*lanePitch, w.right, w.top-vg.Length(i)*lanePitch)
	}
	// The ticks are at round times from the window's start.
	length := w.to - w.from
	step := math.Pow10(int(math.Floor(math.Log10(length / 3))))
	step *= []float64{1, 2, 5, 5, 5, 10}[min(int(math.Ceil(length/3/step)), 6)-1]
	for at := 0.0; at <= length; at += step {
		x, text := w.x(w.from+at), humanize.Ftoa(at)+"ms"
		if at >= 1000 {
			text = humanize.Ftoa(at/1000) + "s"
		}
		if c.StrokeLine2(grid, x, w.top, x, bottom-3); x+textStyle(muted).Width(text) < w.right+10 {
			label(c, textStyle(muted), min(x, w.right-textStyle(muted).Width(text)), bottom-9, text)
		}
	}
	for _, s := range w.trial.Timeline {
		lane := slices.Index(w.lanes, s.Lane)
		if lane < 0 || s.ToMS <= w.from || s.FromMS >= w.to {
			continue
		}
		// A fault fills its lane, behind what goes on there meanwhile.
		_, colour, _ := look(w.trial, s)
		thick := cmp.Or(map[rgb]vg.Length{struck: lanePitch - 2, misled: 5}[colour], 9)
		fillRect(c, colour, w.x(s.FromMS), w.top-(vg.Length(lane)+0.5)*lanePitch-thick/2, max(w.x(s.ToMS)-w.x(s.FromMS), 0.6), thick)
	}
	if w.from == 0 && w.trial.Client == nil && !slices.ContainsFunc(w.trial.Timeline, func(s bench.Span) bool { return s.Lane == measure.LaneClient }) {
		label(c, textStyle(muted), w.left+3, bottom+lanePitch/2, "not watched without --probe")
	}
}
