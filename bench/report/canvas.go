package report

import (
	"fmt"
	"image/color"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/text"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"
)

// Lengths in plots are in points, which a page may scale. The y axis points up.
const (
	lineHeight = 15
	fontSize   = 10.5
)

const (
	textColour       rgb = 0x1c2430
	mutedTextColour  rgb = 0x5b6675
	gridColour       rgb = 0xe1e5ea
	backgroundColour rgb = 0xffffff
)

// An rgb is a colour, as CSS writes it.
type rgb uint32

// RGBA implements color.Color.
func (c rgb) RGBA() (r, g, b, a uint32) {
	return color.RGBA{R: uint8(c >> 16), G: uint8(c >> 8), B: uint8(c), A: 0xff}.RGBA()
}

func (c rgb) css() string { return fmt.Sprintf("#%06x", uint32(c)) }

// colour comes from Okabe and Ito's palette for colour-blind readers, less its yellow, which is faint on white.
func (t *target) colour() rgb {
	palette := [...]rgb{0xd55e00, 0xe69f00, 0x0072b2, 0x009e73, 0xcc79a7, 0x56b4e9, 0x222222, 0x8c8c8c}
	return palette[t.index%len(palette)]
}

// A symbol draws a small sign around a point.
type symbol func(c draw.Canvas, at vg.Point)

// A polygon is a regular one. Its first corner lies at an angle, in degrees, from the x axis.
type polygon struct {
	corners int
	angle   float64
	radius  float64
}

// drawSymbol draws the sign that tells the target apart without colour.
// Five shapes against eight colours give forty targets a look of their own.
func (t *target) drawSymbol(c draw.Canvas, at vg.Point) {
	shapes := [...]polygon{
		{corners: 16, angle: 0, radius: 3.2},  // a circle
		{corners: 4, angle: 45, radius: 4},    // a square
		{corners: 3, angle: 90, radius: 4.3},  // a triangle that points up
		{corners: 4, angle: 0, radius: 4.1},   // a diamond
		{corners: 3, angle: 270, radius: 4.3}, // a triangle that points down
	}
	p := shapes[t.index%len(shapes)]

	points := make([]vg.Point, p.corners)
	for i := range points {
		degrees := p.angle + 360*float64(i)/float64(p.corners)
		sin, cos := math.Sincos(degrees * math.Pi / 180)
		points[i] = at.Add(vg.Point{X: vg.Length(p.radius * cos), Y: vg.Length(p.radius * sin)})
	}
	c.FillPolygon(t.colour(), points)
}

// ringMeaning is what a legend says of a ring around a target's symbol.
const ringMeaning = "trials left out, or flagged"

// needsRing reports whether the cell has figures that must be read with care.
func (c *cell) needsRing() bool { return c.hasFigures() && (c.leavesTrialsOut() || c.wasDisturbed()) }

func drawRing(c draw.Canvas, at vg.Point) {
	c.DrawGlyphNoClip(draw.GlyphStyle{Color: textColour, Radius: 5.8, Shape: draw.RingGlyph{}}, at)
}

func drawCross(c draw.Canvas, at vg.Point) {
	c.DrawGlyphNoClip(draw.GlyphStyle{Color: textColour, Radius: 4.5, Shape: draw.CrossGlyph{}}, at)
}

// swatch returns a symbol that is a square of one colour.
func swatch(colour rgb) symbol {
	return func(c draw.Canvas, at vg.Point) {
		fillRect(c, colour, vg.Point{X: at.X - 5, Y: at.Y - 4.5}, 9, 9)
	}
}

func fillRect(c draw.Canvas, colour rgb, bottomLeft vg.Point, width, height vg.Length) {
	x, y := bottomLeft.X, bottomLeft.Y
	c.FillPolygon(colour, []vg.Point{
		{X: x, Y: y},
		{X: x + width, Y: y},
		{X: x + width, Y: y + height},
		{X: x, Y: y + height},
	})
}

func gridStyle() draw.LineStyle { return draw.LineStyle{Color: gridColour, Width: 0.7} }

func plainText() text.Style {
	return text.Style{
		Color:   textColour,
		Font:    font.Font{Typeface: "Liberation", Variant: "Sans", Size: fontSize},
		YAlign:  text.YCenter,
		Handler: text.Plain{Fonts: font.DefaultCache},
	}
}

func mutedText() text.Style {
	style := plainText()
	style.Color = mutedTextColour
	return style
}

func alignRight(style text.Style) text.Style {
	style.XAlign = text.XRight
	return style
}

// drawText writes s with the middle of its small letters at y.
func drawText(c draw.Canvas, style text.Style, x, y vg.Length, s string) {
	c.FillText(style, vg.Point{X: x, Y: y + style.Font.Size/10}, s)
}

// shorten cuts s to a width, and ends it with an ellipsis if it was too wide.
func shorten(style text.Style, s string, width vg.Length) string {
	if style.Width(s) <= width {
		return s
	}
	// No letter is narrower than two points. Cutting to that bound first spares measuring a long text many times.
	runes := []rune(s)
	runes = runes[:min(len(runes), int(width/2))]
	for len(runes) > 0 && style.Width(string(runes)+"…") > width {
		runes = runes[:len(runes)-1]
	}
	return string(runes) + "…"
}

// wrapText breaks paragraphs into lines of at most a width.
func wrapText(paragraphs []string, width vg.Length) []string {
	style := mutedText()
	var lines []string
	for _, paragraph := range paragraphs {
		for i, word := range strings.Fields(paragraph) {
			last := len(lines) - 1
			if i > 0 && style.Width(lines[last]+" "+word) <= width {
				lines[last] += " " + word
			} else {
				lines = append(lines, shorten(style, word, width))
			}
		}
	}
	return lines
}

// tickLabel writes a round time on an axis.
func tickLabel(ms float64) string {
	if ms >= 1000 {
		return humanize.Ftoa(ms/1000) + "s"
	}
	return humanize.Ftoa(ms) + "ms"
}

// renderSVG returns an svg element with a white background. Its text has been escaped.
func renderSVG(width, height vg.Length, paint func(draw.Canvas)) (string, error) {
	canvas := vgsvg.New(width, height)
	c := draw.New(canvas)
	fillRect(c, backgroundColour, vg.Point{}, width, height)
	paint(c)

	var file strings.Builder
	if _, err := canvas.WriteTo(&file); err != nil {
		return "", err
	}
	// The XML declaration is cut off, since a page cannot hold one.
	_, element, _ := strings.Cut(file.String(), "<svg")

	// Text was measured in Liberation Sans. Where that is not installed, these fonts have the same widths.
	const family = `style="font-family:Liberation Sans`
	return "<svg" + strings.ReplaceAll(element, family, family+",Arial,Helvetica,sans-serif"), nil
}
