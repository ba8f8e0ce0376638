package report

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/kctl/kctl/internal/stats"
)

const (
	sweepPlotHeight = 235
	// shortestPlottedMS stands in for 0 on a logarithmic axis.
	shortestPlottedMS = 0.01
)

// sizePanel plots recovery against the count of partitions. It is nil unless two sizes have figures.
func sizePanel(sweep *sizeSweep) *panel {
	p := newSweepPlot("partitions", sweep.groups, func(g *group) plot.Tick {
		return plot.Tick{Value: float64(g.shape.Partitions), Label: shortCount(g.shape.Partitions)}
	})
	return p.panel(sweep.groups[0].scenario, sweep.layout)
}

// roundTripPanel plots recovery against the round trip. It is nil unless two round trips have figures.
func roundTripPanel(sweep roundTripSweep) *panel {
	// A round trip of 0 has no place on a logarithmic axis, so it stands a little before the next.
	placeOfZero := sweep[1].rtt() / 4
	p := newSweepPlot("round trip", sweep, func(g *group) plot.Tick {
		return plot.Tick{Value: cmp.Or(g.rtt(), placeOfZero), Label: exactDuration(g.rtt())}
	})

	first := sweep[0]
	heading := &scenario{name: first.scenario.name, settings: first.scenario.network.exceptRTT()}
	return p.panel(heading, first.size)
}

// A sweepPlot has a line for each target, of its recovery against the setting that a sweep varies.
// Both axes are logarithmic.
type sweepPlot struct {
	xLabel  string
	placeOf func(*group) plot.Tick
	places  []plot.Tick // those at which some target has figures

	targets   []*target
	plotted   []*cell // from left to right
	unplotted []*cell
}

func newSweepPlot(xLabel string, groups []*group, placeOf func(*group) plot.Tick) *sweepPlot {
	p := &sweepPlot{xLabel: xLabel, placeOf: placeOf}
	for _, c := range cellsOf(groups) {
		if !c.hasFigures() || c.group.shape.Partitions < 1 {
			p.unplotted = append(p.unplotted, c)
			continue
		}
		p.plotted = append(p.plotted, c)
		p.targets = appendNew(p.targets, c.target)
		p.places = appendNew(p.places, placeOf(c.group))
	}
	slices.SortFunc(p.targets, func(a, b *target) int { return cmp.Compare(a.index, b.index) })
	return p
}

// panel returns nil if there are figures for fewer than two places on the axis.
// The subtitle ends with what the groups have in common.
func (p *sweepPlot) panel(heading *scenario, inCommon string) *panel {
	if len(p.places) < 2 {
		return nil
	}

	subtitle := "Median recovery, 95% interval"
	if slices.ContainsFunc(p.plotted, (*cell).lacksInterval) {
		subtitle = "Median recovery, 95% interval or the range of one round"
	}
	if inCommon != "" {
		subtitle += "; " + inCommon
	}

	l := p.legend()
	return &panel{
		scenario:   heading,
		subtitle:   subtitle,
		bodyHeight: sweepPlotHeight + l.height(),
		drawBody: func(c draw.Canvas) {
			l.draw(c)
			aboveLegend := draw.Crop(c, 0, 0, l.height()+4, 0)
			p.withAxes().Draw(aboveLegend)
		},
	}
}

// legend also says where a target has no point, and why.
func (p *sweepPlot) legend() legend {
	var l legend
	for _, t := range p.targets {
		l.add(t.name, t.drawSymbol)
	}
	if slices.ContainsFunc(p.plotted, (*cell).needsRing) {
		l.add(ringMeaning, drawRing)
	}
	if slices.ContainsFunc(p.plotted, func(c *cell) bool { return clipped(c.recovery) != c.recovery }) {
		l.add("an interval that goes further", drawOpenIntervalSymbol)
	}
	for _, c := range p.unplotted {
		reason := " failed at "
		if c.hasUnrecovered() {
			reason = " did not recover at "
		}
		l.add(c.target.name+reason+p.placeOf(c.group).Label, drawCross)
	}
	return l
}

func (p *sweepPlot) withAxes() *plot.Plot {
	axes := plot.New()
	axes.BackgroundColor = nil
	styleAxis(&axes.X)
	styleAxis(&axes.Y)

	first := p.places[0].Value
	last := p.places[len(p.places)-1].Value
	margin := math.Pow(last/first, 0.05) // a twentieth of the axis
	axes.X.Min = first / margin
	axes.X.Max = last * margin
	axes.X.Label.Text = p.xLabel
	axes.X.Tick.Marker = withoutCollisions(p.places)

	ticks := timeTicks(p.timeRange())
	axes.Y.Min = ticks[0].Value
	axes.Y.Max = ticks[len(ticks)-1].Value
	axes.Y.Tick.Marker = ticks

	axes.Add(p)
	return axes
}

// styleAxis makes an axis logarithmic, and leaves only its labels to be seen.
func styleAxis(axis *plot.Axis) {
	axis.Scale = plot.LogScale{}
	axis.Padding = 0
	axis.Width = 0
	axis.Tick.Width = 0
	axis.Tick.Length = 3

	muted := mutedText()
	axis.Tick.Label.Font = muted.Font
	axis.Tick.Label.Color = muted.Color
	axis.Label.TextStyle.Font = muted.Font
	axis.Label.TextStyle.Color = muted.Color
}

// timeRange encloses the interval of every point, as far as that is drawn.
func (p *sweepPlot) timeRange() (low, high float64) {
	low = math.Inf(1)
	high = shortestPlottedMS
	for _, c := range p.plotted {
		drawn := clipped(c.recovery)
		low = min(low, max(drawn.Low, shortestPlottedMS))
		high = max(high, drawn.High)
	}
	return low, high
}

// withoutCollisions goes through the places from the right, and skips each whose label would run into the last one.
func withoutCollisions(places []plot.Tick) plot.ConstantTicks {
	const labelsShareOfAxis = 0.085
	leastRatio := math.Pow(places[len(places)-1].Value/places[0].Value, labelsShareOfAxis)

	var ticks plot.ConstantTicks
	for _, place := range slices.Backward(places) {
		if len(ticks) == 0 || place.Value*leastRatio <= ticks[len(ticks)-1].Value {
			ticks = append(ticks, place)
		}
	}
	return ticks
}

// timeTicks returns round times, from the last that is at most low to the first that is above high.
func timeTicks(low, high float64) plot.ConstantTicks {
	multiples := []float64{1}
	if high/low < 100 {
		multiples = []float64{1, 2, 5}
	}

	var ticks plot.ConstantTicks
	for exponent := -3; exponent < 12; exponent++ {
		for _, multiple := range multiples {
			ms := multiple * math.Pow10(exponent)
			if ms <= low {
				ticks = nil
			}
			ticks = append(ticks, plot.Tick{Value: ms, Label: tickLabel(ms)})
			if ms > high {
				return ticks
			}
		}
	}
	return ticks
}

// Plot implements plot.Plotter. It draws the grid, and then each target's line.
func (p *sweepPlot) Plot(canvas draw.Canvas, axes *plot.Plot) {
	toX, toY := axes.Transforms(&canvas)
	for _, tick := range axes.Y.Tick.Marker.Ticks(axes.Y.Min, axes.Y.Max) {
		y := toY(tick.Value)
		canvas.StrokeLine2(gridStyle(), canvas.Min.X, y, canvas.Max.X, y)
	}
	for _, place := range p.places {
		x := toX(place.Value)
		canvas.StrokeLine2(gridStyle(), x, canvas.Min.Y, x, canvas.Max.Y)
	}

	// Targets stand a little apart, so that their intervals do not hide each other.
	spacing := min(1.6, 12/vg.Length(len(p.targets)))
	middle := vg.Length(len(p.targets)-1) / 2
	yOf := func(ms float64) vg.Length { return toY(max(ms, shortestPlottedMS)) }

	for i, t := range p.targets {
		shift := (vg.Length(i) - middle) * spacing
		cells := filter(p.plotted, func(c *cell) bool { return c.target == t })

		var points []vg.Point
		for _, c := range cells {
			x := toX(p.placeOf(c.group).Value) + shift
			points = append(points, vg.Point{X: x, Y: yOf(c.recovery.Value)})
		}
		canvas.StrokeLines(draw.LineStyle{Color: t.colour(), Width: 1.5}, points)

		for j, c := range cells {
			drawn := clipped(c.recovery)
			drawInterval(canvas, t.colour(), points[j].X, yOf(drawn.Low), yOf(drawn.High), drawn == c.recovery)
			t.drawSymbol(canvas, points[j])
			if c.needsRing() {
				drawRing(canvas, points[j])
			}
		}
	}
}

// drawInterval draws an upright line, with a short stroke across each end if the interval does end there.
func drawInterval(canvas draw.Canvas, colour rgb, x, bottom, top vg.Length, isWhole bool) {
	style := draw.LineStyle{Color: colour, Width: 0.9}
	canvas.StrokeLine2(style, x, bottom, x, top)
	if isWhole {
		canvas.StrokeLine2(style, x-2.5, bottom, x+2.5, bottom)
		canvas.StrokeLine2(style, x-2.5, top, x+2.5, top)
	}
}

func drawOpenIntervalSymbol(canvas draw.Canvas, at vg.Point) {
	const isWhole = false
	drawInterval(canvas, whiskerColour, at.X, at.Y-5, at.Y+5, isWhole)
}

// clipped cuts an interval off at a tenth of its median and at ten times that, so that it cannot squeeze the axis.
func clipped(e stats.Estimate) stats.Estimate {
	e.Low = max(e.Low, e.Value/10)
	e.High = min(e.High, 10*e.Value)
	return e
}
