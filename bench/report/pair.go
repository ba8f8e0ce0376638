package report

// A pair is two cells of one group that are compared with each other.
type pair struct{ first, second *cell }

func (p pair) hasFigures() bool      { return p.first.hasFigures() && p.second.hasFigures() }
func (p pair) hasEnoughTrials() bool { return p.first.hasEnoughTrials() && p.second.hasEnoughTrials() }

// ratio is the first cell's median over the second's.
func (p pair) ratio(of quantity) float64 { return p.first.median(of) / p.second.median(of) }

// difference is the first cell's median less the second's.
func (p pair) difference(of quantity) float64 { return p.first.median(of) - p.second.median(of) }

// isTied reports whether there are enough trials to tell, and the difference is not significant.
func (p pair) isTied(of quantity) bool {
	return p.hasEnoughTrials() && pValue(p.first, p.second, of) >= alpha
}

func (p pair) hasRatio(of quantity) bool { return p.first.median(of) != 0 && p.second.median(of) != 0 }

func (p pair) ratioText(of quantity) string {
	if !p.hasRatio(of) {
		return markNone
	}
	return p.marked(factor(p.ratio(of))+"x", of)
}

// marked adds a mark to the text of a ratio or a difference, if that proves nothing.
func (p pair) marked(text string, of quantity) string {
	switch {
	case !p.hasEnoughTrials():
		return text + markTooFew
	case p.isTied(of):
		return markTied + text
	}
	return text
}
