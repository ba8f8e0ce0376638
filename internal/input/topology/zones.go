package topology

import "slices"

// Zones returns the brokers' racks, in the order in which they first appear.
// If no broker has a rack, it returns three made-up names.
func Zones(brokers []Broker) []string {
	var zones []string
	seen := map[string]bool{}
	for _, b := range brokers {
		if b.Rack != "" && !seen[b.Rack] {
			seen[b.Rack] = true
			zones = append(zones, b.Rack)
		}
	}
	if len(zones) == 0 {
		return []string{"a", "b", "c"}
	}
	return zones
}

// Zoned returns a copy of the brokers in which each has a rack. Those that had none get the [Zones] in turn.
func Zoned(brokers []Broker) []Broker {
	zones := Zones(brokers)
	zoned := slices.Clone(brokers)
	next := 0
	for i := range zoned {
		if zoned[i].Rack == "" {
			zoned[i].Rack = zones[next%len(zones)]
			next++
		}
	}
	return zoned
}
