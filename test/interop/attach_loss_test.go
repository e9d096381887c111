//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
)

// configFiles are a broker's tables, by the file that it keeps each in.
type configFiles map[string][]byte

// flush returns what the broker would save now. When it really does depends on its timers.
func (b *realBroker) flush(t *testing.T) configFiles {
	t.Helper()
	return configFiles{
		"topics.json":            succeed(t, b.Addr, request(remoting.GetAllTopicConfig)).Body,
		"subscriptionGroup.json": succeed(t, b.Addr, request(remoting.GetAllGroupConfig)).Body,
		"consumerOffset.json":    succeed(t, b.Addr, request(remoting.GetAllConsumerOffset)).Body,
	}
}

// leave makes files the last that a stopped broker saved.
func (b *realBroker) leave(t *testing.T, files configFiles) {
	t.Helper()
	for name, content := range files {
		require.NoError(t, os.WriteFile(filepath.Join(b.Store(), "config", name), content, 0o600))
	}
}

// differences returns the drift that a query selects on masters or on slaves, a line each.
func (s *site) differences(t *testing.T, role, query string) (lines []string) {
	t.Helper()
	for _, d := range read[api.Drift](t, s, "/v1/drift?"+query).Differences {
		line := d.Broker + " " + d.Type + " " + d.Kind
		if d.Queue != nil {
			line += " " + string(d.Gantry) + " " + string(d.Replica)
		}
		if d.Loss {
			line += " loss"
		}
		if d.Role == role {
			lines = append(lines, line)
		}
	}
	return lines
}

func twice(line string) []string { return []string{line, line} }

func (s *site) crash(t *testing.T) {
	b := s.broker(brokerB)
	groups := []string{"repaired", "accepted", "caught-up"}
	s.seed(t, 5, groups...)
	s.awaitInSync(t)
	flushed := b.flush(t)
	s.seed(t, 15, groups...)
	s.createTopic(t, "fragile", 2)
	s.awaitQueues(t, "fragile", 2, 2)
	rewinds := s.spy.written("direct")
	b.kill(t)
	b.leave(t, flushed)

	await(t, "the broker is reported", func() bool { return s.listed(t, brokerB).Problem != "" })
	drift := read[api.Drift](t, s, "/v1/drift")
	require.False(t, drift.InSync)
	require.Len(t, drift.Unreachable, 1)
	require.Equal(t, []string{brokerB}, read[api.Group](t, s, "/v1/groups/repaired").UnreachableBrokers)

	// A change waits for the broker, whatever happens to Gantry meanwhile.
	change := s.change(t, "offset clone repaired patient")
	require.True(t, slices.ContainsFunc(change.Pending, func(d api.Delivery) bool { return d.Broker == brokerB }))
	s.awaitActual(t, "patient", position{15, 15, -1, -1})
	s.awaitPolls(t)
	s.gantry.Leader().Kill()
	s.awaitPolls(t)
	s.restartGantry(t)
	pending := s.pending(t, "patient")
	require.NotEmpty(t, pending)
	for _, d := range pending {
		require.Equal(t, []any{brokerB, change.ID, "waiting"}, []any{d.Broker, d.Change, d.State})
	}
	b.start(t)
	s.awaitActual(t, "patient", all(15))
	s.awaitDelivered(t, "patient")
	s.awaitPolls(t)
	require.Equal(t, rewinds, s.spy.written("direct"), "no restart repeats a rewind")

	// The loss is flagged, and neither adopted nor repaired unasked.
	for _, group := range groups {
		require.Equal(t, all(15), s.stored(t, group))
		require.Equal(t, twice("broker-b offsets behind 15 5 loss"), s.differences(t, "master", "group="+group))
		require.Empty(t, s.spy.written(group))
	}
	require.Equal(t, [2]int32{2, 2}, s.queues(t, "fragile"))
	require.Equal(t, []string{"broker-b topic missing loss"}, s.differences(t, "master", "topic=fragile"))
	require.Positive(t, s.listed(t, brokerB).Losses)
	require.Equal(t, 5, s.ctl(t, "drift").Code)

	b.commit(t, "caught-up", 9)
	s.awaitPolls(t)
	require.Equal(t, all(15), s.stored(t, "caught-up"), "a group that is replaying has not caught up")
	b.commit(t, "caught-up", 16)
	s.awaitStored(t, "caught-up", position{15, 15, 16, 16})
	require.Empty(t, s.differences(t, "master", "group=caught-up"))

	s.change(t, "drift accept --group accepted")
	s.awaitStored(t, "accepted", position{15, 15, 5, 5})

	plan := s.preview(t, "drift repair")
	require.Equal(t, position{-1, -1, 15, 15}, s.targets(plan))
	require.Len(t, plan.Configs, 1)
	require.Empty(t, s.spy.written("repaired"))
	s.change(t, "drift repair --plan "+plan.Plan)
	s.awaitActual(t, "repaired", all(15))
	s.awaitActualQueues(t, "fragile", 2, 2)
	s.awaitInSync(t)
	require.Zero(t, s.listed(t, brokerB).Losses)
	require.Equal(t, position{15, 15, 5, 5}, s.actual(t, "accepted"))
}

func (s *site) failover(t *testing.T) {
	master := s.broker(brokerA)
	s.seed(t, 5, "behind", "beyond")
	synced := master.flush(t)
	s.seed(t, 15, "behind")
	slave := s.addSlave(t, brokerA)
	front := s.spy.cover(slave.Addr)
	await(t, "the slave is listed", func() bool { return slices.Equal(s.listed(t, brokerA).Slaves, []string{front}) })

	// 5.x takes a commit only for a topic and group that it has; 4.x refuses these two.
	callOnce(t, slave.Addr, topicRequest(ledger, 2))
	callOnce(t, slave.Addr, groupRequest("behind"))
	await(t, "the slave's drift shows", func() bool {
		succeed(t, slave.Addr, commitRequest("behind", ledger, 0, 5)) // Its next sync undoes this.
		return slices.Contains(s.differences(t, "slave", "group=behind"), "broker-a offsets behind 15 5")
	})
	s.awaitInSync(t)
	for queue := range 2 {
		await(t, "the slave has the messages", func() bool { return slave.target().end(t, ledger, queue) == ledgerEnd })
	}

	// The slave misses the last messages, which one group has already consumed.
	slave.kill(t)
	slave.leave(t, synced)
	master.target().send(t, ledger, 5, 5)
	master.commit(t, "beyond", ledgerEnd+5)
	s.awaitStored(t, "beyond", position{ledgerEnd + 5, ledgerEnd + 5, 5, 5})
	master.kill(t)
	slave.promote(t)
	await(t, "Gantry follows the new master", func() bool { return s.listed(t, brokerA).Master == front })
	s.awaitPolls(t)

	require.Equal(t, all(15), s.stored(t, "behind"))
	require.Equal(t, twice("broker-a offsets behind 15 5 loss"), s.differences(t, "master", "group=behind"))
	require.Equal(t, position{ledgerEnd, ledgerEnd, 5, 5}, s.stored(t, "beyond"))
	require.Len(t, s.history(t, "kind=clamp&group=beyond"), 1)

	// New messages reuse the lost offsets, and a repair must not skip them.
	slave.target().send(t, ledger, 10, 10)
	s.awaitPolls(t)
	s.change(t, "drift repair")
	s.awaitActual(t, "behind", all(15))
	s.awaitActual(t, "beyond", position{ledgerEnd, ledgerEnd, 5, 5})
	s.awaitInSync(t)
}
