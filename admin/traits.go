package admin

import (
	"context"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// traits are what a broker's release and settings make of topics and groups.
type traits struct {
	version5 bool
	// recreatesGroups means that a group which is deleted without its offsets is back at once, with the defaults.
	recreatesGroups bool
}

// traitsOf returns those of a broker of the latest release where it cannot ask.
func (s *Service) traitsOf(ctx context.Context, state *fsm.State, broker string) traits {
	ctx, cancel := context.WithTimeout(ctx, delayTimeout)
	defer cancel()
	if store, err := s.brokers.Open(ctx, state, broker); err == nil {
		if version5, recreates, err := store.Traits(ctx); err == nil {
			return traits{version5: version5, recreatesGroups: recreates}
		}
	}
	return traits{version5: true, recreatesGroups: s.attached()}
}

// ignoredBy4 warns of the settings that a broker would drop.
func (s *Service) ignoredBy4(ctx context.Context, state *fsm.State, change fsm.Change) (warnings []string) {
	var newer, ordered []string
	for _, t := range change.Topics {
		if t.After != nil && len(t.After.Attributes) > 0 {
			newer = append(newer, t.Scope)
		}
		if t.After != nil && t.After.Order && (t.Before == nil || !t.Before.Order) {
			ordered = append(ordered, t.Scope)
		}
	}
	for _, g := range change.Groups {
		if g.After != nil && !fsm.SameConfig(g.After, new(g.After.As4())) {
			newer = append(newer, g.Scope)
		}
	}
	warn := func(brokers []string, what string) {
		if brokers = slices.DeleteFunc(sorted.Set(brokers), func(name string) bool { return s.traitsOf(ctx, state, name).version5 }); len(brokers) > 0 {
			warnings = append(warnings, "a broker that runs 4.x "+what+": "+words.Abridge(brokers))
		}
	}
	warn(newer, "drops the attributes and the settings that came with 5.0")
	warn(ordered, "marks a topic as ordered only once `mqadmin updateOrderConf` has given it an order config")
	return warnings
}
