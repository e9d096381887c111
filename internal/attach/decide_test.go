package attach

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

func TestWhoseOffsetWins(t *testing.T) {
	const none = fsm.NoOffset
	type fact func(*OffsetFacts)
	var (
		ours    fact = func(f *OffsetFacts) { f.Ours = true }
		stale   fact = func(f *OffsetFacts) { f.Stale = true }
		newRun  fact = func(f *OffsetFacts) { f.NewRun = true }
		held    fact = func(f *OffsetFacts) { f.held = true }
		pending fact = func(f *OffsetFacts) { f.pending = true }
		fenced  fact = func(f *OffsetFacts) { f.fenced = true }
		moving  fact = func(f *OffsetFacts) { f.moving = true }
	)
	proved := func(offset int64) fact { return func(f *OffsetFacts) { f.Proved = offset } }
	trusted := func(offset int64) fact { return func(f *OffsetFacts) { f.trusted = offset } }
	creating := func(f *OffsetFacts) { f.creating = true }
	vouched := func(offset int64) fact { return func(f *OffsetFacts) { f.Vouched = offset } }
	pops := func(f *OffsetFacts) { f.pops = true }
	unsettled := func(f *OffsetFacts) { f.unsettled = true }
	flaggedAt := func(offset int64) fact { return func(f *OffsetFacts) { f.flagged, f.flaggedAt = true, offset } }
	for name, c := range map[string]struct {
		stored, seen int64
		facts        []fact
		want         Decision
	}{
		"they agree":                           {50, 50, []fact{ours, newRun}, Decision{50, BrokerOwn}},
		"only the broker has one":              {none, 50, nil, Decision{50, BrokerOwn}},
		"the broker is further":                {50, 60, []fact{ours}, Decision{60, BrokerOwn}},
		"further, while members are moved":     {10, 60, []fact{ours, fenced}, Decision{10, Lagging}},
		"a relayed commit is on its way":       {60, 50, []fact{ours}, Decision{60, Lagging}},
		"a direct group went back":             {60, 50, nil, Decision{50, Lagging}},
		"direct members are being moved":       {10, 50, []fact{moving}, Decision{50, BrokerMoving}},
		"a change is pending":                  {10, 100, []fact{pending}, Decision{10, Pending}},
		"the broker is on hold":                {60, 50, []fact{ours, held, newRun}, Decision{50, BrokerOwn}},
		"a crash lost a commit":                {60, 50, []fact{newRun}, Decision{60, Lost}},
		"a crash took a POP group back":        {60, 50, []fact{pops, newRun}, Decision{50, BrokerOwn}},
		"a crash lost the row":                 {60, none, []fact{newRun}, Decision{60, Lost}},
		"a crash lost a rewind":                {10, 100, []fact{newRun, unsettled}, Decision{10, Lost}},
		"the rewind was replayed since":        {10, 100, []fact{ours, newRun, unsettled, vouched(100)}, Decision{100, BrokerOwn}},
		"the loss has not been made good":      {100, 120, []fact{flaggedAt(120)}, Decision{100, Lost}},
		"a consumer has moved on since":        {100, 130, []fact{flaggedAt(120)}, Decision{130, BrokerOwn}},
		"it counts lost messages":              {80, 120, []fact{ours, newRun, proved(100)}, Decision{100, Lost}},
		"the same, for a group with none":      {none, 120, []fact{ours, newRun, proved(100)}, Decision{100, Lost}},
		"it is from before an earlier loss":    {80, 120, []fact{ours, newRun, trusted(60)}, Decision{80, Lost}},
		"the same, if the master kept running": {80, 120, []fact{ours, trusted(60)}, Decision{120, BrokerOwn}},
		"it is that of a deleted topic":        {none, 120, []fact{ours, creating, trusted(0)}, Decision{0, Lost}},
		"it was committed to the new master":   {80, 120, []fact{ours, newRun, proved(100), vouched(120)}, Decision{120, BrokerOwn}},
		"a direct group's is its own":          {80, 120, []fact{newRun, proved(100)}, Decision{120, BrokerOwn}},
		"a stale replica missed a rewind":      {100, 0, []fact{ours, stale}, Decision{0, BrokerOwn}},
		"a stale replica missed commits":       {100, 150, []fact{ours, stale}, Decision{150, BrokerOwn}},
		"stale, and a crash may have lost one": {10, 100, []fact{ours, stale, newRun}, Decision{10, Doubt}},
		"stale, and the rewind is undelivered": {10, 100, []fact{ours, stale, pending}, Decision{10, Doubt}},
		"stale, but it relayed that commit":    {10, 40, []fact{ours, stale, newRun, vouched(40)}, Decision{40, BrokerOwn}},
		"stale, and the broker has none":       {100, none, []fact{ours, stale, newRun}, Decision{100, Doubt}},
		"stale, and it counts lost messages":   {none, 120, []fact{ours, stale, newRun, proved(100)}, Decision{100, Lost}},
	} {
		facts := OffsetFacts{Stored: c.stored, Seen: c.seen, Proved: fsm.Unbounded, Vouched: none, trusted: c.seen}
		for _, add := range c.facts {
			add(&facts)
		}
		require.Equal(t, c.want, facts.Decide(), name)
	}
}
