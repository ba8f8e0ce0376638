package topology

import "slices"

// Zones returns the brokers' racks in the order of their first brokers, or three names if there is none.
func Zones(brokers []Broker) (zones []string) {
	seen := map[string]bool{"": true}
	for _, b := range brokers {
		if !seen[b.Rack] {
			zones, seen[b.Rack] = append(zones, b.Rack), true
		}
	}
	if zones == nil {
		return []string{"a", "b", "c"}
	}
	return zones
}

// Zoned returns the brokers, with those that have no rack dealt over the [Zones] in turn.
func Zoned(brokers []Broker) []Broker {
	zones, dealt := Zones(brokers), 0
	brokers = slices.Clone(brokers)
	for i := range brokers {
		if brokers[i].Rack == "" {
			brokers[i].Rack, dealt = zones[dealt%len(zones)], dealt+1
		}
	}
	return brokers
}
