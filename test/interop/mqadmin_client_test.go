//go:build interop

package interop

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// pinned returns tools that talk to g.broker and no other node.
func pinned(t *testing.T, g *target, r release) tools {
	t.Helper()
	p := startTap(t, []string{g.nameServer}, []string{g.broker})
	return tools{&target{nameServer: p.nameServer, broker: p.broker, cluster: g.cluster}, r}
}

// The node that the tools ask holds no consumer's connection, so it has to forward 223 and 307.
func TestToolsSeeConsumersOnOtherNodes(t *testing.T) {
	t.Parallel()
	g := startTarget(t)
	g.createTopic(t, "orders", len(libraries))
	g.createGroup(t, "billing", "orders", 40, 41, 42)
	if g.cluster == nil {
		g.send(t, "orders", 40, 41, 42)
	}
	var members []client
	for i, library := range libraries {
		p := startTap(t, []string{g.nameServer}, []string{g.otherBroker(i)})
		members = append(members, startClient(t, library, push, p.nameServer, "billing"))
	}
	queueOf := map[string]int{} // by client id
	eventually(t, func(c *assert.CollectT) {
		var owned []int
		for _, m := range members {
			queues := m.queues(c)
			require.Len(c, queues, 1)
			owned = append(owned, queues...)
		}
		require.ElementsMatch(c, []int{0, 1, 2}, owned)
	})
	await(t, "the follower knows every member", func() bool { return len(g.members(t, "billing")) == len(members) })
	var statusRows []string
	for _, m := range members {
		id, queue := m.idAmong(g.members(t, "billing")), m.queues(t)[0]
		queueOf[id] = queue
		statusRows = append(statusRows, fmt.Sprintf("%s orders %d %d", id, queue, 40+queue))
	}

	for _, r := range releases {
		a := pinned(t, g, r)
		a.run(t, "consumerConnection -g billing").has(t, "java4-… JAVA V4_9_7", "java5-… JAVA", "go-… GO V4_5_2",
			"orders *", "ConsumeType: CONSUME_PASSIVELY", "MessageModel: CLUSTERING")
		a.run(t, "consumerProgress").has(t, "billing 3 V4_5_2 PUSH CLUSTERING")
		a.run(t, "consumerProgress -g billing -s true").has(t, "orders broker-a 0 40 40")

		summary := a.run(t, "consumerStatus -g billing")
		for id, queue := range queueOf {
			summary.has(t, id)
			a.run(t, "consumerStatus -g billing -i "+id).
				has(t, "#Consumer Offset#", fmt.Sprintf("orders broker-a %d %d", queue, 40+queue))
		}

		// After a rebalance, a client's own table is off until its old pulls have ended:
		// Java lists queues that it has given up, and Go forgets those that it kept.
		for clientID, want := range map[string][]string{"": statusRows, strings.Fields(statusRows[0])[0]: statusRows[:1]} {
			eventually(t, func(c *assert.CollectT) {
				rows, err := a.api("getConsumeStatus", "orders", "billing", clientID)
				require.NoError(c, err)
				require.ElementsMatch(c, want, rows)
			})
		}

		if g.cluster != nil {
			_, err := a.api("getConsumeStatus", "orders", "nobody", "")
			require.ErrorContains(t, err, "No Any Consumer online in the consumer group: [nobody]")
		}
	}
}

func TestToolsSeeProducersOnOtherNodes(t *testing.T) {
	t.Parallel()
	g := startTarget(t)
	g.createTopic(t, "orders", 1)
	for i, library := range []*driver{java4, java5} {
		p := startTap(t, []string{g.nameServer}, []string{g.otherBroker(i)})
		// A producer sends heartbeats only to brokers that it has tried.
		_, err := library.do("send", startClient(t, library, producer, p.nameServer, "checkout").instance)
		if g.cluster != nil {
			require.ErrorContains(t, err, "CODE: 16")
		}
	}
	await(t, "both producers have sent a heartbeat", func() bool {
		reply := callOnce(t, g.broker, request(remoting.GetProducerConnections, "producerGroup", "checkout"))
		return strings.Count(string(reply.Body), "clientId") == 2
	})
	for _, r := range releases {
		pinned(t, g, r).run(t, "producerConnection -g checkout -t orders").has(t, "java4-… JAVA V4_9_7", "java5-… JAVA")
	}
}

// The Java tools read an unknown enum word as null, and some then fail on it.
func TestToolsListAClientFromTheFuture(t *testing.T) {
	t.Parallel()
	g := startGantry(t)
	g.createTopic(t, "orders", 1)
	g.createGroup(t, "billing", "orders", 40)

	heartbeat := request(remoting.Heartbeat, "newHeaderField", "x")
	heartbeat.Language, heartbeat.Version = "ZIG", 9000
	heartbeat.Body = []byte(`{"clientID":"future@1","newField":{"a":[1,null]},
		"producerDataSet":[{"groupName":"checkout","newField":1}],
		"consumerDataSet":[{"groupName":"billing","newField":true,
			"consumeType":"CONSUME_BY_TELEPATHY","messageModel":"MULTICASTING","consumeFromWhere":"CONSUME_FROM_YESTERDAY",
			"subscriptionDataSet":[{"topic":"orders","subString":"*","expressionType":"REGEX","subVersion":1,"newField":"x"}]}]}`)
	reply := call(t, dial(t, g.otherBroker(0), nil), heartbeat)
	require.Equal(t, remoting.Success, reply.Code, reply.Remark)
	await(t, "the follower knows the client", func() bool { return len(g.members(t, "billing")) == 1 })

	for _, r := range releases {
		a := pinned(t, g, r)
		connections := a.run(t, "consumerConnection -g billing")
		connections.has(t, "future@1 … OTHER", "orders *")
		connections.lacks(t, "null")
		a.run(t, "consumerProgress").has(t, "billing 1")
		a.run(t, "producerConnection -g checkout -t orders").has(t, "future@1 … OTHER")
	}
}
