package simulator_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestEachActionHasItsEffectAndItsReply(t *testing.T) {
	for name, c := range map[string]struct {
		action                   simulator.Action
		done, held, failed, shut bool
	}{
		"Hold":            {action: simulator.Hold, held: true},
		"HoldReply":       {action: simulator.HoldReply, done: true, held: true},
		"Drop":            {action: simulator.Drop},
		"DropReply":       {action: simulator.DropReply, done: true},
		"Fail":            {action: simulator.Fail, failed: true},
		"FailAfter":       {action: simulator.FailAfter, done: true, failed: true},
		"Disconnect":      {action: simulator.Disconnect, shut: true},
		"DisconnectAfter": {action: simulator.DisconnectAfter, done: true, shut: true},
	} {
		t.Run(name, func(t *testing.T) {
			cluster, b := start(t, simulator.BrokerConfig{})
			client := harness.Dial(t, b.Master().Addr())
			trap := b.Master().Intercept(simulator.Rule{Code: remoting.UpdateConsumerOffset, Action: c.action, Reply: remoting.SystemBusy})
			reply := begin(client, commit(7))
			<-trap.Caught()
			require.Equal(t, group, trap.Call().Group())
			require.Equal(t, c.done, b.Master().Offset(group, topic, 0) == 7)
			require.Equal(t, c.done, len(cluster.Journal()) == 1)
			switch {
			case c.shut:
				awaitClosed(t, client)
				require.Nil(t, <-reply)
			case c.failed:
				require.Equal(t, remoting.SystemBusy, (<-reply).Code)
			default:
				passed(client)
				require.Empty(t, reply)
				trap.Release()
				passed(client)
				require.Equal(t, c.held, len(reply) == 1)
				require.Equal(t, c.held || c.done, b.Master().Offset(group, topic, 0) == 7)
			}
		})
	}
}

func TestATrapCatchesOneMatchingRequest(t *testing.T) {
	cluster, b := start(t, simulator.BrokerConfig{Slaves: 1})
	b.Slaves()[0].Intercept(simulator.Rule{Action: simulator.Fail})
	cluster.Intercept(simulator.Rule{Action: simulator.Fail}).Cancel()
	cluster.Intercept(simulator.Rule{Action: simulator.Fail, Skip: 1, Match: func(c simulator.Call) bool { return c.Fields.Get("commitOffset") == "2" }})
	client := harness.Dial(t, b.Master().Addr())
	var codes []remoting.Code
	for _, offset := range []int64{1, 2, 1, 2, 2} {
		codes = append(codes, client.Call(commit(offset)).Code)
	}
	require.Equal(t, []remoting.Code{0, 0, 0, remoting.SystemError, 0}, codes)
}

func TestAHeldRequestDiesWithItsServer(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{})
	trap := b.Master().Intercept(simulator.Rule{Action: simulator.Hold})
	begin(harness.Dial(t, b.Master().Addr()), commit(7))
	<-trap.Caught()
	b.Master().Restart()
	trap.Release()
	require.EqualValues(t, -1, b.Master().Offset(group, topic, 0))
}

func TestBlockLosesOnlyTheRequestsThatMatch(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{})
	client, signed := harness.Dial(t, b.Master().Addr()), commit(7)
	signed.Fields = append(signed.Fields, remoting.Field{Key: "AccessKey", Value: "n1"})
	b.Master().Block(func(c simulator.Call) bool { return c.Account() == "n1" })
	reply := begin(client, signed)
	require.EqualValues(t, -1, client.Offset(group, topic, 0))
	b.Master().Unblock()
	client.Succeed(signed)
	require.Empty(t, reply)
}

func TestTheJournalSaysWhoWasWrittenTo(t *testing.T) {
	cluster, b := start(t, simulator.BrokerConfig{Slaves: 1, NoTimerWheel: true})
	master, slave := harness.Dial(t, b.Master().VIPAddr()), harness.Dial(t, b.Slaves()[0].Addr())
	slave.Commit(group, topic, 0, 1)
	master.Offset(group, topic, 0)
	master.Call(harness.Request(remoting.DeleteTopicInBroker, "topic", topic))
	type entry struct {
		code, reply remoting.Code
		server      string
		master      bool
	}
	var got []entry
	for _, w := range cluster.Journal() {
		got = append(got, entry{w.Code, w.Reply, w.Server, w.Master})
	}
	require.Equal(t, []entry{
		{remoting.UpdateConsumerOffset, remoting.Success, b.Slaves()[0].Addr(), false},
		{remoting.DeleteTopicInBroker, remoting.SystemError, b.Master().Addr(), true},
	}, got)
	require.Empty(t, b.Master().Topics())
}
