package attach

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

const brokerName, masterAddress = "broker-a", "127.0.0.1:10911"

var billing = fsm.QueueKey{RowKey: fsm.RowKey{Group: "billing", Broker: brokerName, Topic: "orders"}}

// scene is a state that has adopted billing at 50, on the only queue of a broker.
type scene struct {
	*fsm.Machine
	t          *testing.T
	index      uint64
	boot       int64
	now, since time.Time
}

func newScene(t *testing.T) *scene {
	t.Helper()
	start := time.UnixMilli(1700000000000)
	s := &scene{Machine: fsm.New(), t: t, now: start, since: start}
	s.restartBroker()
	s.see(50)
	return s
}

func (s *scene) must(command fsm.Command) {
	s.index++
	entry := fsm.Entry{Stamp: fsm.Stamp{Node: "n1", Boot: 1, Sequence: s.index}, UnixMillis: s.now.UnixMilli(), Commands: []fsm.Command{command}}
	outcome, err := s.Apply(s.index, entry.Encode())
	require.NoError(s.t, err)
	require.NoError(s.t, outcome.Results[0].Err())
}

func (s *scene) restartBroker() {
	s.boot++
	known, _ := s.View().Broker(brokerName)
	s.must(fsm.RegisterMaster{Broker: brokerName, Revision: known.Revision, Master: fsm.Master{Address: masterAddress, BootMillis: s.boot}, ClusterID: "c1"})
}

func (s *scene) poll(offset int64) *poll {
	s.now = s.now.Add(time.Second)
	return &poll{
		listing: rocketmq.Listing{Name: rocketmq.Name{Broker: brokerName}}, master: fsm.Master{Address: masterAddress, BootMillis: s.boot},
		at: s.now, since: s.since,
		Tables: rocketmq.Tables{
			Topics:  map[string]fsm.TopicConfig{"orders": fsm.NewTopicConfig("orders", 1)},
			Offsets: map[fsm.RowKey]fsm.Row{billing.RowKey: {RowKey: billing.RowKey, Offsets: []int64{offset}}},
		},
	}
}

// outcome is what a poll leads to.
type outcome struct {
	stored           int64
	flagged, written bool
}

// see has the leader find billing at an offset on the broker.
func (s *scene) see(offset int64) outcome {
	verdict := compare(s.View(), s.poll(offset), memory{})
	s.must(verdict.Observe)
	_, flagged := s.View().Loss(billing.Record())
	return outcome{s.View().Offset(billing), flagged, len(verdict.writeBack) > 0}
}

// move takes billing from 50 to an offset, and its delivery to a stage.
func (s *scene) move(to int64, stage fsm.Stage) fsm.Delivery {
	s.must(fsm.ResetOffsets{Offsets: []fsm.QueueOffset{{QueueKey: billing, Offset: to}}})
	d, _ := s.View().Delivery(billing.Subject())
	d.Stage, d.StageMillis, d.Queues = stage, s.now.UnixMilli(), []fsm.DeliveredQueue{{From: 50, Sent: to}}
	s.must(fsm.AdvanceDeliveries{Steps: []fsm.DeliveryStep{{From: fsm.Waiting, To: d}}})
	return d
}

func TestALowerOffsetIsAdoptedOnlyFromABrokerThatKeptRunning(t *testing.T) {
	s := newScene(t)
	require.Equal(t, outcome{stored: 40}, s.see(40))
	s.restartBroker()
	require.Equal(t, outcome{stored: 40, flagged: true}, s.see(30))
	require.Equal(t, outcome{stored: 40, flagged: true}, s.see(39))
	require.Equal(t, outcome{stored: 40}, s.see(40))
}

func TestAMoveThatACrashUndidIsWrittenAgainOnlyIfNobodyCanHaveUsedIt(t *testing.T) {
	newLeader := func(s *scene) { s.since = s.now.Add(time.Millisecond) }
	longGap := func(s *scene) { s.now = s.now.Add(settleTime) }
	for name, c := range map[string]struct {
		to, seen  int64
		meanwhile func(*scene)
		want      outcome
	}{
		"a rewind, watched throughout":     {10, 50, func(*scene) {}, outcome{10, true, true}},
		"a rewind, under a new leader":     {10, 50, newLeader, outcome{10, true, false}},
		"a rewind, after a long gap":       {10, 50, longGap, outcome{10, true, false}},
		"a rewind, and commits before it":  {10, 30, func(*scene) {}, outcome{10, true, true}},
		"a rewind, perhaps half replayed":  {10, 30, newLeader, outcome{10, true, false}},
		"a rewind, or an earlier one lost": {10, 51, newLeader, outcome{10, true, false}},
		"a skip, under a new leader":       {90, 50, newLeader, outcome{90, true, true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.move(c.to, fsm.Delivered)
			c.meanwhile(s)
			s.restartBroker()
			require.Equal(t, c.want, s.see(c.seen))
			require.Equal(t, c.want, s.see(c.seen), "at the next poll too")
		})
	}
}

func TestAnUnansweredWriteIsRepeatedOnlyIfItCannotRewind(t *testing.T) {
	for name, c := range map[string]struct {
		to, seen int64
		want     fsm.Stage
	}{
		"a rewind that shows":                {10, 10, fsm.Delivered},
		"a rewind that is being replayed":    {10, 49, fsm.Delivered},
		"a rewind that may be long replayed": {10, 50, fsm.Unconfirmed},
		"a master that is further back":      {10, 5, fsm.Unconfirmed},
		"a skip":                             {90, 50, fsm.Waiting},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			d := s.move(c.to, fsm.Sent)
			e := (&deliveryPlanner{state: s.View(), poll: s.poll(c.seen)}).doubtfulRow(d)
			require.Equal(t, c.want, e.to.Stage)
			require.Equal(t, c.want == fsm.Waiting, e.to.Queues[0].RaiseOnly)
		})
	}
}
