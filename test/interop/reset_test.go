//go:build interop

package interop

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// move is an operator's way of putting a group somewhere else.
type move struct {
	name    string
	to      int64
	request func(group string) *remoting.Command
}

const startsAt = 40

var moves = []move{
	{"reset", 7, func(group string) *remoting.Command {
		return request(remoting.ResetOffset,
			"group", group, "topic", orders, "queueId", 0, "offset", 7, "timestamp", 0, "isForce", true)
	}},
	{"clone", 90, func(group string) *remoting.Command {
		return request(remoting.CloneGroupOffset, "srcGroup", "ahead", "destGroup", group, "topic", orders, "offline", true)
	}},
}

// movedConsumer is the only member of its group.
type movedConsumer struct {
	client
	group string
	move  move
	tap   *tap
}

func TestAResetOrCloneOfALiveGroupStays(t *testing.T) {
	t.Parallel()
	g := startGantry(t)
	consumers := startMovedConsumers(t, g, g.otherBroker(0))
	moved := time.Now()
	for _, c := range consumers {
		succeed(t, g.broker, c.move.request(c.group))
	}
	checkMovesStay(t, g, consumers, moved)
}

// The members hear nothing from the leader that stores the move. They come
// back on another node, still committing the position they had.
func TestAResetOrCloneOfALiveGroupStaysAcrossALeaderKill(t *testing.T) {
	t.Parallel()
	g := startGantry(t)
	leader, followers := g.cluster.Leader(), g.cluster.Followers()
	g.nameServer, g.broker = followers[0].Addr, followers[0].Addr
	consumers := startMovedConsumers(t, g, leader.Addr, followers[1].Addr)
	for _, c := range consumers {
		c.tap.deafen()
		succeed(t, g.broker, c.move.request(c.group))
	}
	leader.Kill()
	killed := time.Now()
	g.cluster.Leader()
	checkMovesStay(t, g, consumers, killed)
}

// startMovedConsumers returns once each has consumed a message and committed
// it. Until then a lite-pull consumer has no position of its own to defend.
func startMovedConsumers(t *testing.T, g *target, brokers ...string) (consumers []movedConsumer) {
	t.Helper()
	g.createTopic(t, orders, 1)
	g.createGroup(t, "ahead", orders, 90)
	for _, library := range libraries {
		for _, k := range []kind{push, litePull} {
			for _, m := range moves {
				group := library.name + "-" + string(k) + "-" + m.name
				g.createGroup(t, group, orders, startsAt)
				p := startTap(t, []string{g.nameServer}, brokers)
				consumers = append(consumers, movedConsumer{startClient(t, library, k, p.nameServer, group), group, m, p})
			}
		}
	}
	for _, c := range consumers {
		c.tap.deliver(t, orders, startsAt)
	}
	for _, c := range consumers {
		await(t, c.group+" has committed", func() bool { return g.offsets(t, c.group, orders)[0] == startsAt+1 })
	}
	return consumers
}

func checkMovesStay(t *testing.T, g *target, consumers []movedConsumer, since time.Time) {
	t.Helper()
	for _, c := range consumers {
		t.Run(c.group, func(t *testing.T) {
			t.Parallel()
			stored := func() int64 { return g.offsets(t, c.group, orders)[0] }
			await(t, "the consumer pulls at the new position and has committed three times since", func() bool {
				require.Equal(t, c.move.to, stored(), "the move was undone")
				return c.commitsSinceItMoved(since) >= 3
			})

			c.tap.deliver(t, orders, c.move.to)
			await(t, "real progress is stored", func() bool {
				offset := stored()
				require.Contains(t, []int64{c.move.to, c.move.to + 1}, offset)
				return offset == c.move.to+1
			})

			// Gantry answers a fenced commit with an error. While the consumer runs, its own next commit wins.
			commit := func(offset int64) {
				_, err := tools{g, v4}.api("updateConsumeOffset", g.broker, c.group, orders, "0", strconv.FormatInt(offset, 10))
				require.NoError(t, err)
			}
			commit(55)
			c.stop(t)
			await(t, "the group is offline", func() bool { return len(g.members(t, c.group)) == 0 })
			commit(56)
			require.EqualValues(t, 56, stored())
		})
	}
}

func (c movedConsumer) commitsSinceItMoved(since time.Time) (commits int) {
	pulled := false
	for _, x := range c.tap.seen(orders, remoting.PullMessage, remoting.LitePullMessage, remoting.UpdateConsumerOffset) {
		switch {
		case x.at.Before(since):
		case x.request.Code != remoting.UpdateConsumerOffset:
			pulled = pulled || number(x.request, "queueOffset") == c.move.to
		case pulled:
			commits++
		}
	}
	return commits
}
