package report

import "html/template"

func (p *page) addPlots(s *summary) error {
	for _, sweep := range s.roundTripSweeps() {
		if err := appendPlot(&p.RoundTripPlots, roundTripPanel(sweep)); err != nil {
			return err
		}
	}
	for _, sc := range s.scenarios {
		if err := p.addPlotsOf(sc); err != nil {
			return err
		}
	}
	return nil
}

func (p *page) addPlotsOf(sc *scenario) error {
	for _, sweep := range sc.sizeSweeps() {
		if err := appendPlot(&p.SizePlots, sizePanel(sweep)); err != nil {
			return err
		}
	}

	featured := sc.featuredGroup()
	for _, c := range cellsOf(sc.groups) {
		list := &p.OtherTimelines
		if c.group == featured {
			list = &p.Timelines
		}
		if err := appendPlot(list, timelinePanel(c)); err != nil {
			return err
		}
	}
	return nil
}

// addBars puts the whole outage beside recovery alone, for each of a scenario's sizes.
func (f *pageFinding) addBars(sc *scenario) error {
	featured := sc.featuredGroup()
	for _, g := range sc.groups {
		list := &f.OtherBars
		if g == featured {
			list = &f.Bars
		}
		for _, bars := range []*panel{outagePanel(g), recoveryPanel(g)} {
			if err := appendPlot(list, bars); err != nil {
				return err
			}
		}
	}
	return nil
}

// featuredGroup is the largest of the sizes at which the most targets have figures.
func (sc *scenario) featuredGroup() *group {
	featured := sc.groups[0]
	for _, g := range sc.groups {
		if len(g.byRecovery.order) >= len(featured.byRecovery.order) {
			featured = g
		}
	}
	return featured
}

// appendPlot renders a panel and appends it to a list. A nil panel had nothing to show, and is skipped.
func appendPlot(list *[]pagePlot, p *panel) error {
	if p == nil {
		return nil
	}
	svg, err := renderSVG(panelWidth, p.height(), p.draw)
	if err != nil {
		return err
	}
	label := p.scenario.String() + ": " + commaList(p.aspect, p.subtitle)
	*list = append(*list, pagePlot{Label: label, SVG: template.HTML(svg)})
	return nil
}
