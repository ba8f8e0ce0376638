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
	// figureWidth is the width of each of the two columns to the right of the bars.
	figureWidth = 48

	// The sum of phases that could not be told apart has a name and a colour of its own.
	mergedName       = "not told apart"
	mergedColour rgb = 0xb4bac2
)

// phaseColours run from dark to light in the phases' order. So they need no hue to be told apart,
// and are not mistaken for the colours of targets.
func phaseColours() []rgb { return []rgb{0x2d1e5f, 0x7a4fa3, 0x4fa8b8, 0xcfe08a} }

// A phasePlot has a bar for each target of a group: its median recovery, divided as the medians of its phases are.
type phasePlot struct {
	cells     []*cell
	legend    legend
	nameWidth vg.Length
	longestMS float64 // the recovery whose bar has the full length
}

func phasePanel(g *group) *panel {
	p := &phasePlot{cells: g.cells, legend: phaseLegend(g.cells)}
	for _, c := range g.cells {
		p.nameWidth = max(p.nameWidth, min(plainText().Width(c.target.name), maxNameWidth))
		p.longestMS = max(p.longestMS, c.recovery.median, shortestPlottedMS)
	}
	return &panel{
		scenario:   g.scenario,
		subtitle:   g.shape.String(),
		bodyHeight: lineHeight + vg.Length(len(g.cells))*barPitch + 6 + p.legend.height(),
		drawBody:   p.draw,
	}
}

func phaseLegend(cells []*cell) legend {
	var l legend
	for i, p := range recoveryPhases() {
		l.add(p.name, swatch(phaseColours()[i]))
	}
	if slices.ContainsFunc(cells, (*cell).hasMergedPhases) {
		l.add(mergedName, swatch(mergedColour))
	}
	if slices.ContainsFunc(cells, (*cell).needsRing) {
		l.add(ringMeaning, drawRing)
	}
	return l
}

func (p *phasePlot) draw(canvas draw.Canvas) {
	p.legend.draw(canvas)

	headingY := canvas.Max.Y - 6
	drawText(canvas, alignRight(mutedText()), canvas.Max.X-figureWidth, headingY, "recovery")
	drawText(canvas, alignRight(mutedText()), canvas.Max.X-1, headingY, "detect")

	for i, c := range p.cells {
		y := canvas.Max.Y - lineHeight - (vg.Length(i)+0.5)*barPitch
		p.drawRow(canvas, c, y)
	}
}

// drawRow draws a target's symbol and name, its bar and its figures, centred on y.
func (p *phasePlot) drawRow(canvas draw.Canvas, c *cell, y vg.Length) {
	top := y + barPitch/2.0
	canvas.StrokeLine2(gridStyle(), canvas.Min.X, top, canvas.Max.X, top)

	symbolAt := vg.Point{X: canvas.Min.X + symbolCentre, Y: y}
	c.target.drawSymbol(canvas, symbolAt)
	drawText(canvas, plainText(), canvas.Min.X+symbolWidth, y, shorten(plainText(), c.target.name, p.nameWidth))

	left := canvas.Min.X + p.nameWidth + 22
	right := canvas.Max.X - 2*figureWidth - 6
	if !c.hasFigures() {
		reason := "every trial failed"
		if c.hasUnrecovered() {
			reason = "did not recover"
		}
		drawText(canvas, mutedText(), left, y, reason)
		return
	}

	length := max(shortestBar, (right-left)*vg.Length(c.recovery.median/p.longestMS))
	drawBar(canvas, c, vg.Point{X: left, Y: y}, length)

	// A bar may be too short to show its phases, and then there is room to name the longest.
	note := longestPhaseNote(c)
	noteLeft := left + length + 5
	if note != "" && noteLeft+mutedText().Width(note) < right {
		drawText(canvas, mutedText(), noteLeft, y, note)
	}

	drawText(canvas, alignRight(plainText()), canvas.Max.X-figureWidth, y, duration(c.recovery.median))
	drawText(canvas, alignRight(mutedText()), canvas.Max.X-1, y, duration(c.median(detectOf)))
	if c.needsRing() {
		drawRing(canvas, symbolAt)
	}
}

func longestPhaseNote(c *cell) string {
	longest, share := c.longestPhase()
	if share == 0 || c.isMerged(longest) {
		return ""
	}
	return fmt.Sprintf("%.0f%% %s", 100*share, longest.name)
}

// drawBar divides a length among the cell's phases. The middle of the bar's left edge is at start.
func drawBar(canvas draw.Canvas, c *cell, start vg.Point, length vg.Length) {
	sum := c.sumOfPhases()
	corner := vg.Point{X: start.X, Y: start.Y - barHeight/2}
	for i, p := range recoveryPhases() {
		ms := c.median(p.of)
		if ms == 0 {
			continue
		}
		colour := phaseColours()[i]
		if c.hasMergedPhases() && c.isMerged(p) {
			colour = mergedColour
		}
		width := length * vg.Length(ms/sum)
		fillRect(canvas, colour, corner, width, barHeight)
		corner.X += width
	}
}
