//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
)

func (s *site) managed(t *testing.T) {
	require.Equal(t, api.ModeManaged, read[api.Brokers](t, s, "/v1/brokers").Mode)
	require.Empty(t, s.spy.written(""), "--manage by itself changes nothing")
	t.Run("an unanswered rewind is not repeated", s.losesARewind)
	t.Run("a direct consumer is rewound once", s.rewindsADirectConsumer)
	t.Run("a clone over two brokers is one entry", s.clones)
	t.Run("resets use the brokers' queues", s.resets)
	t.Run("an observed group goes back in time", s.restoresAGroup)
	t.Run("topics are created and deleted", s.managesTopics)
	t.Run("mqadmin works through Gantry", s.servesMqadmin)
	if s.release == v5 {
		t.Run("POP groups are known, and moved only when asked", s.movesPOP)
	}
}

func (s *site) clones(t *testing.T) {
	t.Parallel()
	s.broker(brokerA).commit(t, "original", 6)
	s.broker(brokerB).commit(t, "original", 11)
	want := position{6, 6, 11, 11}
	s.awaitStored(t, "original", want)

	change := s.change(t, "offset clone original copy")
	require.Equal(t, want, s.targets(change))
	s.awaitActual(t, "copy", want)
	s.awaitDelivered(t, "copy")
	records := s.history(t, "kind=clone&group=copy")
	require.Len(t, records, 1)
	require.Equal(t, 4, records[0].Totals.Queues)

	// From here on the group is the brokers' again.
	writes := s.spy.written("copy")
	s.seed(t, 15, "copy")
	s.awaitPolls(t)
	require.Equal(t, all(15), s.actual(t, "copy"))
	require.Equal(t, writes, s.spy.written("copy"))
}

func (s *site) resets(t *testing.T) {
	t.Parallel()
	s.seed(t, 15, "mover")
	var last api.Change
	for _, step := range []struct {
		flags string
		want  position
	}{
		{"--to-time " + s.midway, s.atMidway},
		{"--to-latest", all(ledgerEnd)},
		{"--shift -3", all(ledgerEnd - 3)},
		{"--to-earliest", all(0)},
	} {
		last = s.change(t, "offset reset mover "+step.flags)
		s.awaitActual(t, "mover", step.want)
		s.awaitDelivered(t, "mover")
	}
	s.change(t, fmt.Sprint("undo ", last.ID))
	s.awaitActual(t, "mover", all(ledgerEnd-3))
	s.requireRefused(t, fmt.Sprint("offset set mover ledger ", ledgerEnd+1), "end")
	s.awaitPolls(t)
	require.Equal(t, all(ledgerEnd-3), s.stored(t, "mover"))
	require.Empty(t, s.history(t, "kind=rewind&group=mover"), "Gantry's own rewinds are not taken for somebody else's")
	require.NotContains(t, s.spy.written("mover"), remoting.ResetOffset, "5.x would drop commits until the group next pulls")
}

func (s *site) restoresAGroup(t *testing.T) {
	t.Parallel()
	s.seed(t, 6, "traveller")
	var restore string
	await(t, "a checkpoint has the group", func() bool {
		restore = fmt.Sprint("offset restore --group traveller --at ", time.Now().UnixMilli())
		out := s.ctl(t, restore+" --dry-run")
		return out.Code == 0 && strings.Contains(out.Stdout, "Nothing differs")
	})
	s.seed(t, 14, "traveller")
	s.change(t, restore)
	s.awaitActual(t, "traveller", all(6))
}

func (s *site) managesTopics(t *testing.T) {
	t.Parallel()
	s.ctl(t, "topic create invoices --queues 3").OK()
	s.awaitActualQueues(t, "invoices", 3, 3)
	route := func() remoting.Code {
		return callOnce(t, s.nameServer, request(remoting.GetRoute, "topic", "invoices")).Code
	}
	awaitEqual(t, "the name server's route", remoting.Success, route)
	s.ctl(t, "topic delete invoices --yes").OK()
	s.awaitActualQueues(t, "invoices", 0, 0)
	awaitEqual(t, "the name server's route", remoting.TopicNotExist, route)

	s.ctl(t, "topic create receipts --queues 1").OK()
	s.awaitActualQueues(t, "receipts", 1, 1)
	records := s.history(t, "topic=receipts")
	s.change(t, fmt.Sprint("undo ", records[len(records)-1].ID))
	s.awaitPolls(t)
	require.Equal(t, [2]int32{0, 0}, s.actualQueues(t, "receipts"))
	require.NotContains(t, s.ctl(t, "topic list").OK(), "receipts")
}

// It runs alone, since the others' writes would share the connection that it cuts.
func (s *site) losesARewind(t *testing.T) {
	b := s.broker(brokerB)
	succeed(t, b.Addr, groupRequest("unlucky"))
	succeed(t, b.Addr, commitRequest("unlucky", ledger, 0, 12))
	before := position{-1, -1, 12, -1}
	s.awaitStored(t, "unlucky", before)

	// To Gantry this looks just like a rewind that arrived, and that a consumer has replayed.
	s.spy.cutWritesOf("unlucky")
	s.change(t, "offset reset unlucky --shift -10")
	await(t, "the rewind is unconfirmed", func() bool {
		return slices.ContainsFunc(s.pending(t, "unlucky"), func(d api.Delivery) bool { return d.State == "unconfirmed" })
	})
	s.spy.cutWritesOf("")
	s.awaitPolls(t)
	require.Equal(t, []remoting.Code{remoting.UpdateConsumerOffset}, s.spy.written("unlucky"))
	require.Equal(t, before, s.stored(t, "unlucky"))

	s.change(t, "offset reset unlucky --shift -10")
	s.awaitActual(t, "unlucky", position{-1, -1, 2, -1})
	s.awaitDelivered(t, "unlucky")
}

func (s *site) rewindsADirectConsumer(t *testing.T) {
	t.Parallel()
	const group, end = "direct", 10
	a := s.broker(brokerA)
	a.target().createTopic(t, orders, 1)
	a.target().send(t, orders, end)
	a.target().createGroup(t, group, orders, 4)
	seen := startTap(t, []string{s.nameServer}, []string{a.Addr})
	consumer := startClient(t, map[release]*driver{v4: java4, v5: java5}[s.release], push, seen.nameServer, group)
	awaitAt := func(offset int64) {
		await(t, fmt.Sprint("the group is at ", offset), func() bool {
			stored := read[api.Group](t, s, "/v1/groups/"+group).Offsets
			return len(s.pending(t, group)) == 0 && a.target().offsets(t, group, orders)[0] == offset &&
				slices.Contains(stored, api.QueueOffset{Queue: api.Queue{Broker: brokerA, Topic: orders}, Offset: offset})
		})
	}
	replays := func() int {
		return len(slices.DeleteFunc(seen.pulls(orders), func(x exchange) bool {
			return number(x.request, "queueOffset") != 0 || x.reply == nil || x.reply.Code != remoting.Success
		}))
	}
	awaitAt(end)
	s.requireDirectMember(t, group, consumer.idAmong(a.target().members(t, group)), end)

	s.change(t, "offset reset "+group+" --topic orders --to-earliest")
	await(t, "the rewind is sent", func() bool { return len(s.spy.written(group)) > 0 })
	s.awaitPolls(t)
	a.target().send(t, orders, 1) // A 5.x broker does not wake a held pull for a reset.
	await(t, "the consumer starts over", func() bool { return replays() > 0 })
	awaitAt(end + 1)
	s.awaitPolls(t)
	require.Equal(t, 1, replays())
	require.Equal(t, map[release][]remoting.Code{
		v4: {remoting.UpdateConsumerOffset, remoting.ResetOffset}, // Its reset stores nothing.
		v5: {remoting.ResetOffset},
	}[s.release], s.spy.written(group))
}

func (s *site) requireDirectMember(t *testing.T, group, id string, offset int64) {
	t.Helper()
	queue := api.Queue{Broker: brokerA, Topic: orders}
	members := read[api.Group](t, s, "/v1/groups/"+group).Members
	require.Len(t, members, 1)
	require.Equal(t, id, members[0].ClientID)
	require.True(t, members[0].Direct)
	require.Contains(t, members[0].Topics, orders)

	status := read[api.ConsumerStatus](t, s, "/v1/groups/"+group+"/status")
	require.Empty(t, status.Missed)
	require.Len(t, status.Clients, 1)
	require.Equal(t, id, status.Clients[0].ClientID)
	require.Contains(t, status.Clients[0].Offsets, api.QueueOffset{Queue: queue, Offset: offset})

	var diagnosis api.Diagnosis
	await(t, "the doctor finds nothing", func() bool {
		diagnosis = read[api.Diagnosis](t, s, "/v1/groups/"+group+"/doctor")
		return len(diagnosis.Findings) == 0
	})
	require.Contains(t, diagnosis.Queues, api.QueueReport{
		Queue: queue, Stored: &offset, End: &offset, Lag: new(int64), LagSeconds: new(float64), Owners: []api.Owner{{ClientID: id, Offset: &offset}},
	})
}

func (s *site) movesPOP(t *testing.T) {
	t.Parallel()
	const popMessage, setRequestMode remoting.Code = 200050, 401
	// A Java consumer pops once setConsumeMode tells it to. The gRPC proxy pops without that.
	for _, b := range s.masters {
		succeed(t, b.Addr, withBody(request(setRequestMode),
			object{"topic": ledger, "consumerGroup": "pop-by-mode", "mode": "POP", "popShareQueueNum": 0}))
	}
	for _, group := range []string{"pop-by-mode", "pop-by-proxy", "pop-in-order"} {
		for _, b := range s.masters {
			succeed(t, b.Addr, groupRequest(group))
			for queue := range 2 {
				succeed(t, b.Addr, request(popMessage, "consumerGroup", group, "topic", ledger, "queueId", queue, "maxMsgNums", 7,
					"invisibleTime", 3_600_000, "pollTime", 0, "bornTime", 0, "initMode", 0, "order", group == "pop-in-order"))
			}
		}
		await(t, "Gantry has the offsets of "+group, func() bool {
			stored := s.stored(t, group)
			return stored == s.actual(t, group) && slices.Min(stored[:]) >= 0
		})
		awaitEqual(t, "the authors of "+group, asJSON([]api.Ownership{{Broker: brokerA, Owner: "pop"}, {Broker: brokerB, Owner: "pop"}}),
			func() string { return asJSON(read[api.Group](t, s, "/v1/groups/"+group).Owners) })
		require.Empty(t, s.spy.written(group))
		require.Contains(t, s.change(t, "offset reset "+group+" --to-offset 3").Warnings[0], "pops")
		s.awaitActual(t, group, all(3))
	}
}

// It runs alone, since clusterList sends six costly requests and waits only 5 s for each.
func (s *site) servesMqadmin(t *testing.T) {
	node := s.gantry.Followers()[0].Addr
	mqadmin := tools{&target{nameServer: node}, s.release}
	mqadmin.run(t, "clusterList").has(t, clusterName+" "+brokerA+" 0", clusterName+" "+brokerB+" 0")

	mqadmin.run(t, "updateTopic -t refunds -r 3 -w 3"+onCluster)
	s.awaitActualQueues(t, "refunds", 3, 3)
	s.awaitQueues(t, "refunds", 3, 3)

	s.createTopic(t, "%RETRY%tooled", 1)
	s.seed(t, 12, "tooled")
	s.awaitQueues(t, "%RETRY%tooled", 1, 1)
	mqadmin.run(t, "consumerProgress -g tooled").has(t, "ledger broker-a 0 20 12 8", "ledger broker-b 1 20 12 8", "Diff Total: 32")
	mqadmin.run(t, "resetOffsetByTime -g tooled -t ledger -s "+s.midway)
	s.awaitActual(t, "tooled", s.atMidway)
	s.awaitStored(t, "tooled", s.atMidway)
	require.NotEmpty(t, s.history(t, "kind=reset&group=tooled"), "the reset went through Raft")

	mqadmin.run(t, "deleteTopic -t refunds"+onCluster)
	s.awaitActualQueues(t, "refunds", 0, 0)
	s.awaitQueues(t, "refunds", 0, 0)
}
