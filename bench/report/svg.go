package report

import (
	"encoding/xml"
	"io"
	"slices"

	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	panelsPerRow = 2
	imageMargin  = 16
	panelGap     = 28
)

// writeSVG writes one image, with rows of panels above a footer.
func writeSVG(w io.Writer, s *summary) error {
	panels := s.imagePanels()
	rows := slices.Collect(slices.Chunk(panels, panelsPerRow))

	across := min(max(len(panels), 1), panelsPerRow)
	innerWidth := vg.Length(across)*(panelWidth+panelGap) - panelGap
	footer := wrapText(s.imageFooter(), innerWidth)

	height := 2*imageMargin + vg.Length(len(footer))*lineHeight
	for _, row := range rows {
		height += rowHeight(row)
	}

	image, err := renderSVG(innerWidth+2*imageMargin, height, func(c draw.Canvas) {
		top := height - imageMargin
		for _, row := range rows {
			drawPanels(c, row, top)
			top -= rowHeight(row)
		}
		for i, text := range footer {
			drawText(c, mutedText(), imageMargin, top-(vg.Length(i)+0.5)*lineHeight, text)
		}
	})
	if err != nil {
		return err
	}
	return writeText(w, xml.Header+image)
}

// imagePanels plots recovery against the round trip and against the size, where the run varied those.
// A group that is in no such plot gets two: the whole outage, and recovery alone.
func (s *summary) imagePanels() []*panel {
	var panels []*panel
	var plotted []*group
	for _, sweep := range s.roundTripSweeps() {
		if p := roundTripPanel(sweep); p != nil {
			panels = append(panels, p)
			plotted = append(plotted, sweep...)
		}
	}

	for _, sc := range s.scenarios {
		for _, sweep := range sc.sizeSweeps() {
			if p := sizePanel(sweep); p != nil {
				panels = append(panels, p)
				continue
			}
			for _, g := range sweep.groups {
				if !slices.Contains(plotted, g) {
					panels = append(panels, outagePanel(g), recoveryPanel(g))
				}
			}
		}
	}
	return panels
}

// rowHeight includes the margin below the row.
func rowHeight(row []*panel) vg.Length {
	var tallest vg.Length
	for _, p := range row {
		tallest = max(tallest, p.height())
	}
	return tallest + imageMargin
}

func drawPanels(c draw.Canvas, row []*panel, top vg.Length) {
	for i, p := range row {
		left := imageMargin + vg.Length(i)*(panelWidth+panelGap)
		c.Rectangle = vg.Rectangle{Min: vg.Point{X: left}, Max: vg.Point{X: left + panelWidth, Y: top}}
		p.draw(c)
	}
}

// imageFooter is what a reader must know who sees the image without the rest of a report.
func (s *summary) imageFooter() []string {
	cells := s.cells()
	footer := []string{"Targets: " + describeTargets(cells), s.certainty()}
	if len(cells) == 0 {
		footer = []string{s.answer().headline}
	}
	return slices.Concat(
		footer,
		prefixed("Network: ", s.networks()),
		prefixed("Warning: ", s.warnings),
		[]string{"Recovery is the time after a fault is detected."},
		caveats(cells),
		s.provenances(),
	)
}
