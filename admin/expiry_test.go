package admin

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

// timekeeper is a leader whose clock moves only when the test says so.
type timekeeper struct {
	t       *testing.T
	machine *fsm.Machine
	timer   expiryTimer
	now     time.Time
	online  []string
}

func newTimekeeper(t *testing.T) *timekeeper {
	t.Helper()
	k := &timekeeper{t: t, machine: fsm.New()}
	k.apply(fsm.PutTopics{Broker: "broker-a", Topics: []fsm.TopicConfig{fsm.NewTopicConfig("orders", 1)}})
	return k
}

func (k *timekeeper) apply(commands ...fsm.Command) []fsm.Result {
	index := k.machine.Index() + 1
	outcome, err := k.machine.Apply(index, fsm.Entry{Stamp: fsm.Stamp{Node: "n1", Boot: 1, Sequence: index}, Commands: commands}.Encode())
	require.NoError(k.t, err)
	return outcome.Results
}

// dueAfter looks once now and once d later, as the leader's ticker would.
func (k *timekeeper) dueAfter(d time.Duration) []fsm.Command {
	anyOnline := func(_ string, clients []string) bool {
		return slices.ContainsFunc(clients, func(id string) bool { return slices.Contains(k.online, id) })
	}
	k.timer.due(k.machine.View(), k.now, anyOnline)
	k.now = k.now.Add(d)
	return k.timer.due(k.machine.View(), k.now, anyOnline)
}

func (k *timekeeper) elapse(d time.Duration) { k.apply(k.dueAfter(d)...) }

func (*timekeeper) queue() fsm.QueueKey { return fsm.NewQueueKey("broker-a", "billing", "orders", 0) }

func (k *timekeeper) lock(client string) (granted bool) {
	return len(k.apply(fsm.LockQueues{Client: client, Queues: []fsm.QueueKey{k.queue()}})[0].Denied) == 0
}

func (k *timekeeper) reset(members ...string) {
	options := fsm.ChangeOptions{Members: map[string][]string{"billing": members}}
	result := k.apply(fsm.ResetOffsets{Offsets: []fsm.QueueOffset{{QueueKey: k.queue(), Offset: 10}}, Options: options})
	require.NoError(k.t, result[0].Err())
}

func (k *timekeeper) fenced(client string) bool {
	return k.machine.View().Fence(k.queue(), fsm.Sender{Client: client}).Blocks
}

func TestALeaseLastsAMinuteFromItsLastRenewal(t *testing.T) {
	k := newTimekeeper(t)
	require.True(t, k.lock("a"))
	k.elapse(50 * time.Second)
	require.True(t, k.lock("a"))
	k.elapse(time.Minute)
	require.False(t, k.lock("b"))
	k.elapse(time.Second)
	require.True(t, k.lock("b"))
}

func TestANewLeaderRestartsEveryLease(t *testing.T) {
	k := newTimekeeper(t)
	k.lock("a")
	k.elapse(50 * time.Second)
	k.timer, k.now = expiryTimer{}, k.now.Add(time.Hour) // Its clock may say anything.
	k.elapse(time.Minute)
	require.False(t, k.lock("b"))
	k.elapse(time.Second)
	require.True(t, k.lock("b"))
}

func TestARenewalThatOvertakesItsExpiryKeepsTheLock(t *testing.T) {
	k := newTimekeeper(t)
	k.lock("a")
	expiry := k.dueAfter(2 * time.Minute)
	require.NotEmpty(t, expiry)
	k.lock("a")
	k.apply(expiry...)
	require.False(t, k.lock("b"))
}

func TestAFenceHoldsStrangersForAMinuteAndEarlierMembersWhileOnline(t *testing.T) {
	k := newTimekeeper(t)
	k.reset("a")
	k.elapse(time.Minute)
	require.True(t, k.fenced(""), "the member may be reconnecting")
	k.online = []string{"a"}
	k.elapse(time.Second)
	require.False(t, k.fenced(""))
	require.False(t, k.fenced("newcomer"))
	require.Empty(t, k.dueAfter(time.Hour), "a fence that stands writes nothing")
	require.True(t, k.fenced("a"))

	k.online = nil
	k.elapse(time.Second)
	require.False(t, k.fenced("a"))
	require.Empty(t, k.dueAfter(time.Hour))
	require.Empty(t, k.timer.resets)
}

func TestASecondResetGetsAWindowOfItsOwn(t *testing.T) {
	k := newTimekeeper(t)
	k.reset("a")
	late := k.dueAfter(2 * time.Minute)
	k.reset("a")
	k.apply(late...)
	k.elapse(time.Minute)
	require.True(t, k.fenced(""))
}
