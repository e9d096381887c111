package verdict_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/schedule"
	"github.com/gantrymq/gantry/test/attached/internal/verdict"
)

func TestEachFaultOfAHandoverIsFound(t *testing.T) {
	q, now := history.Queue{BrokerName: "b", Topic: schedule.Orders}, time.Now()
	m, at := client.Message{Queue: q, Offset: 4, Number: 1}, history.Position{Group: "p-green", Queue: q}
	lostTail := []history.MasterChange{{At: now.Add(-time.Second), Truncations: map[history.Queue]int64{q: 4}}}
	for name, c := range map[string]struct {
		edit func(*history.History, *history.Pair)
		want []verdict.Kind
	}{
		"none":             {func(*history.History, *history.Pair) {}, nil},
		"a skip":           {func(_ *history.History, p *history.Pair) { p.Events = nil }, []verdict.Kind{verdict.Skipped}},
		"a direct skip":    {func(h *history.History, p *history.Pair) { p.Events, h.MasterChanges = nil, lostTail }, nil},
		"a relayed skip":   {func(h *history.History, p *history.Pair) { p.Events, p.Relayed, h.MasterChanges = nil, true, lostTail }, []verdict.Kind{verdict.Skipped}},
		"a repeat":         {func(_ *history.History, p *history.Pair) { p.Events["p-green"] = p.Events["p-blue"] }, []verdict.Kind{verdict.Repeated}},
		"both run":         {func(_ *history.History, p *history.Pair) { p.Enabled = append(p.Enabled, "p-blue") }, []verdict.Kind{verdict.WrongRunner}},
		"neither runs":     {func(_ *history.History, p *history.Pair) { p.Enabled = nil }, []verdict.Kind{verdict.WrongRunner}},
		"a cloned POP":     {func(_ *history.History, p *history.Pair) { p.POP = true }, nil},
		"a POP written up": {func(h *history.History, p *history.Pair) { p.POP, h.Writes[0].Offset = true, 5 }, []verdict.Kind{verdict.POPRaised}},
	} {
		h := history.History{
			Faults: schedule.OfNodes, Final: []client.Message{m}, Sent: map[int64]time.Time{1: now},
			Changes: []history.Change{{Moves: []history.Move{{Position: at, New: 4}}}},
			Writes:  []history.Write{{Code: remoting.UpdateConsumerOffset, Raised: true, Position: at, Offset: 4}},
			Pairs:   []history.Pair{{Pair: schedule.Pair{Name: "p"}, Running: "p-green", Enabled: []string{"p-green"}, Events: map[string][]client.Event{"p-blue": {{Kind: client.Got, Message: m}}}}},
		}
		c.edit(&h, &h.Pairs[0])
		var got []verdict.Kind
		for _, v := range verdict.Handovers(h) {
			got = append(got, v.Kind)
		}
		require.Equal(t, c.want, got, name)
	}
}
