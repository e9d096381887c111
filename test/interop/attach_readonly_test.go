//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
)

func (s *site) readOnly(t *testing.T) {
	t.Run("adopts what the brokers have", s.adopts)
	t.Run("observes what others change", s.observes)
	t.Run("previews changes but refuses them", s.refusesChanges)
	t.Run("routes clients to the brokers", s.routesToBrokers)
	s.awaitPolls(t)
	require.Empty(t, s.spy.written(""), "nothing may be written without --manage")
}

func (s *site) adopts(t *testing.T) {
	list := read[api.Brokers](t, s, "/v1/brokers")
	require.Equal(t, api.ModeReadOnly, list.Mode)
	require.Len(t, list.Brokers, 2)
	for _, b := range list.Brokers {
		require.Equal(t, s.spy.front(s.broker(b.Name)), b.Master)
		require.Equal(t, clusterName, b.Cluster)
		require.Empty(t, b.Held)
		output(s.ctl(t, "broker list").OK()).has(t, b.Name+"…"+b.Master)
	}
	s.awaitStored(t, "veteran", all(5))
	s.awaitQueues(t, ledger, 2, 2)
	require.Len(t, read[api.Topics](t, s, "/v1/topics").Topics, 2, "system topics are the brokers' own")

	s.awaitPolls(t)
	groups := read[api.Groups](t, s, "/v1/groups").Groups
	require.Len(t, groups, 1, "so are system groups")
	require.Equal(t, api.Offset(4*(ledgerEnd-5)), groups[0].Lag)
	group := read[api.Group](t, s, "/v1/groups/veteran")
	require.Equal(t, groups[0].Lag, group.Lag)
	require.Len(t, group.Progress, 4)
	require.EqualValues(t, ledgerEnd, group.Progress[3].End)
	require.Equal(t, []api.Ownership{{Broker: brokerA, Owner: "broker"}, {Broker: brokerB, Owner: "broker"}}, group.Owners)
	s.awaitInSync(t)
	s.ctl(t, "drift").OK()
}

func (s *site) observes(t *testing.T) {
	a, b := s.broker(brokerA), s.broker(brokerB)
	s.seed(t, 3, "watched")
	s.seed(t, 9, "watched")
	require.Empty(t, s.history(t, "kind=rewind&group=watched"))
	b.commit(t, "watched", 4)
	s.awaitStored(t, "watched", position{9, 9, 4, 4})
	var replayed int64
	for _, record := range s.history(t, "kind=rewind&group=watched") {
		replayed += record.Totals.Replayed
	}
	require.EqualValues(t, 10, replayed, "somebody else's rewind is recorded")

	s.createTopic(t, "passing", 1)
	succeed(t, a.Addr, topicRequest("passing", 3))
	s.awaitQueues(t, "passing", 3, 1)
	succeed(t, b.Addr, request(remoting.DeleteTopicInBroker, "topic", "passing"))
	s.awaitQueues(t, "passing", 3, 0)
	require.NotEmpty(t, s.history(t, "kind=observed&topic=passing"))

	succeed(t, b.Addr, request(remoting.DeleteGroup, "groupName", "watched", "removeOffset", true, "cleanOffset", true))
	s.awaitStored(t, "watched", position{9, 9, -1, -1})
	s.awaitInSync(t)
}

func (s *site) refusesChanges(t *testing.T) {
	for command, want := range map[string]position{
		"offset clone veteran recruit":               all(5),
		"offset reset veteran --to-earliest":         all(0),
		"offset reset veteran --to-latest":           all(ledgerEnd),
		"offset reset veteran --to-time " + s.midway: s.atMidway,
	} {
		require.Equal(t, want, s.targets(s.preview(t, command)), command)
		s.requireRefused(t, command+" --yes", "--manage")
	}
	s.requireRefused(t, "topic create unwanted", "--manage")
	s.requireRefused(t, "topic delete --yes "+ledger, "--manage")
	for _, req := range []*remoting.Command{
		topicRequest("unwanted", 1), groupRequest("unwanted"), commitRequest("veteran", ledger, 0, 1),
		request(remoting.DeleteTopicInBroker, "topic", ledger), request(remoting.DeleteGroup, "groupName", "veteran"),
	} {
		require.NotEqual(t, remoting.Success, callOnce(t, s.gantry.Followers()[0].Addr, req).Code, "request %d", req.Code)
	}
	require.Equal(t, all(5), s.stored(t, "veteran"))
	require.Equal(t, all(-1), s.stored(t, "recruit"))
}

func (s *site) routesToBrokers(t *testing.T) {
	for _, req := range []*remoting.Command{request(remoting.GetRoute, "topic", ledger), request(remoting.GetClusterInfo)} {
		reply := string(succeed(t, s.gantry.Followers()[0].Addr, req).Body)
		for _, b := range s.masters {
			require.Contains(t, reply, s.spy.front(b))
		}
		for _, n := range s.gantry.Nodes {
			require.NotContains(t, reply, n.Addr)
		}
	}
}
