package emulated

import (
	"maps"
	"slices"
)

// The supervisor's calls that inject faults and heal them.

func (s *supervisor) Cut(cuts []Cut, _ *none) error {
	type link struct{ from, to slot }
	var cutLinks []link
	for _, cut := range cuts {
		from, err := s.slotOf(cut.From)
		if err != nil {
			return err
		}
		to, err := s.slotOf(cut.To)
		if err != nil {
			return err
		}
		cutLinks = append(cutLinks, link{from, to})
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.packets.withLinks(func(l *links) {
		for _, link := range cutLinks {
			l.cut[link.from][link.to] = true
		}
	})
	for _, cut := range cuts {
		if !slices.Contains(s.faults.Cuts, cut) {
			s.faults.Cuts = append(s.faults.Cuts, cut)
		}
	}
	return nil
}

// slotOf resolves one end of a cut.
func (s *supervisor) slotOf(name string) (slot, error) {
	if name == "" {
		return everyone, nil
	}
	var found slot
	err := s.withHost(name, func(m *machine) error {
		found = m.entry.Slot
		return nil
	})
	return found, err
}

func (s *supervisor) Lose(r request, _ *none) error {
	if err := validateLoss(r.Share); err != nil {
		return err
	}
	return s.withHost(r.Host, func(m *machine) error {
		s.packets.withLinks(func(l *links) { l.ports[m.entry.Slot].loss = r.Share })
		if s.faults.Losses == nil {
			s.faults.Losses = map[string]float64{}
		}
		if r.Share == 0 {
			delete(s.faults.Losses, r.Host)
		} else {
			s.faults.Losses[r.Host] = r.Share
		}
		return nil
	})
}

func (s *supervisor) SetLoss(r request, _ *none) error {
	if err := validateLoss(r.Share); err != nil {
		return err
	}
	s.packets.withLinks(func(l *links) { l.settings.Loss = r.Share })
	return nil
}

func (s *supervisor) Slow(r request, _ *none) error {
	return s.withHost(r.Host, func(m *machine) error {
		slowness := s.faults.Slowed[r.Host].With(r.Slowness)
		s.packets.withLinks(func(l *links) { l.ports[m.entry.Slot].delay = slowness.Delay })
		m.disk.slowness.Store(int64(slowness.Fsync))
		if s.faults.Slowed == nil {
			s.faults.Slowed = map[string]Slowness{}
		}
		s.faults.Slowed[r.Host] = slowness
		return nil
	})
}

func (s *supervisor) Stall(r request, _ *none) error {
	return s.withHost(r.Host, func(m *machine) error {
		m.disk.stall()
		if !slices.Contains(s.faults.Stalled, r.Host) {
			s.faults.Stalled = append(s.faults.Stalled, r.Host)
		}
		return nil
	})
}

func (s *supervisor) Heal(none, *none) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.packets.withLinks((*links).heal)
	for name := range s.faults.Slowed {
		s.hosts[name].disk.slowness.Store(0)
	}
	for _, name := range s.faults.Stalled {
		s.hosts[name].disk.resume()
	}
	s.faults = Faults{}
	return nil
}

func (s *supervisor) Faults(_ none, faults *Faults) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The reply is encoded after the lock is released, so it must be a copy.
	*faults = Faults{
		Cuts:    slices.Clone(s.faults.Cuts),
		Losses:  maps.Clone(s.faults.Losses),
		Slowed:  maps.Clone(s.faults.Slowed),
		Stalled: slices.Clone(s.faults.Stalled),
	}
	return nil
}
