package attach

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
)

func TestADeleteIsSentAgainOnlyIfItCertainlyDidNothing(t *testing.T) {
	for name, c := range map[string]struct {
		failure error
		want    fsm.Stage
	}{
		"never sent":      {remoting.ErrNotSent, fsm.Waiting},
		"not permitted":   {&rocketmq.RefusalError{Code: remoting.NoPermission}, fsm.Waiting},
		"any other error": {&rocketmq.RefusalError{Code: remoting.SystemError}, fsm.Sent},
		"no reply":        {remoting.ErrTimeout, fsm.Sent},
	} {
		t.Run(name, func(t *testing.T) {
			e := configAttempt(fsm.Delivery{Delete: true, Stage: fsm.Waiting}, false, true, func(context.Context) error { return c.failure })
			after := e.run(t.Context())
			require.Equal(t, c.want, after.Stage)
			require.Equal(t, c.want == fsm.Waiting, configAttempt(after, false, true, e.write).write != nil)
		})
	}
}

func TestARewindThatArrivedInPartIsFinished(t *testing.T) {
	s := newScene(t)
	d := s.move(10, fsm.Sent)
	d.Queues = append(d.Queues, fsm.DeliveredQueue{ID: 1, From: 50, Sent: 10})
	l := s.poll(10)
	l.Offsets[billing.RowKey] = fsm.Row{RowKey: billing.RowKey, Offsets: []int64{10, 50}}
	rest := (&deliveryPlanner{state: s.View(), poll: l}).doubtfulRow(d).to
	require.Equal(t, fsm.Waiting, rest.Stage)
	require.Equal(t, []fsm.DeliveredQueue{{From: 50, Sent: 10, RaiseOnly: true}, d.Queues[1]}, rest.Queues)
}

func TestARewindThatWentToAMasterWhichWasBehindIsNotTakenForDoneOnTheNext(t *testing.T) {
	for _, from := range []int64{fsm.NoOffset, 10} {
		s := newScene(t)
		d := s.move(10, fsm.Sent)
		d.Queues[0].From = from
		require.Equal(t, fsm.Unconfirmed, (&deliveryPlanner{state: s.View(), poll: s.poll(50)}).doubtfulRow(d).to.Stage)
	}
}

func TestARewindInDoubtIsNotTakenForDoneOnAMasterThatAnotherLeaderMet(t *testing.T) {
	s := newScene(t)
	s.must(fsm.RaiseLevel{Level: fsm.LineageLevel})
	d := s.move(10, fsm.Sent)
	stage := func() fsm.Stage { return (&deliveryPlanner{state: s.View(), poll: s.poll(30)}).doubtfulRow(d).to.Stage }
	require.Equal(t, fsm.Delivered, stage(), "its consumer has read on")
	s.restartBroker()
	require.Equal(t, fsm.Unconfirmed, stage())
}

func TestARewindIsKnownByTheBrokersOffsetWhereTheStoredOneWasBehind(t *testing.T) {
	s := newScene(t)
	stored := s.View().Offset(billing)
	d, l := s.move(stored, fsm.Waiting), s.poll(stored+30)
	d.Queues[0].From, d.Queues[0].RaiseOnly = stored+60, true
	l.owners, l.replacedMillis = map[string]fsm.Ownership{billing.Group: {}}, 1
	e, err := (&deliveryPlanner{state: s.View(), poll: l, settings: &rocketmq.Settings{}}).row(t.Context(), d)
	require.NoError(t, err)
	require.Equal(t, fsm.Delivered, e.to.Stage)
	require.Equal(t, []fsm.DeliveredQueue{{From: stored + 30, Sent: stored}}, e.to.Queues)
}

func TestAResetOfRunningConsumersIsInDoubtIfItsMasterGoesBeforeTheyHaveMoved(t *testing.T) {
	for lasted, want := range map[time.Duration]fsm.Stage{0: fsm.Unconfirmed, moveTime: fsm.Delivered} {
		s := newScene(t)
		d, l := s.move(10, fsm.Delivered), s.poll(50)
		d.Online, l.replacedMillis = true, d.StageMillis+lasted.Milliseconds()
		e, err := (&deliveryPlanner{state: s.View(), poll: l}).row(t.Context(), d)
		require.NoError(t, err)
		require.Equal(t, want, e.to.Stage)
	}
}

func TestARewindIsInDoubtIfItsGroupStartedBeyondItOnTheNextMaster(t *testing.T) {
	for members, want := range map[int]fsm.Stage{0: fsm.Delivered, 1: fsm.Unconfirmed} {
		s := newScene(t)
		d, l := s.move(10, fsm.Delivered), s.poll(27)
		l.owners, l.replacedMillis = map[string]fsm.Ownership{billing.Group: {Direct: members}}, d.StageMillis
		e, err := (&deliveryPlanner{state: s.View(), poll: l}).row(t.Context(), d)
		require.NoError(t, err)
		require.Equal(t, want, e.to.Stage)
	}
}

func TestAQueueThatArrivedIsSentAgainOnlyToAMasterThatLacksIt(t *testing.T) {
	for name, c := range map[string]struct {
		seen     int64
		replaced bool
		want     []fsm.DeliveredQueue
	}{
		"still there":       {10, false, []fsm.DeliveredQueue{{From: 10, Sent: 10, RaiseOnly: true}}},
		"consumed since":    {30, false, nil},
		"lost in a restart": {fsm.NoOffset, true, []fsm.DeliveredQueue{{From: fsm.NoOffset, Sent: 10, RaiseOnly: true}}},
		"lost to a slave":   {50, true, []fsm.DeliveredQueue{{From: 50, Sent: 10}}},
	} {
		s := newScene(t)
		d, l := s.move(10, fsm.Waiting), s.poll(c.seen)
		d.Queues[0].RaiseOnly, l.owners = true, map[string]fsm.Ownership{billing.Group: {}}
		if c.replaced {
			l.replacedMillis = 1
		}
		e, err := (&deliveryPlanner{state: s.View(), poll: l, settings: &rocketmq.Settings{}}).row(t.Context(), d)
		require.NoError(t, err)
		if e.to.Stage == fsm.Finished {
			e.to.Queues = nil
		}
		require.Equal(t, c.want, e.to.Queues, name)
	}
}
