package channels

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAllNodesAgreeOnMembersWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("a"))
		n.n2.join(channelOf("a"))
		b, c := n.n2.join(channelOf("b")), n.n3.join(channelOf("c"))
		elapse(time.Second)
		for _, node := range n.nodes() {
			require.Equal(t, []string{"a", "b", "c"}, node.listed())
		}
		b.Leave(billing())
		c.Disconnect(false)
		elapse(time.Second)
		for _, node := range n.nodes() {
			require.Equal(t, []string{"a"}, node.listed())
		}
	})
}

func TestRefreshLearnsAllThatPeersKnowHoweverManyPagesItTakes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		const clients = 2500
		for i := range clients {
			n.n1.join(channelOf(fmt.Sprint(i)))
		}
		n.n2.kill()
		n.n2.start()
		require.Empty(t, n.n2.Refresh(t.Context()))
		require.Len(t, n.n2.listed(), clients)
	})
}

func TestRefreshNamesDeadAndFrozenNodesWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n2.kill()
		n.n3.frozen.Store(true)
		start := time.Now()
		require.Equal(t, []string{"n2", "n3"}, n.n1.Refresh(t.Context()))
		require.Less(t, time.Since(start), time.Second)
	})
}

func TestAMemberWithoutHeartbeatsExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("idle"))
		beating := n.n1.join(channelOf("beating"))
		elapse(defaultExpiry - time.Second)
		beating.Join(channelOf("beating"))
		require.Len(t, n.n2.listed(), 2)
		elapse(2 * time.Second)
		require.Equal(t, []string{"beating"}, n.n2.listed())
	})
}

func TestAConnectionThatChangesItsClientIDIsListedUnderTheNewOneOnly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("a")).Join(channelOf("b"))
		elapse(time.Second)
		for _, node := range n.nodes() {
			require.Equal(t, []string{"b"}, node.listed())
		}
	})
}
