package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

func queue(id int32) body.MessageQueue {
	return body.MessageQueue{BrokerName: "b", Topic: "orders", QueueID: id}
}

// healthy is a group at 10 on four queues that end at 20. Client a has queues 0 and 1,
// client b the others, and each is connected to two nodes.
func healthy(t *testing.T, also ...fsm.Command) Facts {
	t.Helper()
	commands := []fsm.Command{fsm.PutTopics{Broker: "b", Topics: []fsm.TopicConfig{fsm.NewTopicConfig("orders", 4)}}}
	for id := range int32(4) {
		key := fsm.QueueKey{RowKey: fsm.RowKey{Group: "billing", Broker: "b", Topic: "orders"}, Queue: id}
		commands = append(commands, fsm.Commits{{QueueKey: key, Offset: 20}, {QueueKey: key, Offset: 10}})
	}
	machine := fsm.New()
	_, err := machine.Apply(1, fsm.Entry{Stamp: fsm.Stamp{Node: "n1"}, Commands: append(commands, also...)}.Encode())
	require.NoError(t, err)
	facts := Facts{Group: "billing", State: machine.View(), Now: time.UnixMilli(1700000000000), BlockedAfter: time.Minute}
	for i, id := range []string{"a", "b"} {
		pulling := body.QueueInfo{Offset: 10, LastPullMillis: facts.Now.UnixMilli(), LastConsumeMillis: 1}
		info := body.RunningInfo{Queues: map[body.MessageQueue]body.QueueInfo{queue(int32(2 * i)): pulling, queue(int32(2*i + 1)): pulling}}
		info.Properties.StartMillis = "1"
		var client Client
		for _, node := range []string{"n1", "n2"} {
			client.Channel = &channels.Channel{
				Key: channels.Key{Node: node}, ClientID: id, Address: "10.0.0.1:5000",
				Subscriptions: []body.Subscription{{Topic: "orders", Expression: []string{"x||y", " y || x"}[i]}},
			}
			client.Channels = append(client.Channels, client.Channel)
			client.Connections = append(client.Connections, Connection{Channel: client.Channel, Info: new(info)})
		}
		facts.Clients = append(facts.Clients, client)
	}
	return facts
}

func queuesOfB(f Facts) map[body.MessageQueue]body.QueueInfo {
	return f.Clients[1].Connections[0].Info.Queues
}

func findings(earlier, later Facts) (lines []string) {
	seen := Examine(later).After(Examine(earlier).After(Examination{}))
	for seen.NeedsAnotherLook() {
		seen = Examine(later).After(seen)
	}
	for _, finding := range seen.Diagnosis().Findings {
		lines = append(lines, string(finding.Kind)+": "+finding.Message)
	}
	return lines
}

func TestEachFaultYieldsItsFindingAndNoOther(t *testing.T) {
	require.Empty(t, findings(healthy(t), healthy(t)))
	require.False(t, Examine(healthy(t)).After(Examination{}).NeedsAnotherLook())
	for want, damage := range map[string]func(*Facts){
		"no-members: no consumer is online":                   func(f *Facts) { f.Clients = nil },
		"unreachable-node: node n3 ":                          func(f *Facts) { f.UnreachableNodes = []string{"n3"} },
		"clashing-client-id: client id b ":                    func(f *Facts) { f.Clients[1].Connections[1].Info.Properties.StartMillis = "2" },
		"different-subscriptions: ":                           func(f *Facts) { f.Clients[1].Subscriptions[0].Expression = "z" },
		"no-owner: queues 2-3 of orders: ":                    func(f *Facts) { clear(queuesOfB(*f)) },
		"two-owners: queue 0 of orders: ":                     func(f *Facts) { queuesOfB(*f)[queue(0)] = body.QueueInfo{} },
		"offset-not-stored: queue 2 ":                         func(f *Facts) { queuesOfB(*f)[queue(2)] = body.QueueInfo{Offset: 15} },
		"stalled: queue 2 of orders: client b has not pulled": func(f *Facts) { queuesOfB(*f)[queue(2)] = body.QueueInfo{Offset: 10, LastPullMillis: 1} },
		"stalled: queue 2 of orders: client b is behind":      func(f *Facts) { queuesOfB(*f)[queue(2)] = body.QueueInfo{Offset: 10} },
		"silent-client: client b ": func(f *Facts) {
			f.Clients[1].Connections = []Connection{{Channel: f.Clients[1].Channel, Missed: "it did not answer in time"}}
		},
		"consumption-disabled: ": func(f *Facts) {
			*f = healthy(t, fsm.PutGroups{Broker: "b", Groups: []fsm.GroupConfig{{Name: "billing"}}})
		},
	} {
		facts := healthy(t)
		damage(&facts)
		lines := findings(facts, facts)
		require.Len(t, lines, 1, "%s: %v", want, lines)
		require.Contains(t, lines[0], want)
	}
}

func TestARebalanceOrAMovingOffsetIsNoFault(t *testing.T) {
	rebalancing, ahead, further := healthy(t), healthy(t), healthy(t)
	clear(queuesOfB(rebalancing))
	queuesOfB(ahead)[queue(2)] = body.QueueInfo{Offset: 11}
	queuesOfB(further)[queue(2)] = body.QueueInfo{Offset: 12}
	require.Empty(t, findings(healthy(t), rebalancing))
	require.Empty(t, findings(ahead, further))
	moving := healthy(t, fsm.ResetOffsets{
		Options: fsm.ChangeOptions{Members: map[string][]string{"billing": {"a", "b"}}},
		Offsets: []fsm.QueueOffset{{QueueKey: fsm.QueueKey{RowKey: fsm.RowKey{Group: "billing", Broker: "b", Topic: "orders"}, Queue: 2}}},
	})
	clear(queuesOfB(moving))
	require.Empty(t, findings(moving, moving))
	require.Equal(t, []api.Owner{{ClientID: "b", Offset: new(int64(12))}}, Examine(further).Diagnosis().Queues[2].Owners)
}

func TestQueueIDsAreWrittenAsRanges(t *testing.T) {
	require.Equal(t, "queues 0-2, 5, 7-8", nameQueues([]int32{0, 1, 2, 5, 7, 8}))
}
