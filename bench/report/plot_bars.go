package report

import (
	"fmt"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	barPitch     = 23 // from one bar to the next
	barHeight    = 14
	shortestBar  = 0.8
	maxNameWidth = 110
	// figureWidth is the width of the column to the right of the bars.
	figureWidth = 48

	// The sum of phases that could not be told apart has a name and a colour of its own.
	mergedName       = "not told apart"
	mergedColour rgb = 0xb4bac2

	detectionColour rgb = 0xd9dde3
	recoveryColour  rgb = 0xd98a5f
	whiskerColour   rgb = 0x1c2430
)

// phaseColours run from dark to light in the phases' order. So they need no hue to be told apart,
// and are not mistaken for the colours of targets.
func phaseColours() []rgb { return []rgb{0x7466b8, 0xb48fd0, 0x6fbfcc, 0xcfe08a} }

// A barPlot has a bar for each target of a group: a median, divided as the medians of its parts are.
type barPlot struct {
	cells []*cell
	of    quantity
	parts func(*cell) []barPart
	// note is written after a bar that leaves room for it.
	note   func(*cell) string
	legend legend

	nameWidth vg.Length
	longestMS float64 // the time whose bar has the full length
}

type barPart struct {
	ms     float64
	colour rgb
}

// outagePanel shows the whole of each outage. A ratio of recovery alone can be many times that of outages.
func outagePanel(g *group) *panel {
	p := &barPlot{cells: g.cells, of: totalOf, parts: outageParts, note: func(*cell) string { return "" }}
	p.legend.add("detection", swatch(detectionColour))
	p.legend.add("recovery", swatch(recoveryColour))
	return p.panel(g, "the whole outage")
}

func outageParts(c *cell) []barPart {
	return []barPart{
		{ms: c.median(detectOf), colour: detectionColour},
		{ms: c.recovery.Value, colour: recoveryColour},
	}
}

// recoveryPanel shows recovery alone, by phase.
func recoveryPanel(g *group) *panel {
	p := &barPlot{cells: g.cells, of: recoveryOf, parts: phaseParts, note: longestPhaseNote}
	for i, phase := range recoveryPhases() {
		p.legend.add(phase.name, swatch(phaseColours()[i]))
	}
	if slices.ContainsFunc(g.cells, (*cell).hasMergedPhases) {
		p.legend.add(mergedName, swatch(mergedColour))
	}
	return p.panel(g, "recovery alone")
}

func phaseParts(c *cell) []barPart {
	var parts []barPart
	for i, p := range recoveryPhases() {
		part := barPart{ms: c.median(p.of), colour: phaseColours()[i]}
		if c.hasMergedPhases() && c.isMerged(p) {
			part.colour = mergedColour
		}
		parts = append(parts, part)
	}
	return parts
}

func longestPhaseNote(c *cell) string {
	longest, share := c.longestPhase()
	if share == 0 || c.isMerged(longest) {
		return ""
	}
	return fmt.Sprintf("%.0f%% %s", 100*share, longest.name)
}

func (p *barPlot) panel(g *group, aspect string) *panel {
	for _, c := range p.cells {
		p.nameWidth = max(p.nameWidth, min(plainText().Width(c.target.name), maxNameWidth))
		e := c.estimate(p.of)
		// A wide interval runs off the plot, so that it leaves the bars their length.
		p.longestMS = max(p.longestMS, min(e.High, 1.6*e.Value), shortestPlottedMS)
	}
	p.explainMarks()
	return &panel{
		scenario:   g.scenario,
		aspect:     aspect,
		subtitle:   g.shape.String(),
		bodyHeight: 4 + vg.Length(len(g.cells))*barPitch + 6 + p.legend.height(),
		drawBody:   p.draw,
	}
}

func (p *barPlot) explainMarks() {
	if slices.ContainsFunc(p.cells, (*cell).hasInterval) {
		p.legend.add("95% interval", whiskerSymbol(true))
	}
	if slices.ContainsFunc(p.cells, p.runsOff) {
		p.legend.add("it goes further", whiskerSymbol(false))
	}
	if slices.ContainsFunc(p.cells, (*cell).needsRing) {
		p.legend.add(ringMeaning, drawRing)
	}
}

func (p *barPlot) runsOff(c *cell) bool {
	return c.hasInterval() && c.estimate(p.of).High > p.longestMS
}

func (p *barPlot) draw(canvas draw.Canvas) {
	p.legend.draw(canvas)
	for i, c := range p.cells {
		y := canvas.Max.Y - 4 - (vg.Length(i)+0.5)*barPitch
		p.drawRow(canvas, c, y)
	}
}

// drawRow draws a target's symbol and name, its bar and its median, centred on y.
func (p *barPlot) drawRow(canvas draw.Canvas, c *cell, y vg.Length) {
	top := y + barPitch/2.0
	canvas.StrokeLine2(gridStyle(), canvas.Min.X, top, canvas.Max.X, top)

	symbolAt := vg.Point{X: canvas.Min.X + symbolCentre, Y: y}
	c.target.drawSymbol(canvas, symbolAt)
	drawText(canvas, plainText(), canvas.Min.X+symbolWidth, y, shorten(plainText(), c.target.name, p.nameWidth))

	left := canvas.Min.X + p.nameWidth + 22
	right := canvas.Max.X - figureWidth - 6
	if !c.hasFigures() {
		reason := "every trial failed"
		if c.hasUnrecovered() {
			reason = "did not recover"
		}
		drawText(canvas, mutedText(), left, y, reason)
		return
	}

	placeOf := func(ms float64) vg.Length { return left + (right-left)*vg.Length(min(ms/p.longestMS, 1)) }
	e := c.estimate(p.of)
	end := max(placeOf(e.Value), left+shortestBar)
	drawBar(canvas, p.parts(c), vg.Point{X: left, Y: y}, end-left)
	if c.hasInterval() {
		end = max(end, placeOf(e.High))
		drawWhisker(canvas, placeOf(e.Low), placeOf(e.High), y, !p.runsOff(c))
	}

	// A bar may be too short to show its parts, and then there is room to name the longest.
	note := p.note(c)
	noteLeft := end + 5
	if note != "" && noteLeft+mutedText().Width(note) < right {
		drawText(canvas, mutedText(), noteLeft, y, note)
	}

	drawText(canvas, alignRight(plainText()), canvas.Max.X-1, y, duration(e.Value))
	if c.needsRing() {
		drawRing(canvas, symbolAt)
	}
}

// drawBar divides a length among some parts. The middle of the bar's left edge is at start.
func drawBar(canvas draw.Canvas, parts []barPart, start vg.Point, length vg.Length) {
	sum := 0.0
	for _, part := range parts {
		sum += part.ms
	}

	corner := vg.Point{X: start.X, Y: start.Y - barHeight/2}
	for _, part := range parts {
		if part.ms == 0 {
			continue
		}
		width := length * vg.Length(part.ms/sum)
		fillRect(canvas, part.colour, corner, width, barHeight)
		corner.X += width
	}
}

// drawWhisker draws a level line with a short stroke across each end. An interval that goes on ends in an arrow.
func drawWhisker(canvas draw.Canvas, left, right, y vg.Length, endsThere bool) {
	const reach = 3
	style := draw.LineStyle{Color: whiskerColour, Width: 0.9}
	canvas.StrokeLine2(style, left, y, right, y)
	canvas.StrokeLine2(style, left, y-reach, left, y+reach)
	if endsThere {
		canvas.StrokeLine2(style, right, y-reach, right, y+reach)
		return
	}
	canvas.StrokeLine2(style, right-reach, y-reach, right, y)
	canvas.StrokeLine2(style, right-reach, y+reach, right, y)
}

func whiskerSymbol(endsThere bool) symbol {
	return func(canvas draw.Canvas, at vg.Point) { drawWhisker(canvas, at.X-5, at.X+5, at.Y, endsThere) }
}
