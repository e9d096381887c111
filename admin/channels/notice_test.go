package channels

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting/body"
)

func TestOnlyChangesOfMembersOrTopicsCauseNotices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		a := n.n1.join(channelOf("a", "orders"))
		noticesAfter := func(change func()) int32 {
			change()
			elapse(time.Second)
			return a.notices.Swap(0)
		}
		var b *testClient
		require.EqualValues(t, 1, noticesAfter(func() {}), "a newcomer is told too")
		require.EqualValues(t, 1, noticesAfter(func() { b = n.n2.join(channelOf("b", "orders")) }))
		require.Zero(t, noticesAfter(func() { n.n3.join(channelOf("b", "orders")).Disconnect(false) }))
		// Clients raise the version after each rebalance, so a notice for it would never end.
		renewed := channelOf("b", "orders")
		renewed.Subscriptions[0].Version++
		require.Zero(t, noticesAfter(func() { b.Join(renewed) }))
		require.EqualValues(t, 1, noticesAfter(func() { b.Join(channelOf("b", "orders", "refunds")) }))
		require.EqualValues(t, 1, noticesAfter(func() { b.Disconnect(false) }))
	})
}

func TestBroadcastersProducersAndGroupsThatOptOutGetNoNotices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		broadcaster, producer, quiet := channelOf("a"), channelOf("b"), channelOf("c")
		broadcaster.Mode.MessageModel, producer.Group.Producer, quiet.Group.Name = body.Broadcasting, true, "quiet"
		for _, channel := range []Channel{broadcaster, producer, quiet} {
			client := n.n1.join(channel)
			elapse(time.Second)
			require.Zero(t, client.notices.Load(), client.id)
		}
	})
}
