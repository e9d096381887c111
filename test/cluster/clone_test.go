package cluster_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// cloneScene is a source group with offsets on two topics.
type cloneScene struct {
	*harness.Cluster
	tool                            *harness.Client
	source, target, orders, refunds string
}

func newCloneScene(t *testing.T) cloneScene {
	t.Helper()
	s := cloneScene{Cluster: sharedCluster(t), source: unique("billing"), target: unique("audit")}
	s.tool = s.Nodes[0].Dial()
	s.orders, s.refunds = newTopic(s.tool, 4), newTopic(s.tool, 4)
	commitRow(t, s.tool, s.source, s.orders, offsetRow{0: 40, 2: 0})
	commitRow(t, s.tool, s.source, s.refunds, offsetRow{1: 7})
	return s
}

func TestCloneOfANamedTopicCopiesThatTopicThroughAnyNode(t *testing.T) {
	s := newCloneScene(t)
	for _, node := range s.Nodes {
		target := unique("audit")
		reply := node.Dial().Succeed(cloneRequest(s.source, target, s.orders, true))
		require.Equal(t, "copied "+s.orders+" (2 queues)", reply.Remark)
		require.Equal(t, offsetRow{0: 40, 2: 0}, storedRow(t, s.tool, target, s.orders))
		require.Nil(t, storedRow(t, s.tool, target, s.refunds))
	}
}

func TestCloneWithoutATopicCopiesEveryTopicAndSaysWhatItSkipped(t *testing.T) {
	s := newCloneScene(t)
	unconfigured, retries := unique("gone"), "%RETRY%"+s.source
	s.tool.CreateTopic(retries, 1)
	s.tool.Commit(s.source, retries, 0, 3)
	s.tool.Commit(s.source, unconfigured, 0, 4)
	absent := harness.Request(remoting.CloneGroupOffset, "srcGroup", s.source, "destGroup", unique("audit"), "offline", true)
	for _, request := range []*remoting.Command{cloneRequest(s.source, s.target, "", true), absent} {
		remark, target := s.tool.Succeed(request).Remark, request.Fields.Get("destGroup")
		require.Equal(t, offsetRow{0: 40, 2: 0}, storedRow(t, s.tool, target, s.orders))
		require.Equal(t, offsetRow{1: 7}, storedRow(t, s.tool, target, s.refunds))
		for _, topic := range []string{unconfigured, retries, "%RETRY%" + target} {
			require.Nil(t, storedRow(t, s.tool, target, topic), topic)
		}
		require.Contains(t, remark, "copied "+s.orders+" (2 queues), "+s.refunds+" (1 queue)")
		require.Contains(t, remark, unconfigured+" (the topic has no config)")
		require.Contains(t, remark, retries+" (it is the group's own retry topic)")
	}
}

func TestOnlineCloneSkipsTopicsThatTheSourceNoLongerSubscribesTo(t *testing.T) {
	s := newCloneScene(t)
	newFakeConsumer("elsewhere", s.source, s.orders).join(s.Nodes[2])
	remark := s.tool.Succeed(cloneRequest(s.source, s.target, "", false)).Remark
	require.Contains(t, remark, "skipped "+s.refunds+" (the source is online and does not subscribe to it)")
	require.NotNil(t, storedRow(t, s.tool, s.target, s.orders))
	requireRefusal(t, s.tool.Call(cloneRequest(s.source, s.target, s.refunds, false)), remoting.SystemError, "does not subscribe")
	require.Nil(t, storedRow(t, s.tool, s.target, s.refunds))

	s.tool.Succeed(cloneRequest(s.source, s.target, s.refunds, true))
	require.NotNil(t, storedRow(t, s.tool, s.target, s.refunds), "offline=true ignores subscriptions")

	newFakeConsumer("another", s.source, s.refunds).join(s.Nodes[1])
	require.NotContains(t, s.tool.Succeed(cloneRequest(s.source, s.target, "", false)).Remark, "skipped", "any node's member counts")
}

func TestOnlineCloneOfAGroupWithoutMembersCopiesEverything(t *testing.T) {
	s := newCloneScene(t)
	s.tool.Succeed(cloneRequest(s.source, s.target, "", false))
	require.NotNil(t, storedRow(t, s.tool, s.target, s.orders))
	require.NotNil(t, storedRow(t, s.tool, s.target, s.refunds))
}

func TestCloneReplacesATopicsOffsetsWithAnIndependentCopy(t *testing.T) {
	s := newCloneScene(t)
	own := newTopic(s.tool, 1)
	commitRow(t, s.tool, s.target, s.orders, offsetRow{0: 99, 3: 99})
	s.tool.Commit(s.target, own, 0, 5)
	s.tool.Succeed(cloneRequest(s.source, s.target, "", true))
	require.Equal(t, offsetRow{0: 40, 2: 0}, storedRow(t, s.tool, s.target, s.orders))
	require.Equal(t, offsetRow{0: 5}, storedRow(t, s.tool, s.target, own))

	s.tool.Commit(s.source, s.orders, 0, 41)
	s.tool.Commit(s.target, s.orders, 2, 8)
	require.Equal(t, offsetRow{0: 41, 2: 0}, storedRow(t, s.tool, s.source, s.orders))
	require.Equal(t, offsetRow{0: 40, 2: 8}, storedRow(t, s.tool, s.target, s.orders))
}

func TestCloneIncludesTheOneWayCommitSentBeforeIt(t *testing.T) {
	s := newCloneScene(t)
	require.NoError(t, s.tool.Conn.Send(harness.CommitRequest(s.source, s.orders, 0, 41)))
	s.tool.Succeed(cloneRequest(s.source, s.target, s.orders, true))
	require.EqualValues(t, 41, s.tool.Offset(s.target, s.orders, 0))
}

func TestCloneOfNothingIsAnErrorThatSaysWhy(t *testing.T) {
	s := newCloneScene(t)
	unread, unconfigured := newTopic(s.tool, 1), unique("gone")
	s.tool.Commit(s.source, unconfigured, 0, 4)
	s.tool.Commit(s.target, unread, 0, 5)
	for why, request := range map[string]*remoting.Command{
		"group nobody has no offsets":       cloneRequest("nobody", s.target, "", true),
		"has no offsets on topic " + unread: cloneRequest(s.source, s.target, unread, true),
		"the topic has no config":           cloneRequest(s.source, s.target, unconfigured, true),
	} {
		requireRefusal(t, s.tool.Call(request), remoting.SystemError, why)
	}
	requireRefusal(t, s.tool.Call(cloneRequest(s.source, s.source, "", true)), remoting.InvalidParameter, "is the source group")
	require.Equal(t, offsetRow{0: 5}, storedRow(t, s.tool, s.target, unread))
}
