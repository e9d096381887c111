package channels

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAMemberOfADeadNodeStaysListedForTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("a"))
		elapse(time.Second)
		n.n1.kill()
		elapse(35 * time.Second) // Longer than between two heartbeats.
		require.Equal(t, []string{"a"}, n.n2.listed())
		n.n1.start()
		elapse(time.Second)
		require.Equal(t, []string{"a"}, n.n1.listed(), "the restarted node agrees")
		elapse(defaultGrace - 35*time.Second)
		for _, node := range n.nodes() {
			require.Empty(t, node.listed())
		}
	})
}

func TestAMemberThatHangsUpOnAHeldRequestStaysListedForTheGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("a")).Disconnect(true)
		elapse(defaultGrace - time.Second)
		for _, node := range n.nodes() {
			require.Equal(t, []string{"a"}, node.listed())
		}
		elapse(2 * time.Second)
		for _, node := range n.nodes() {
			require.Empty(t, node.listed())
		}
	})
}

func TestGracePeriodsDoNotRunWithoutALeader(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("a"))
		elapse(time.Second)
		n.leaderless.Store(true)
		n.n1.frozen.Store(true)
		elapse(2 * defaultGrace)
		require.Equal(t, []string{"a"}, n.n2.listed())
		n.leaderless.Store(false)
		elapse(defaultGrace + time.Second)
		require.Empty(t, n.n2.listed())
	})
}

func TestAMemberThatReturnsCausesNoRebalanceAndEndsItsGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("a"))
		other := n.n2.join(channelOf("b"))
		elapse(time.Second)
		other.notices.Store(0)
		n.n1.kill()
		elapse(10 * time.Second)
		back := n.n3.join(channelOf("a"))
		elapse(time.Second)
		require.Zero(t, other.notices.Load())
		back.Disconnect(false)
		elapse(time.Second)
		require.Equal(t, []string{"b"}, n.n2.listed())
	})
}

func TestAMemberWithAnotherConnectionNeedsNoGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n1.join(channelOf("a"))
		second := n.n2.join(channelOf("a"))
		elapse(time.Second)
		n.n1.kill()
		elapse(time.Second)
		second.Disconnect(false)
		elapse(time.Second)
		require.Empty(t, n.n3.listed())
	})
}
