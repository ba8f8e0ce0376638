package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/kctl/kctl/bench"
	"github.com/kctl/kctl/internal/harness/measure"
)

const (
	lanePitch     = 17 // from one lane to the next
	laneNameWidth = 76
	spanThickness = 9
	shortestSpan  = 0.6

	detectColour        rgb = 0xe69f00
	faultColour         rgb = 0xf0c9bd
	noWritesColour      rgb = 0xa83200
	staleMetadataColour rgb = 0xcc79a7
)

// A timeline draws one trial, with a lane for each part of the cluster and a bar for each span of its time.
type timeline struct {
	trial  bench.Trial
	lanes  []string
	legend legend

	endMS float64
	// The recovery lies between these two times.
	recoveryFromMS, recoveryToMS float64
}

// timelinePanel draws a cell's median trial. It is nil if the cell has no trial with a timeline.
func timelinePanel(c *cell) *panel {
	if !c.hasFigures() {
		return nil
	}
	t := c.medianTrial()
	tl := newTimeline(t)
	if tl.endMS == 0 {
		return nil
	}
	return &panel{
		scenario: c.group.scenario,
		subtitle: fmt.Sprintf("%s at %s: %s, of which %s is recovery",
			c.target.name, c.group.size, duration(t.TotalMS), duration(recoveryOf(t))),
		bodyHeight: vg.Length(len(tl.lanes))*lanePitch + 2*lineHeight + 4 + tl.legend.height(),
		drawBody:   tl.draw,
	}
}

// medianTrial returns the trial with the median total, or the lower of the two in the middle.
func (c *cell) medianTrial() bench.Trial {
	trials := slices.Clone(c.counted)
	slices.SortStableFunc(trials, func(a, b bench.Trial) int { return cmp.Compare(a.TotalMS, b.TotalMS) })
	return trials[(len(trials)-1)/2]
}

func newTimeline(t bench.Trial) *timeline {
	tl := &timeline{trial: t, recoveryFromMS: math.Inf(1)}
	if tl.hasSpanIn(measure.LaneOldController) {
		tl.lanes = append(tl.lanes, measure.LaneOldController)
	}
	tl.lanes = append(tl.lanes, measure.LaneStore, measure.LaneController, measure.LaneBrokers, measure.LaneClient)

	var inLegend []string
	for _, s := range t.Timeline {
		style := tl.styleOf(s)
		if !slices.Contains(inLegend, style.name) {
			inLegend = append(inLegend, style.name)
			tl.legend.add(style.name, swatch(style.colour))
		}

		tl.endMS = max(tl.endMS, s.ToMS)
		if style.isRecovery {
			tl.recoveryFromMS = min(tl.recoveryFromMS, s.FromMS)
			tl.recoveryToMS = max(tl.recoveryToMS, s.ToMS)
		}
	}
	return tl
}

func (tl *timeline) hasSpanIn(lane string) bool {
	return slices.ContainsFunc(tl.trial.Timeline, func(s bench.Span) bool { return s.Lane == lane })
}

// A spanStyle says how a span is named and drawn.
type spanStyle struct {
	name       string
	colour     rgb
	thickness  vg.Length
	isRecovery bool
}

func (tl *timeline) styleOf(s bench.Span) spanStyle {
	style := spanStyle{name: clean(s.What), thickness: spanThickness}
	phaseIndex := slices.IndexFunc(recoveryPhases(), func(p phase) bool { return p.name == s.What })
	style.isRecovery = phaseIndex >= 0

	switch {
	case style.isRecovery && slices.Contains(tl.trial.MergedPhases, s.What):
		style.name = mergedName
		style.colour = mergedColour
	case style.isRecovery:
		style.colour = phaseColours()[phaseIndex]
	case s.What == "detect":
		style.colour = detectColour
	case s.What == "no writes":
		style.colour = noWritesColour
	case s.What == "stale metadata":
		style.colour = staleMetadataColour
		style.thickness = 5
	default:
		// Any other span is a fault. It fills its lane, behind what goes on there meanwhile.
		style.colour = faultColour
		style.thickness = lanePitch - 2
	}
	return style
}

// draw shows the whole trial. A recovery that would be too narrow to see is shown again beside it, magnified.
func (tl *timeline) draw(canvas draw.Canvas) {
	tl.legend.draw(canvas)

	whole := window{
		timeline: tl,
		toMS:     tl.endMS,
		top:      canvas.Max.Y - lineHeight,
		left:     canvas.Min.X + laneNameWidth,
		right:    canvas.Max.X - 1,
	}
	for i, lane := range tl.lanes {
		drawText(canvas, plainText(), canvas.Min.X, whole.laneMiddle(i), tl.laneName(lane))
	}

	recoveryMS := tl.recoveryToMS - tl.recoveryFromMS
	if recoveryMS > 0 && recoveryMS < tl.endMS/5 {
		magnified := whole
		whole.right = whole.left + (whole.right-whole.left)*0.55
		magnified.left = whole.right + 14
		magnified.fromMS = tl.recoveryFromMS
		magnified.toMS = tl.recoveryToMS
		magnified.draw(canvas, "the recovery, magnified")
	}
	whole.draw(canvas, "from the fault")
}

func (tl *timeline) laneName(lane string) string {
	if lane == measure.LaneController && slices.Contains(tl.lanes, measure.LaneOldController) {
		return "new controller"
	}
	return lane
}

// A window is a stretch of a timeline, and its place on the canvas.
type window struct {
	timeline         *timeline
	fromMS, toMS     float64
	top, left, right vg.Length
}

// x returns the place of a time, or the nearer edge for a time outside the window.
func (w window) x(ms float64) vg.Length {
	ms = min(max(ms, w.fromMS), w.toMS)
	share := (ms - w.fromMS) / (w.toMS - w.fromMS)
	return w.left + (w.right-w.left)*vg.Length(share)
}

func (w window) laneTop(lane int) vg.Length    { return w.top - vg.Length(lane)*lanePitch }
func (w window) laneMiddle(lane int) vg.Length { return w.top - (vg.Length(lane)+0.5)*lanePitch }
func (w window) bottom() vg.Length             { return w.laneTop(len(w.timeline.lanes)) }

func (w window) draw(canvas draw.Canvas, caption string) {
	tl := w.timeline
	drawText(canvas, mutedText(), w.left, w.top+lineHeight/2, caption)
	for i := range len(tl.lanes) + 1 {
		canvas.StrokeLine2(gridStyle(), w.left, w.laneTop(i), w.right, w.laneTop(i))
	}
	w.drawTicks(canvas)
	for _, s := range tl.trial.Timeline {
		w.drawSpan(canvas, s)
	}

	// An empty lane must not pass for clients that noticed nothing.
	clientsWatched := tl.trial.Client != nil || tl.hasSpanIn(measure.LaneClient)
	if w.fromMS == 0 && !clientsWatched {
		drawText(canvas, mutedText(), w.left+3, w.bottom()+lanePitch/2, "not watched without --probe")
	}
}

// drawTicks marks round times from the window's start.
func (w window) drawTicks(canvas draw.Canvas) {
	length := w.toMS - w.fromMS
	interval := roundUpToTick(length / 3)
	for ms := 0.0; ms <= length; ms += interval {
		x := w.x(w.fromMS + ms)
		canvas.StrokeLine2(gridStyle(), x, w.top, x, w.bottom()-3)

		// A label that overhangs the window a little is moved in, and one that overhangs more is left out.
		label := tickLabel(ms)
		labelWidth := mutedText().Width(label)
		if x+labelWidth < w.right+10 {
			drawText(canvas, mutedText(), min(x, w.right-labelWidth), w.bottom()-9, label)
		}
	}
}

// roundUpToTick returns the first of 1, 2, 5, 10, 20 and so on, or of their tenths, that is not below ms.
func roundUpToTick(ms float64) float64 {
	powerOfTen := math.Pow10(int(math.Floor(math.Log10(ms))))
	for _, multiple := range []float64{1, 2, 5} {
		if ms/powerOfTen <= multiple {
			return powerOfTen * multiple
		}
	}
	return powerOfTen * 10
}

func (w window) drawSpan(canvas draw.Canvas, s bench.Span) {
	lane := slices.Index(w.timeline.lanes, s.Lane)
	if lane < 0 || s.ToMS <= w.fromMS || s.FromMS >= w.toMS {
		return
	}
	style := w.timeline.styleOf(s)
	corner := vg.Point{X: w.x(s.FromMS), Y: w.laneMiddle(lane) - style.thickness/2}
	width := max(w.x(s.ToMS)-corner.X, shortestSpan)
	fillRect(canvas, style.colour, corner, width, style.thickness)
}
