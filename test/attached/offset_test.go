package attached_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestARewindSurvivesACrashOfTheBrokerWithoutAQuorum(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 100)
	s.stoppedAt("billing", s.Relayed(), 100)
	s.master().Flush()
	survivor, others := s.Leader(), s.Followers()
	s.reset("billing", 10)
	for _, n := range others {
		n.Kill()
	}
	s.master().Restart()
	require.EqualValues(t, 100, s.master().Offset("billing", "orders", 0))

	require.EqualValues(t, 10, s.joined("billing", s.Through(survivor)).Resume(s.q))
}

func TestANodeThatMissedARewindAnswersWithIt(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 100)
	behind := s.Followers()[0]
	path := s.Through(behind)
	s.stoppedAt("billing", path, 100)
	s.AwaitPoll()
	behind.CutOff()
	s.reset("billing", 0)

	require.Zero(t, s.joined("billing", path).Resume(s.q))
}

func TestAQueryThatARewindOvertakesAnswersWithIt(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 100)
	s.stoppedAt("billing", s.Relayed(), 100)
	c := s.Consumer("billing", "orders", s.Through(s.Leader()))
	require.NoError(t, c.Refresh(t.Context()))
	slow := s.master().Intercept(simulator.Rule{Code: remoting.QueryConsumerOffset, Action: simulator.HoldReply})
	answers := make(chan int64, 1)
	go func() {
		offset, _ := c.Query(t.Context(), s.q)
		answers <- offset
	}()
	<-slow.Caught()
	s.reset("billing", 10)
	slow.Release()

	require.EqualValues(t, 10, <-answers)
}

func TestAQueryThatAWriteBackOvertakesAnswersWithIt(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.appendUnreplicated()
	s.stoppedAt("billing", s.Relayed(), 120)
	writeBack := s.slave().Intercept(simulator.Rule{Code: remoting.UpdateConsumerOffset, Action: simulator.Hold})
	s.failOver()
	<-writeBack.Caught()
	c := s.Consumer("billing", "orders", s.Through(s.Leader()))
	require.NoError(t, c.Refresh(t.Context()))
	slow := s.master().Intercept(simulator.Rule{
		Code: remoting.QueryConsumerOffset, Action: simulator.HoldReply, Match: func(c simulator.Call) bool { return c.Fields.Get(client.Mark) != "" },
	})
	answers := make(chan int64, 1)
	go func() {
		offset, _ := c.Query(t.Context(), s.q)
		answers <- offset
	}()
	<-slow.Caught()
	writeBack.Release()
	s.AwaitPoll()
	slow.Release()

	require.EqualValues(t, 100, <-answers)
}

func TestACommitIsNotAcknowledgedWhileOnlyAnUnregisteredMasterHasIt(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 100)
	c := s.joined("billing", s.Relayed())
	c.Drain(s.q)
	c.Save(s.q)
	s.slave().Block(func(c simulator.Call) bool { return c.Code == remoting.GetAllConsumerOffset })
	s.failOver()
	c.Drain(s.q)

	require.ErrorContains(t, c.Commit(t.Context(), s.q), "is not replicated")
	require.EqualValues(t, 150, s.master().Offset("billing", "orders", 0))
	s.master().Unblock()
	scene.AwaitValue(t, 150, func() int64 { return s.Stored("billing", s.q) })
}

func TestACommitThatLayInAFrozenNodesSocketLowersNothing(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 200)
	frozen := s.Followers()[0]
	first := s.joined("billing", s.Through(frozen))
	first.Read(s.q, 110)
	frozen.Freeze()
	require.NoError(t, first.CommitOneway(t.Context(), s.q))
	second := s.joined("billing", s.Through(s.Leader()))
	second.Drain(s.q)
	second.Save(s.q)
	time.Sleep(time.Second) // The freeze itself.

	frozen.Thaw()
	s.Retry("a query behind the commit", func() error {
		_, err := first.Query(t.Context(), s.q)
		return err
	})

	require.EqualValues(t, 200, s.Stored("billing", s.q))
	scene.AwaitValue(t, 200, func() int64 { return s.master().Offset("billing", "orders", 0) })
}

func TestACloneOfAnOffsetBeyondTheEndIsRefused(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4})
	s.Append(s.q, 10)
	s.master().Commit("billing", "orders", 0, 5000)

	refused := s.Ctl("offset", "clone", "billing", "copy", "--yes")
	require.Equal(t, 1, refused.Code)
	require.Contains(t, refused.Stderr, "offset 5000 is beyond the end")
}

func TestALostRewindStaysShownOnceItsDirectGroupReadsOnWithoutIt(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 100)
	s.stoppedAt("billing", s.Direct(), 70)
	s.slave().SyncMetadata()
	s.reset("billing", 10)
	s.MoveLeader(s.Followers()[0]) // Only the leader that delivered it would write it again.
	s.Broker().Failover()
	s.AwaitPoll()
	s.stoppedAt("billing", s.Direct(), 30)

	s.AwaitPoll()
	drift := s.Ctl("drift")
	require.NotZero(t, drift.Code)
	require.Contains(t, drift.Stdout, "the master lost the rewind")
	scene.AwaitValue(t, 100, func() int64 { return s.Stored("billing", s.q) })
}
