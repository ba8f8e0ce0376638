package kv

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/kctl/kctl/backend"
	"github.com/kctl/kctl/backend/internal/modes"
	"github.com/kctl/kctl/internal/host"
)

const (
	userKey      = "user"
	passwordKey  = "password"
	defaultPlace = "kctl"
)

// Driver returns the backend of a store. It is also a [backend.Server].
func Driver(spec Spec) backend.Driver {
	spec.Title = cmp.Or(spec.Title, spec.Name)
	return driver{spec: &spec}
}

type driver struct {
	spec *Spec
}

func (d driver) Describe() backend.Description {
	about := backend.Description{
		Name:      d.spec.Name,
		Title:     d.spec.Title,
		Liveness:  backend.RenewedLiveness,
		OnRequest: d.spec.OnRequest,
		Modes:     modes.Modes(modes.LogMode),
		Options:   slices.Concat(d.spec.Options, d.externalOptions(), modes.Options()),
	}
	if local := d.spec.Local; local != nil {
		about.PortsPerMember = local.Ports
		about.AnyHost = true
		about.MemberTLS = true
		about.NoElection = local.NoElection
		about.Launcher = local.Launcher
	}
	return about
}

func (d driver) externalOptions() []backend.Option {
	external := d.spec.External
	if external == nil {
		return nil
	}
	place := external.Place
	place.Default = defaultPlace
	return slices.Concat([]backend.Option{external.Address, place}, external.ownOptions())
}

// ownOptions make sense only for the user's own servers.
func (e *External) ownOptions() []backend.Option {
	login := []backend.Option{
		{Key: userKey, Kind: backend.String, Help: "the user that logs in to your servers"},
		{Key: passwordKey, Kind: backend.Secret, Help: "that user's password"},
	}
	return slices.Concat(e.Options, login, modes.TLSOptions())
}

func (d driver) Configure(c backend.Config) (backend.Store, error) {
	settings, err := d.configureMode(c)
	if err != nil {
		return nil, err
	}
	target := Target{
		Place:          defaultPlace,
		Dir:            c.Dir,
		Dial:           c.Dial,
		Options:        c.Options,
		FailureTimeout: c.FailureTimeout,
		StoredBytes:    storedBytes(c.Keys, settings),
	}
	if settings.Mode != modes.LogMode {
		target.SmallKeys = int64(c.Keys)
	}
	if target.Dial == nil {
		target.Dial = host.Dial
	}

	if external := d.spec.External; external != nil && c.Options[external.Address.Key] != "" {
		err = d.aimAtExternal(&target, c)
	} else {
		err = d.aimAtLocal(&target, c)
	}
	if err != nil {
		return nil, err
	}
	return newStore(d.spec, c, settings, target), nil
}

func (d driver) configureMode(c backend.Config) (modes.Settings, error) {
	const framingBytes = 32
	limits := modes.Limits{
		Ops:      cmp.Or(d.spec.Limits.Changes, 100),
		Bytes:    cmp.Or(d.spec.Limits.Bytes, MaxValueBytes),
		OpBytes:  framingBytes,
		InFlight: cmp.Or(d.spec.Limits.InFlight, 4),
		Reads:    8,
	}
	settings, err := modes.Configure(c, limits)
	switch {
	case err != nil:
		return settings, err
	case settings.Limits.InFlight > MaxInFlight:
		return settings, tooMany(modes.InFlightKey, settings.Limits.InFlight, MaxInFlight)
	case settings.Limits.Ops > limits.Ops:
		return settings, tooMany(modes.BatchSizeKey, settings.Limits.Ops, limits.Ops)
	}
	return settings, nil
}

func tooMany(key string, asked, most int) error {
	return &backend.OptionError{Key: key, Problem: fmt.Sprintf("%d is too many; the most is %d", asked, most)}
}

func storedBytes(keys int, settings modes.Settings) int64 {
	const keyAndValueBytes = 100
	if settings.Mode == modes.LogMode {
		return settings.LogBytes(keys)
	}
	return int64(keys) * keyAndValueBytes
}

// aimAtLocal points a target at the members that kctl runs, or at the directory.
func (d driver) aimAtLocal(t *Target, c backend.Config) error {
	if external := d.spec.External; external != nil {
		if d.spec.Local == nil {
			return &backend.OptionError{Key: external.Address.Key, Problem: "must name your servers"}
		}
		for _, option := range external.ownOptions() {
			if value := c.Options[option.Key]; value != "" && value != option.Default {
				problem := fmt.Sprintf("is for your own %s; set %s too", d.spec.Title, external.Address.Key)
				return &backend.OptionError{Key: option.Key, Problem: problem}
			}
		}
	}

	for _, member := range c.Members {
		t.Addrs = append(t.Addrs, member.Addr(0))
	}
	if c.MemberTLS != (backend.TLSFiles{}) {
		t.TLS = c.TLS
	}
	return nil
}

// aimAtExternal points a target at the user's own servers.
func (d driver) aimAtExternal(t *Target, c backend.Config) error {
	external := d.spec.External
	t.External = true
	t.Addrs = external.addrs(c.Options)
	t.User = c.Options[userKey]
	t.Password = c.Options[passwordKey]

	var err error
	t.Place, err = external.place(c)
	if err != nil {
		return err
	}
	t.TLS, err = modes.ClientTLS(c.Options)
	if err != nil || external.Check == nil {
		return err
	}
	return external.Check(*t)
}

func (e *External) addrs(options backend.Options) []string {
	addrs := []string{options[e.Address.Key]}
	if e.Address.Kind == backend.List {
		addrs = options.List(e.Address.Key)
	}
	for i := range addrs {
		addrs[i] = strings.TrimSpace(addrs[i])
	}
	return addrs
}

var placeForm = regexp.MustCompile(`^[A-Za-z0-9_-]{1,32}$`)

// place gives each short-lived cluster a place of its own, beside the one that the user has named.
func (e *External) place(c backend.Config) (string, error) {
	place := cmp.Or(c.Options[e.Place.Key], defaultPlace)
	if !placeForm.MatchString(place) {
		problem := fmt.Sprintf("%q is not 1 to 32 letters, digits, '-' and '_'", place)
		return "", &backend.OptionError{Key: e.Place.Key, Problem: problem}
	}
	if !c.Scratch {
		return place, nil
	}
	digest := sha256.Sum256([]byte(c.ClusterID))
	return fmt.Sprintf("%s_%x", place, digest[:7]), nil
}
