package report

// wasProbed reports whether the trials ran with --probe, so that clients watched them.
func (c *cell) wasProbed() bool { return c.hasFigures() && c.recovered[0].Client != nil }

// hadClients reports whether the trials ran with --probe or --load.
func (c *cell) hadClients() bool { return c.wasProbed() || c.wasUnderLoad() }

// probeLines lists what the clients of --probe saw, as medians.
func (g *group) probeLines() []line {
	return []line{
		g.probeLine("Clients' write outage", writeOutageOf, duration),
		g.probeLine("Clients' stale metadata", staleMetadataOf, duration),
		g.probeLine("Clients' partition-seconds without a live leader", clientPartitionSecondsOf, wholeNumber),
	}
}

func (g *group) probeLine(label string, of quantity, format func(float64) string) line {
	return g.linePerTarget(label, func(c *cell) string {
		return textIf(c.wasProbed(), format(c.median(of)))
	})
}
