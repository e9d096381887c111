//go:build interop

package interop

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// A real orderly consumer holds every queue through the leader, while a rival
// asks the other nodes for them without pause: before, during and after the election.
func TestAQueueLockNeverHasTwoHoldersAcrossALeaderKill(t *testing.T) {
	t.Parallel()
	for _, library := range libraries {
		t.Run(library.name, func(t *testing.T) {
			t.Parallel()
			checkLocksAcrossALeaderKill(t, library, "billing")
		})
	}
}

func checkLocksAcrossALeaderKill(t *testing.T, library *driver, group string) {
	t.Helper()
	all := []int{0, 1, 2, 3}
	g := startGantry(t)
	g.createTopic(t, orders, len(all))
	leader, followers := g.cluster.Leader(), g.cluster.Followers()
	p := startTap(t, []string{followers[0].Addr}, []string{leader.Addr, followers[1].Addr})
	holder := startClient(t, library, orderly, p.nameServer, group)
	eventually(t, func(c *assert.CollectT) { require.Equal(c, all, holder.queues(c)) })

	rivalGets := func() (queues []int) {
		for _, n := range followers {
			// An error, which is what an election may bring, grants nothing.
			granted, _ := grantedQueues(callOnce(t, n.Addr, lockRequest(remoting.LockQueues, "rival", group, orders, all...)))
			queues = append(queues, granted...)
		}
		slices.Sort(queues)
		return slices.Compact(queues)
	}
	require.Empty(t, rivalGets())

	leader.Kill()
	killed := time.Now()
	await(t, "the holder has renewed its locks twice under the new leader", func() bool {
		require.Empty(t, rivalGets())
		renewals := 0
		for _, x := range p.seen("", remoting.LockQueues) {
			if x.at.After(killed) && x.reply != nil {
				if granted, _ := grantedQueues(x.reply); len(granted) == len(all) {
					renewals++
				}
			}
		}
		return renewals >= 2
	})
	require.Equal(t, all, holder.queues(t))

	holder.stop(t)
	await(t, "the rival has the released locks", func() bool { return slices.Equal(all, rivalGets()) })
}
