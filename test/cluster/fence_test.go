package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// fenceScene is a group whose one member has committed offset 50 of queue 0.
type fenceScene struct {
	*harness.Cluster
	group, topic string
	member       *fakeConsumer
	conn, tool   *harness.Client
}

func newFenceScene(c *harness.Cluster) fenceScene {
	followers := c.Followers()
	s := fenceScene{Cluster: c, group: unique("billing"), tool: followers[0].Dial()}
	s.topic = newTopic(s.tool, 2)
	s.member = newFakeConsumer("a", s.group, s.topic)
	s.conn = s.member.join(followers[1])
	s.conn.Commit(s.group, s.topic, 0, 50)
	return s
}

// rewind returns once every node has applied it, since pulls read the local state.
func (s fenceScene) rewind(offset int64) {
	s.tool.Succeed(resetRequest(s.group, s.topic, 0, offset))
	for _, node := range s.Nodes {
		node.Dial().Offset(s.group, s.topic, 0)
	}
}

// storedAfter commits on a connection and reads on another, because reading passes the fence.
func (s fenceScene) storedAfter(conn *harness.Client, offset int64) int64 {
	conn.Call(harness.CommitRequest(s.group, s.topic, 0, offset))
	return s.tool.Offset(s.group, s.topic, 0)
}

func (s fenceScene) pull(code remoting.Code, offset, commit int64) *remoting.Command {
	return s.conn.Call(pullRequest(code, s.group, s.topic, offset, commit, 0))
}

func TestAResetDropsOldCommitsUntilTheMemberHasReadTheNewOffset(t *testing.T) {
	s := newFenceScene(sharedCluster(t))
	s.rewind(10)
	require.EqualValues(t, 10, s.storedAfter(s.conn, 50))
	require.EqualValues(t, 10, s.storedAfter(s.conn, 55))
	s.conn.Commit(s.group, s.topic, 1, 9) // The other queue was not moved.

	require.EqualValues(t, 10, s.conn.Offset(s.group, s.topic, 0))
	require.EqualValues(t, 50, s.storedAfter(s.conn, 50), "it has consumed those messages again")

	s.rewind(20)
	require.EqualValues(t, 20, s.storedAfter(s.conn, 50), "passing one reset does not pass the next")
}

func TestACloneOntoALiveGroupStaysLikeAReset(t *testing.T) {
	s, source := newFenceScene(sharedCluster(t)), unique("audit")
	s.tool.Commit(source, s.topic, 0, 70)
	s.tool.Succeed(cloneRequest(source, s.group, s.topic, true))
	require.EqualValues(t, 70, s.storedAfter(s.conn, 50))
	require.EqualValues(t, 70, s.conn.Offset(s.group, s.topic, 0))
	require.EqualValues(t, 71, s.storedAfter(s.conn, 71))
}

func TestAResetIsAnnouncedToMembersOnOtherNodes(t *testing.T) {
	s := newFenceScene(sharedCluster(t))
	s.rewind(10)
	awaitValue(t, 1, func() int { return len(s.member.got(remoting.ResetClientOffset)) })
	notice := s.member.got(remoting.ResetClientOffset)[0]
	require.Equal(t, []string{s.group, s.topic}, []string{notice.Fields.Get("group"), notice.Fields.Get("topic")})
	require.Equal(t, queueOffsets{wireQueue(s.topic, 0): 10}, bodyOf[struct {
		Offsets queueOffsets `json:"offsetTable"`
	}](t, &notice).Offsets)
}

func TestAResetOfAnOfflineGroupIsStoredAndHoldsNobodyBack(t *testing.T) {
	c := sharedCluster(t)
	s := fenceScene{Cluster: c, group: unique("billing"), tool: c.Nodes[0].Dial()}
	s.topic = newTopic(s.tool, 2)
	commitRow(t, s.tool, s.group, s.topic, offsetRow{0: 50, 1: 60})
	s.tool.Succeed(harness.Request(remoting.ResetOffset, "group", s.group, "topic", s.topic, "timestamp", 0, "isForce", true))
	require.Equal(t, offsetRow{0: 0, 1: 0}, storedRow(t, s.tool, s.group, s.topic))
	require.EqualValues(t, 5, s.storedAfter(c.Nodes[1].Dial(), 5))
}

func TestAFenceLetsAdminToolsThrough(t *testing.T) {
	s := newFenceScene(sharedCluster(t))
	s.rewind(10)
	mqadmin := s.Leader().Dial()
	mqadmin.Succeed(harness.Request(remoting.GetConsumeStats, "consumerGroup", s.group))
	require.EqualValues(t, 30, s.storedAfter(mqadmin, 30))
	require.EqualValues(t, 30, s.storedAfter(s.conn, 50), "the member is still fenced")
}

func TestAFenceHoldsAMemberThatReconnects(t *testing.T) {
	s := newFenceScene(sharedCluster(t))
	s.rewind(10)
	s.conn.Conn.Close()
	again := s.Leader().Dial()
	require.EqualValues(t, 10, s.storedAfter(again, 50), "before its heartbeat")
	again.Succeed(s.member.heartbeat())
	require.EqualValues(t, 10, s.storedAfter(again, 50), "after its heartbeat")
	again.Offset(s.group, s.topic, 0)
	require.EqualValues(t, 11, s.storedAfter(again, 11))

	again.Conn.Close()
	require.EqualValues(t, 12, s.storedAfter(s.member.join(s.Followers()[0]), 12), "a member passes once, not once per connection")
}

func TestAFenceOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	s := newFenceScene(harness.StartCluster(t, 3))
	s.rewind(10)
	s.Leader().Kill()
	require.EqualValues(t, 10, s.storedAfter(s.conn, 50))
	require.EqualValues(t, 10, s.storedAfter(s.Leader().Dial(), 50))
	requirePullReply(t, s.pull(remoting.PullMessage, 50, 50), remoting.PullOffsetMoved, 10)
	s.conn.Offset(s.group, s.topic, 0)
	require.EqualValues(t, 11, s.storedAfter(s.conn, 11))
}

func TestAResetEndsHeldPullsWithTheNewPosition(t *testing.T) {
	s := newFenceScene(sharedCluster(t))
	held := startCall(t, s.conn, pullRequest(remoting.PullMessage, s.group, s.topic, 51, 51, longHold))
	awaitValue(t, 51, func() int64 { return s.tool.Offset(s.group, s.topic, 0) })
	s.rewind(10)
	awaitValue(t, 1, func() int { return len(held) })
	requirePullReply(t, held.reply(t), remoting.PullOffsetMoved, 10)

	requirePullReply(t, s.pull(remoting.PullMessage, 51, 51), remoting.PullOffsetMoved, 10)
	require.EqualValues(t, 10, s.tool.Offset(s.group, s.topic, 0), "the pull's commit was dropped")
	requirePullReply(t, s.pull(remoting.PullMessage, 10, 10), remoting.PullNotFound, 10)
	require.EqualValues(t, 51, s.storedAfter(s.conn, 51))
}

// A lite-pull consumer moves its pulls at once, but commits its old offset until
// it has consumed a message.
func TestALitePullConsumerCannotUndoAResetAfterItHasMoved(t *testing.T) {
	c := sharedCluster(t)
	for name, move := range map[string]struct{ target, stale int64 }{
		"back":    {10, 50},
		"forward": {90, 50},
		"back, having consumed past its last commit": {10, 55},
	} {
		s := newFenceScene(c)
		s.rewind(move.target)
		requirePullReply(t, s.pull(remoting.LitePullMessage, max(move.stale, 60), -1), remoting.PullOffsetMoved, move.target)
		for range 2 {
			requirePullReply(t, s.pull(remoting.LitePullMessage, move.target, -1), remoting.PullNotFound, move.target)
			require.Equal(t, move.target, s.storedAfter(s.conn, move.stale), name)
		}
		requirePullReply(t, s.pull(remoting.LitePullMessage, move.target+1, -1), remoting.PullNotFound, move.target+1)
		require.Equal(t, move.target+1, s.storedAfter(s.conn, move.target+1), name)
	}
}
