//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	examinedGroups, groupsPerClient = 5000, 100
	examinedQueues                  = 4
	deadLetters                     = 100_000
)

func examinedGroup(i int) string { return fmt.Sprintf("service-%04d", i) }

func attachTo(b *testing.B, broker realBroker, group string) *harness.Cluster {
	b.Helper()
	gantry := harness.StartCluster(b, 3, "--attach", broker.nameServer.Addr, "--manage")
	require.Eventually(b, func() bool { return gantry.Ctl("group", "describe", group).Code == 0 }, 2*time.Minute, time.Second)
	return gantry
}

func sendTo(topic string, queue int, content string) *remoting.Command {
	send := harness.Request(remoting.SendMessage, "producerGroup", "bench", "topic", topic, "queueId", queue, "defaultTopic", "TBW102",
		"defaultTopicQueueNums", 4, "sysFlag", 0, "bornTimestamp", 1, "flag", 0, "properties", "RETRY_TOPIC\x01orders\x02")
	send.Body = []byte(content)
	return send
}

// BenchmarkDoctor examines 5,000 groups that all have lag: offline, and then with a direct member each.
func BenchmarkDoctor(b *testing.B) {
	r, broker := newRow(b, "The doctor on 5,000 groups"), startBroker(b)
	broker.Kill()
	writeExaminedGroups(b, filepath.Join(broker.Store(), "config"))
	broker.Launch(b)
	broker.AwaitRegistered(b)
	tool := harness.Dial(b, broker.Addr)
	for queue := range examinedQueues {
		tool.Succeed(sendTo("orders", queue, "waiting"))
	}
	gantry := attachTo(b, broker, examinedGroup(examinedGroups-1))
	examine := func(name string, want api.FindingKind) {
		took, peer := r.series("group doctor, "+name, "s"), r.series("consumerProgress's requests, "+name, "s")
		for range *rounds {
			start := time.Now()
			for i := range examinedGroups {
				tool.Succeed(harness.Request(remoting.GetConsumeStats, "consumerGroup", examinedGroup(i)))
				tool.Call(harness.Request(remoting.GetConsumerConnections, "consumerGroup", examinedGroup(i)))
			}
			peer.add(time.Since(start).Seconds())
			start = time.Now()
			output := gantry.Ctl("group", "doctor", "--blocked-after", "10s", "-o", "json")
			took.add(time.Since(start).Seconds())
			var checkup api.Checkup
			require.NoError(b, json.Unmarshal([]byte(output.Stdout), &checkup), output.Stderr)
			require.Len(b, checkup.Groups, examinedGroups)
			require.Negative(b, slices.IndexFunc(checkup.Groups, func(d api.Diagnosis) bool { return d.Findings[0].Kind != want }), checkup.Groups[0])
		}
		r.atMost(name+", s", took.median(), 10)
	}
	examine("all offline", api.FindingNoMembers)
	listed := r.series("group list", "s")
	for range *rounds {
		start := time.Now()
		gantry.Ctl("group", "list").OK()
		listed.add(time.Since(start).Seconds())
	}
	joinBlocked(b, broker.Addr)
	examine("all blocked", api.FindingBlocked)
}

func writeExaminedGroups(b *testing.B, dir string) {
	b.Helper()
	topics := body.TopicTable[fsm.TopicConfig]{Topics: map[string]fsm.TopicConfig{"orders": fsm.NewTopicConfig("orders", examinedQueues)}}
	groups, offsets := body.GroupTable[fsm.GroupConfig]{Groups: map[string]fsm.GroupConfig{}}, body.OffsetTable{Offsets: map[string]map[int32]int64{}}
	for i := range examinedGroups {
		group := fsm.NewGroupConfig(examinedGroup(i))
		groups.Groups[group.Name], topics.Topics[fsm.RetryTopic(group.Name)] = group, group.RetryTopicConfig()
		offsets.Offsets["orders@"+group.Name] = map[int32]int64{0: 0, 1: 1, 2: 1, 3: 1}
	}
	require.NoError(b, os.MkdirAll(dir, 0o700))
	for name, table := range map[string]any{"topics.json": topics, "subscriptionGroup.json": groups, "consumerOffset.json": offsets} {
		require.NoError(b, os.WriteFile(filepath.Join(dir, name), marshal(b, table), 0o600))
	}
}

// joinBlocked gives each group a member that has long been stuck on the first message of queue 0.
func joinBlocked(b *testing.B, address string) {
	b.Helper()
	now, info := time.Now().UnixMilli(), body.RunningInfo{Queues: map[body.MessageQueue]body.QueueInfo{}}
	for queue := range int32(examinedQueues) {
		info.Queues[body.MessageQueue{BrokerName: brokerName, Topic: "orders", QueueID: queue}] = body.QueueInfo{
			Offset: int64(min(queue, 1)), Buffered: int64(1 - min(queue, 1)), LastPullMillis: now + time.Hour.Milliseconds(), LastConsumeMillis: 1,
		}
	}
	answer := marshal(b, info)
	for first := 0; first < examinedGroups; first += groupsPerClient {
		var beat body.Heartbeat
		require.NoError(b, fastjson.Unmarshal(heartbeatOf(b, first, "").Body, &beat))
		beat.Consumers = nil
		for i := first; i < first+groupsPerClient; i++ {
			var own body.Heartbeat
			require.NoError(b, fastjson.Unmarshal(heartbeatOf(b, first, examinedGroup(i), "orders").Body, &own))
			beat.Consumers = append(beat.Consumers, own.Consumers...)
		}
		heartbeat := &remoting.Command{Code: remoting.Heartbeat, Version: 407, Body: marshal(b, beat)}
		client := harness.Dial(b, address, func(question *remoting.Request) { question.Reply(&remoting.Command{Body: answer}) })
		client.Succeed(heartbeat)
		go func() {
			for wait.Pause(b.Context(), 30*time.Second) {
				_, _ = client.Conn.Call(b.Context(), heartbeat) // The diagnosis shows a member that is gone.
			}
		}()
	}
}

// BenchmarkRedrive sends 100,000 dead letters of 1 KiB as fast as it may, and kills the leader on the way.
func BenchmarkRedrive(b *testing.B) {
	r, broker := newRow(b, "A redrive of 100,000 dead letters"), startBroker(b)
	broker.createGroup("billing")
	broker.createTopic("%DLQ%billing", 1)
	tool, start := harness.Dial(b, broker.Addr), time.Now()
	for range deadLetters {
		tool.Succeed(sendTo("%DLQ%billing", 0, strings.Repeat("x", 1024)))
	}
	r.series("one producer, a message at a time", "/s").add(deadLetters / time.Since(start).Seconds())
	gantry := attachTo(b, broker, "billing")
	r.series("peak memory of the fullest node, before", "MiB").add(peakMiB(b, gantry))

	var started api.Change
	start = time.Now()
	gantry.Ctl("dlq", "redrive", "billing", "--rate", "10000", "--yes", "--detach", "-o", "json").Decode(&started)
	job := *started.Job
	for leader := gantry.Leader(); job.Sent < deadLetters/2; time.Sleep(100 * time.Millisecond) {
		leader.Get(fmt.Sprint("/v1/jobs/", job.ID), &job)
	}
	peak := peakMiB(b, gantry)
	gantry.Leader().Kill()
	gantry.Start()
	gantry.Ctl("job", "show", fmt.Sprint(job.ID), "--follow").OK()
	r.series("redrive", "/s").add(deadLetters / time.Since(start).Seconds())
	r.series("peak memory of the fullest node, after", "MiB").add(max(peak, peakMiB(b, gantry)))

	var arrived, last int64
	require.Eventually(b, func() bool { // They wait out a delay first.
		last = arrived
		arrived, _ = strconv.ParseInt(tool.Succeed(harness.Request(remoting.GetMaxOffset, "topic", "%RETRY%billing", "queueId", 0)).Fields.Get("offset"), 10, 64)
		return arrived >= deadLetters && arrived == last
	}, 2*time.Minute, 2*time.Second)
	r.atMost("repeated after one leader kill", float64(arrived-deadLetters), 100)
}
