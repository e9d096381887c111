package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

// shop is billing on two queues of orders, shown to a watch at each poll.
type shop struct {
	t       *testing.T
	machine *fsm.Machine
	watch   Watch
	now     time.Time
}

func (s *shop) apply(command fsm.Command) {
	index := s.machine.Index() + 1
	outcome, err := s.machine.Apply(index, fsm.Entry{Stamp: fsm.Stamp{Node: "n1", Sequence: index}, Commands: []fsm.Command{command}}.Encode())
	require.NoError(s.t, err)
	require.NoError(s.t, outcome.Results[0].Err())
}

func newShop(t *testing.T) *shop {
	t.Helper()
	s := &shop{t: t, machine: fsm.New(), now: time.Unix(1700000000, 0)}
	s.apply(fsm.RegisterMaster{Broker: "b", Master: fsm.Master{Address: "m:1"}})
	s.apply(fsm.PutTopics{Broker: "b", Topics: []fsm.TopicConfig{fsm.NewTopicConfig("orders", 2)}})
	return s
}

func key(queue int32) fsm.QueueKey { return fsm.NewQueueKey("b", "billing", "orders", queue) }

// poll lets time pass, after which both queues have that end, and the group those offsets.
func (s *shop) poll(after time.Duration, end, first, second int64, online ...string) {
	b, _ := s.machine.View().Broker("b")
	s.apply(fsm.Observe{Broker: "b", Revision: b.Revision, Ends: []fsm.QueueEnds{{Address: "m:1", Topic: "orders", Ends: []int64{end, end}}}})
	s.apply(fsm.Commits{{QueueKey: key(0), Offset: first}, {QueueKey: key(1), Offset: second}})
	s.now = s.now.Add(after)
	s.watch.Note(s.machine.View(), online, s.now)
}

func (s *shop) queues() []Queue {
	return Queues(s.machine.View(), "billing", nil, map[string]Broker{"b": {Current: true}})
}

func (s *shop) stalled() []time.Duration {
	return []time.Duration{s.watch.Past().Stalled(s.queues()[0], s.now), s.watch.Past().Stalled(s.queues()[1], s.now)}
}

func TestAQueueIsStalledOnlyWhileItHasMessagesAndMembersAndStands(t *testing.T) {
	s := newShop(t)
	s.poll(0, 10, 10, 10, "billing")
	s.poll(time.Hour, 20, 10, 15, "billing")
	require.Equal(t, []time.Duration{0, 0}, s.stalled(), "there was nothing to consume")
	s.poll(time.Minute, 30, 10, 25, "billing")
	require.Equal(t, []time.Duration{time.Minute, 0}, s.stalled(), "the other queue flows")
	s.poll(time.Minute, 30, 10, 25)
	s.poll(time.Hour, 30, 10, 25, "billing")
	s.poll(time.Second, 30, 10, 25, "billing")
	require.Equal(t, []time.Duration{time.Second, time.Second}, s.stalled(), "its consumer has only just come back")
}

func TestThePaceIsUnknownUntilMeasuredAndLeavesOutAReset(t *testing.T) {
	s := newShop(t)
	pace := func() any {
		if pace, known := s.watch.Past().Paces(s.machine.View(), s.now)(s.queues()); known {
			return pace
		}
		return nil
	}
	s.poll(0, 1000, 0, 0)
	require.Nil(t, pace())
	s.poll(20*time.Second, 1100, 300, 300)
	require.Equal(t, Pace{Arrival: 10, Consumption: 30}, pace())
	require.Equal(t, new(80.0), pace().(Pace).CatchUp(Sum(s.queues())))

	s.apply(fsm.ResetOffsets{Offsets: []fsm.QueueOffset{{QueueKey: key(0), Offset: 1000}}})
	s.poll(10*time.Second, 1100, 1000, 300)
	require.Nil(t, pace())
	s.poll(10*time.Second, 1150, 1000, 350)
	require.Equal(t, Pace{Arrival: 10, Consumption: 5}, pace())
	require.Nil(t, pace().(Pace).CatchUp(Total{Messages: 1}))
}

func TestThePaceOfANewGroupIsMeasuredFromItsFirstOffsets(t *testing.T) {
	s := newShop(t)
	s.apply(fsm.Observe{Broker: "b", Revision: 1})
	s.watch.Note(s.machine.View(), nil, s.now)
	s.poll(20*time.Second, 100, 100, 100)
	s.poll(20*time.Second, 200, 200, 200)
	pace, _ := s.watch.Past().Paces(s.machine.View(), s.now)(s.queues())
	require.Equal(t, Pace{Arrival: 10, Consumption: 10}, pace)
}

func TestAGroupThatKeepsUpHasNothingToCatchUp(t *testing.T) {
	even := Pace{Arrival: 10, Consumption: 10}
	lag := func(messages int64, age time.Duration) Total {
		return Total{Messages: messages, Age: &age, Timed: Coverage{known: 1}}
	}
	require.Equal(t, new(0.0), even.CatchUp(lag(80, 8*time.Second)))
	require.Nil(t, even.CatchUp(lag(80, time.Minute)), "one queue is stuck")
	require.Nil(t, even.CatchUp(lag(5000, time.Second)), "a burst")
}
