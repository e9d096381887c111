package simulator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

const (
	popRetries = "%RETRY%" + group + "_" + topic
	retryDelay = 200 * time.Millisecond
)

func pop() *remoting.Command {
	return harness.Request(remoting.PopMessage, "consumerGroup", group, "topic", topic, "queueId", -1, "maxMsgNums", 32,
		"invisibleTime", retryDelay.Milliseconds(), "initMode", 1)
}

func awaitRetry(t *testing.T, r *simulator.Replica, retries string) {
	t.Helper()
	require.Eventually(t, func() bool { return len(r.Messages(retries, 0)) == 1 }, harness.Patience, time.Millisecond)
	require.EqualValues(t, 1, r.Messages(retries, 0)[0].ReconsumeTimes)
}

func TestADeliveryInFlightComesBackAfterAFault(t *testing.T) {
	for name, fault := range map[string]func(b *simulator.Broker, deliver func()){
		"restart":  func(b *simulator.Broker, deliver func()) { deliver(); b.Master().Stop(); b.Master().Start() },
		"failover": func(b *simulator.Broker, deliver func()) { deliver(); b.Failover() },
		"failover to a slave with the offset alone": func(b *simulator.Broker, deliver func()) {
			b.Slaves()[0].PauseReplication()
			deliver()
			b.Slaves()[0].SyncMetadata()
			b.Failover()
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, b := start(t, simulator.BrokerConfig{Slaves: 1})
			b.Master().Send(topic, 0, "unacknowledged")
			fault(b, func() { harness.Dial(t, b.Master().Addr()).Succeed(pop()) })
			awaitRetry(t, b.Master(), popRetries)
		})
	}
}

func TestOnlyTheRewindRepeatsADeliveryThatWasNotReplicated(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{Slaves: 1})
	b.Master().Send(topic, 0, "unacknowledged")
	b.Slaves()[0].PauseReplication()
	harness.Dial(t, b.Master().Addr()).Succeed(pop())
	next := b.Failover()
	require.Never(t, func() bool { return len(next.Messages(popRetries, 0)) > 0 }, 2*retryDelay, retryDelay/10)
	require.Contains(t, string(harness.Dial(t, next.Addr()).Succeed(pop()).Body), "unacknowledged")
}

func TestAGroupStartsPoppingAtTheLastMessageOnceTheFirstIsGone(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{})
	b.Master().Send(topic, 0, "a", "b", "c")
	b.Master().Expire(topic, 0, 1)
	require.Equal(t, "0 0 2", harness.Dial(t, b.Master().Addr()).Succeed(pop()).Fields.Get("msgOffsetInfo"))
}

func TestADelayedSendBackOutlivesItsMaster(t *testing.T) {
	_, b := start(t, simulator.BrokerConfig{Slaves: 1, RetryDelay: retryDelay})
	m := b.Master().Send(topic, 0, "failed")[0]
	harness.Dial(t, b.Master().Addr()).Succeed(harness.Request(remoting.SendMessageBack, "group", group, "offset", m.PhysicalOffset))
	next := b.Failover()
	awaitRetry(t, next, "%RETRY%"+group)
	require.GreaterOrEqual(t, next.Messages("%RETRY%"+group, 0)[0].StoreMillis-m.StoreMillis, retryDelay.Milliseconds())
}
