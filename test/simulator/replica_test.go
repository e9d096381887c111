package simulator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestACrashLosesUnflushedOffsetsAndConnections(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{})
	r := b.Master()
	client := harness.Dial(t, r.Addr())
	r.Send(topic, 0, "a", "b")
	client.Commit(group, topic, 0, 1)
	r.Flush()
	client.Commit(group, topic, 0, 2)
	r.Crash()
	awaitClosed(t, client)
	_, err := remoting.Dial(t.Context(), r.Addr(), remoting.Options{})
	require.Error(t, err)
	require.Nil(t, r.Send(topic, 0, "refused"))
	r.LoseTail(1)
	r.Start()
	require.EqualValues(t, 1, harness.Dial(t, r.Addr()).Offset(group, topic, 0))
	require.Equal(t, []string{"a"}, bodies(r))
}

func TestTimersFlushAndCopyOffsets(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{Slaves: 1, FlushInterval: time.Millisecond, SyncInterval: time.Millisecond})
	r := b.Master()
	r.Commit(group, topic, 0, 5)
	require.Eventually(t, func() bool { return b.Slaves()[0].Offset(group, topic, 0) == 5 }, harness.Patience, time.Millisecond)
	r.Commit(group, topic, 0, 6)
	require.Eventually(t, func() bool {
		r.Restart()
		defer r.Commit(group, topic, 0, 6)
		return r.Offset(group, topic, 0) == 6
	}, harness.Patience, 5*time.Millisecond)
}

func TestAFrozenBrokerServesInOrderWhenItThaws(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{})
	r, arrived := b.Master(), make(chan struct{}, 2)
	r.Freeze()
	r.Block(func(simulator.Call) bool {
		arrived <- struct{}{}
		return false
	})
	client := harness.Dial(t, r.Addr())
	begin(client, commit(2))
	last := begin(client, commit(1))
	<-arrived
	<-arrived
	require.EqualValues(t, -1, r.Offset(group, topic, 0))
	r.Thaw()
	require.Equal(t, remoting.Success, (<-last).Code)
	require.EqualValues(t, 1, r.Offset(group, topic, 0))
}

func TestMessagesBearTheMastersOwnClock(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{Slaves: 1})
	b.Master().SetClockSkew(-time.Hour)
	before := time.Now().Add(-time.Hour).UnixMilli()
	sent := b.Master().Send(topic, 0, "a")
	require.LessOrEqual(t, before, sent[0].StoreMillis)
	require.LessOrEqual(t, sent[0].StoreMillis, time.Now().Add(-time.Hour).UnixMilli())
	require.Equal(t, sent, b.Slaves()[0].Messages(topic, 0))
}

func TestALongPollOnASlaveWaitsForReplication(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{Slaves: 1, SlaveRead: true})
	slave := b.Slaves()[0]
	client := harness.Dial(t, slave.Addr())
	reply := begin(client, longPoll(0))
	passed(client)
	slave.PauseReplication()
	b.Master().Send(topic, 0, "a")
	require.Equal(t, 1, slave.HeldPulls())
	slave.ResumeReplication()
	require.Equal(t, "1", (<-reply).Fields.Get("nextBeginOffset"))
}
