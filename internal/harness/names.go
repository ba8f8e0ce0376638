package harness

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kctl/kctl/internal/harness/scenario"
	"github.com/kctl/kctl/internal/input/topology"
	"github.com/kctl/kctl/internal/spec"
)

const firstControllerID = 9001

// ControllerIDs returns the ids of so many controllers that are not brokers.
func ControllerIDs(brokers []topology.Broker, count int) []int32 {
	var ids []int32
	for id := int32(firstControllerID); len(ids) < count; id++ {
		if !hasBroker(brokers, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func hasBroker(brokers []topology.Broker, id int32) bool {
	return slices.ContainsFunc(brokers, func(b topology.Broker) bool { return b.ID == id })
}

// InWords returns a scenario with each name replaced by the word for the most that it can be in this shape,
// so that a target can say whether it plays such steps. The error is for a name that the shape lacks.
func (s Shape) InWords(sc scenario.Scenario) (scenario.Scenario, error) {
	words := map[scenario.Selector]scenario.Selector{}
	for _, name := range sc.Names() {
		word, err := s.wordFor(name)
		if err != nil {
			return sc, err
		}
		words[name] = word
	}
	inWords := sc.Replacing(words)
	return inWords, inWords.CheckMilestones()
}

func (s Shape) wordFor(name scenario.Selector) (scenario.Selector, error) {
	quorum := s.Config.Quorum
	if number, ok := name.Member(); ok {
		if number < 1 || int(number) > quorum {
			return "", fmt.Errorf("there is no %s; the store's members are store-1 to store-%d", name, quorum)
		}
		return scenario.StoreLeader, nil
	}
	if zone, ok := name.Zone(); ok {
		return scenario.ControllerZone, s.checkZone(zone)
	}

	id, _ := name.Node()
	controllers := ControllerIDs(s.Brokers, quorum)
	switch {
	case slices.Contains(controllers, id):
		return scenario.Controller, nil
	case !hasBroker(s.Brokers, id):
		return "", fmt.Errorf("there is no node %d; the brokers' ids are from %d to %d, and the controllers' are %v",
			id, s.Brokers[0].ID, s.Brokers[len(s.Brokers)-1].ID, controllers)
	case s.Processes < len(s.Brokers):
		return "", ErrSharedProcesses
	}
	return scenario.Victim, nil
}

func (s Shape) checkZone(zone string) error {
	if !slices.ContainsFunc(s.Brokers, func(b topology.Broker) bool { return b.Rack != "" }) {
		return fmt.Errorf("there is no zone %q without racks or an emulated network; give --network zones", zone)
	}
	zones := topology.Zones(s.Brokers)
	if !slices.ContainsFunc(zones, func(known string) bool { return strings.EqualFold(known, zone) }) {
		return fmt.Errorf("there is no zone %q; the zones are %s", zone, strings.Join(zones, ", "))
	}
	return nil
}

// withNames returns a scenario as this cluster plays it.
// Where the controllers are the store, its members' names mean them, so that one file runs on every backend.
func (c *TestCluster) withNames(sc scenario.Scenario) scenario.Scenario {
	names := map[scenario.Selector]scenario.Selector{}
	controllers := c.Fleet.Names(spec.RoleController)
	for _, name := range sc.Names() {
		number, isMember := name.Member()
		if isMember && len(c.Fleet.Names(spec.RoleStore)) == 0 && int(number) <= len(controllers) {
			names[name] = scenario.Selector(controllers[number-1])
		}
	}
	return sc.Replacing(names).For(Name(c.Shape.Victim), c.Fleet.Names(spec.RoleBroker))
}
