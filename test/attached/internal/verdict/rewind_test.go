package verdict_test

import (
	"testing"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/verdict"
)

func TestRewindsRejectsNeedlessRepeats(t *testing.T) {
	judge(t, verdict.Rewinds, []example{
		{"no loss and no rewind", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(100)
			s.read(relayed, 100, 100)
		}, ""},
		{"no loss and a rewind", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(100)
			s.read(relayed, 99, 100)
		}, verdict.Rewound},
		{"a direct group is not judged", func(s *story) {
			s.read(direct, 0, 100)
			s.failover(100)
			s.read(direct, 0, 100)
		}, ""},
		{"back to the truncation point", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(80)
			s.read(relayed, 80, 80)
		}, ""},
		{"back beyond it", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(80)
			s.read(relayed, 79, 80)
		}, verdict.Rewound},
		{"back to it after a later failover", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(80)
			s.send(20)
			s.read(relayed, 80, 100)
			s.check(api.Drift{}, history.Masters{})
			s.failover(100)
			s.read(relayed, 80, 100)
		}, verdict.Rewound},
		{"a broadcasting consumer goes to the start", func(s *story) {
			s.read(broadcast, 0, 100)
			s.failover(80)
			s.read(broadcast, 0, 80)
		}, verdict.Rewound},
		{"or to a change of master that a node missed", func(s *story) {
			s.read(broadcast, 0, 100)
			s.withoutQuorum(func() { s.failover(100) })
			s.send(20)
			s.read(broadcast, 100, 120)
			s.read(broadcast, 100, 120)
		}, ""},
		{"or to what no poll had seen before that change", func(s *story) {
			s.read(broadcast, 0, 100)
			s.withoutQuorum(func() { s.failover(100) })
			s.read(broadcast, 99, 100)
		}, ""},
		{"or to what a poll had seen", func(s *story) {
			s.read(broadcast, 0, 100)
			s.check(api.Drift{}, history.Masters{}).Settled = true
			s.withoutQuorum(func() { s.failover(100) })
			s.read(broadcast, 99, 100)
		}, verdict.Rewound},
		{"an operator rewinds", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10)
			s.read(relayed, 10, 100)
		}, ""},
		{"further than asked", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10)
			s.read(relayed, 9, 100)
		}, verdict.Rewound},
		{"twice for one reset", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10)
			s.read(relayed, 10, 100)
			s.read(relayed, 10, 100)
		}, verdict.Rewound},
		{"a clock that was set back before the loss", func(s *story) {
			s.read(relayed, 0, 100)
			s.setClockBack()
			s.failover(80)
			s.read(relayed, 70, 80)
		}, ""},
		{"and one that was after it", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(80)
			s.setClockBack()
			s.read(relayed, 70, 80)
		}, verdict.Rewound},
		{"a deleted topic whose messages came back", func(s *story) {
			s.read(relayed, 0, 100)
			s.deleteTopic()
			s.createTopic()
			s.read(relayed, 0, 100)
		}, ""},
		{"a clock that was set back before a poll and the message", func(s *story) {
			s.setClockBack()
			s.check(api.Drift{}, history.Masters{})
			s.send(20)
			s.read(relayed, 0, 120)
			s.failover(115)
			s.read(relayed, 110, 115)
		}, verdict.Rewound},
		{"two failovers between polls", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(80)
			s.failover(80)
			s.read(relayed, 0, 80)
		}, ""},
		{"two that lose nothing", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(100)
			s.failover(100)
			s.read(relayed, 0, 100)
		}, verdict.Rewound},
		{"the same, while a node is away", func(s *story) {
			s.read(relayed, 0, 100)
			s.withoutQuorum(func() {
				s.failover(100)
				s.failover(100)
			})
			s.read(relayed, 0, 100)
		}, ""},
		{"two with a poll between", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(80)
			s.check(api.Drift{}, history.Masters{})
			s.failover(80)
			s.read(relayed, 0, 80)
		}, verdict.Rewound},
		{"a commit that only the broker had", func(s *story) {
			s.read(relayed, 0, 50)
			s.withoutQuorum(func() { s.read(relayed, 50, 100) })
			s.failover(100)
			s.read(relayed, 50, 100)
		}, ""},
		{"and the replicated one before it", func(s *story) {
			s.read(relayed, 0, 50)
			s.withoutQuorum(func() { s.read(relayed, 50, 100) })
			s.failover(100)
			s.read(relayed, 49, 100)
		}, verdict.Rewound},
		{"a query that only the broker could answer", func(s *story) {
			s.read(relayed, 0, 100)
			s.failover(100)
			s.withoutQuorum(func() { s.read(relayed, 0, 100) })
		}, ""},
		{"no quorum and a sound broker", func(s *story) {
			s.read(relayed, 0, 100)
			s.withoutQuorum(func() { s.read(relayed, 0, 100) })
		}, verdict.Rewound},
	})
}
