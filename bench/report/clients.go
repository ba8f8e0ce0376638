package report

// wasProbed reports whether the trials ran with --probe, so that clients watched them.
func (c *cell) wasProbed() bool { return c.hasFigures() && c.recovered[0].Client != nil }

// hadClients reports whether the trials ran with --probe or --load.
func (c *cell) hadClients() bool { return c.wasProbed() || c.wasUnderLoad() }

// probeLines lists what the clients of --probe saw, as medians with their intervals.
func (g *group) probeLines() []line {
	return []line{
		g.probeLine("Clients' write outage", writeOutageOf, duration, durationRange),
		g.probeLine("Clients' stale metadata", staleMetadataOf, duration, durationRange),
		g.probeLine("Clients' partition-seconds without a live leader",
			clientPartitionSecondsOf, wholeNumber, wholeNumberRange),
	}
}

func (g *group) probeLine(label string, of quantity, format func(float64) string, formatRange rangeFormat) line {
	return g.linePerTarget(label, func(c *cell) string {
		return textIf(c.wasProbed(), c.estimateText(of, format, formatRange))
	})
}
