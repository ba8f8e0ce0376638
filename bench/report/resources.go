package report

import "cmp"

const notMeasured = "not measured"

// memoryLines is for the formats that have no table of resources.
func (g *group) memoryLines() []line {
	return presentLines(
		g.linePerTarget("Peak memory of a controller", controllerMemoryText),
		g.linePerTarget("Peak memory of a store member", storeMemoryText),
	)
}

// hasResources reports whether any use of resources was recorded.
func (c *cell) hasResources() bool { return c.highest(controllerMemoryOf) > 0 }

func controllerMemoryText(c *cell) string { return ifSet(c.highest(controllerMemoryOf), wholeBytes) }

func storeMemoryText(c *cell) string {
	if !c.hasResources() {
		return ""
	}
	return c.storeFigure(wholeBytes(c.highest(storeMemoryOf)))
}

// storeFigure returns a figure of the cell's store, or the reason why there is no such figure.
func (c *cell) storeFigure(figure string) string {
	switch {
	case c.about.Embedded:
		return "in the controller"
	case c.highest(storeMemoryOf) == 0:
		return notMeasured
	}
	return figure
}

func resourceColumns() []string {
	return []string{
		"target",
		"controller memory", "store memory", "broker memory",
		"controller CPU", "store CPU", "broker CPU",
		"written to store", "sent to brokers", "on disk",
	}
}

// resourceRow is the cell's row under resourceColumns. Memory is the highest peak, and the rest are medians.
func (c *cell) resourceRow() []string {
	onDisk := ifSet(c.median(onDiskOf), wholeBytes)
	if c.about.External {
		// Nearly all the data is on the external store's disks, which kctl cannot see.
		onDisk = notMeasured
	}
	return dashIfEmpty([]string{
		c.target.name,
		controllerMemoryText(c),
		c.storeFigure(wholeBytes(c.highest(storeMemoryOf))),
		ifSet(c.highest(brokerMemoryOf), wholeBytes),
		ifSet(c.median(controllerCPUOf), duration),
		c.storeFigure(duration(c.median(storeCPUOf))),
		ifSet(c.median(brokerCPUOf), duration),
		ifSet(c.median(writtenToStoreOf), wholeBytes),
		ifSet(c.median(sentToBrokersOf), wholeBytes),
		onDisk,
	})
}

func dashIfEmpty(row []string) []string {
	for i := range row {
		row[i] = cmp.Or(row[i], markNone)
	}
	return row
}
