package topology

import (
	"slices"
	"testing"
)

func TestBrokersWithoutARackGetTheZonesInTurn(t *testing.T) {
	tests := []struct{ racks, want []string }{
		{racks: []string{"", "", "", ""}, want: []string{"a", "b", "c", "a"}},
		{racks: []string{"y", "", "x", ""}, want: []string{"y", "y", "x", "x"}},
	}
	for _, test := range tests {
		got := Zoned(brokersIn(test.racks))
		if want := brokersIn(test.want); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

// brokersIn returns a broker for each rack.
func brokersIn(racks []string) []Broker {
	var brokers []Broker
	for i, rack := range racks {
		brokers = append(brokers, Broker{ID: int32(i), Rack: rack})
	}
	return brokers
}
