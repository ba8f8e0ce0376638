package report

import (
	"golang.org/x/image/font"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	panelWidth  = 380
	titleHeight = 23
	// symbolWidth is the room that a symbol takes before its name, and symbolCentre is its place in that room.
	symbolWidth  = 14
	symbolCentre = 6
	legendGap    = 11
)

// A panel is one plot, panelWidth wide, with its own title and legend.
type panel struct {
	scenario *scenario // gives the title
	// aspect, if not empty, follows the scenario's name in the title.
	aspect     string
	subtitle   string
	bodyHeight vg.Length
	drawBody   func(draw.Canvas)
}

func (p *panel) subtitleLines() []string {
	return wrapText([]string{p.scenario.settings, p.subtitle}, panelWidth)
}

func (p *panel) height() vg.Length {
	return titleHeight + vg.Length(len(p.subtitleLines()))*lineHeight + p.bodyHeight
}

// draw fills c from the top down.
func (p *panel) draw(c draw.Canvas) {
	heading := plainText()
	heading.Font.Size = 13
	heading.Font.Weight = font.WeightBold
	ending := textIf(p.aspect != "", ": "+p.aspect)
	title := shorten(heading, p.scenario.name, panelWidth-heading.Width(ending)) + ending
	drawText(c, heading, c.Min.X, c.Max.Y-9, title)
	c.Max.Y -= titleHeight

	for _, text := range p.subtitleLines() {
		drawText(c, mutedText(), c.Min.X, c.Max.Y-2, text)
		c.Max.Y -= lineHeight
	}

	c.Min.Y = c.Max.Y - p.bodyHeight
	p.drawBody(c)
}

// A legend is symbols with their meanings, in as many lines as a panel's width needs.
type legend struct {
	entries []legendEntry
	next    vg.Point // the place of the next entry, measured from the top left and downwards
}

type legendEntry struct {
	at      vg.Point
	meaning string
	symbol  symbol
}

func (l *legend) add(meaning string, s symbol) {
	meaning = shorten(plainText(), meaning, panelWidth-symbolWidth)
	width := symbolWidth + plainText().Width(meaning)
	if l.next.X+width > panelWidth {
		l.next = vg.Point{Y: l.next.Y + lineHeight}
	}
	l.entries = append(l.entries, legendEntry{at: l.next, meaning: meaning, symbol: s})
	l.next.X += width + legendGap
}

func (l *legend) height() vg.Length { return l.next.Y + lineHeight }

// draw puts the legend at the bottom of c.
func (l *legend) draw(c draw.Canvas) {
	for _, e := range l.entries {
		x := c.Min.X + e.at.X
		y := c.Min.Y + l.height() - e.at.Y - lineHeight/2
		e.symbol(c, vg.Point{X: x + symbolCentre, Y: y})
		drawText(c, plainText(), x+symbolWidth, y, e.meaning)
	}
}
