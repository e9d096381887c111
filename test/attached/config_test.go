package attached_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func TestAnUndoRemovesFromTheBrokerWhatItsChangeMade(t *testing.T) {
	s, second := startPair(t, simulator.BrokerConfig{})
	s.Append(s.q, 5)
	s.master().Commit("billing", "orders", 0, 3)
	s.master().PutGroup(fsm.NewGroupConfig("standing"))
	topics, groups, offsets := s.master().Topics(), s.master().Groups(), s.master().Offsets()
	require.Contains(t, s.run("topic create refunds --queues 3 --dry-run").OK(), "+ topic refunds on broker-b: readQueueNums 3, writeQueueNums 3")
	for _, command := range []string{"topic create refunds", "group create audit", "offset clone billing fresh --offsets-only", "offset clone billing standing --offsets-only",
		"group update billing --retry-max-times 9", "group delete billing --with-offsets", "broker add broker-b --like broker-a"} {
		id := s.must("%s", command).ID
		s.awaitInSync()
		s.must("undo %d", id)
		s.AwaitPoll()
		s.awaitInSync()
		require.Equal(t, topics, s.master().Topics(), command)
		require.Equal(t, groups, s.master().Groups(), command)
		require.Equal(t, offsets, s.master().Offsets(), command)
		require.Zero(t, len(second.Topics())+len(second.Groups())+len(second.Offsets()), command)
	}
}

func TestAnUndoThatDestroysMessagesNeedsConsent(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	id := s.must("topic create refunds --queues 1").ID
	s.awaitInSync()
	s.Append(s.Queue("refunds", 0), 7)
	s.master().Commit("billing", "refunds", 0, 2)
	plan := s.run(fmt.Sprint("undo --dry-run ", id)).Stderr
	require.Contains(t, plan, "destroys the messages of refunds for good, 7 at the last poll; unread messages: billing 5")
	require.Contains(t, plan, "did not make, of groups: billing")
	require.ErrorContains(t, s.Leader().Call(t.Context(), "POST", "/v1/undo", api.UndoRequest{ID: id}, nil), "consent with destroy")
	require.Contains(t, s.master().Topics(), "refunds")
}

func TestDeletingAGroupCountsWhatItLeaves(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	s.Append(s.q, 5)
	for topic, count := range map[string]int{"%RETRY%billing": 2, "%DLQ%billing": 1} {
		s.master().CreateTopic(topic, 1)
		s.Append(s.Queue(topic, 0), count)
	}
	s.master().Commit("billing", "%RETRY%billing", 0, 0)
	c := s.joined("billing", s.Direct())
	require.Contains(t, s.run("group delete billing --yes").Stderr, "has consumers online")
	require.NoError(t, c.Leave(t.Context()))

	plan := s.run("group delete billing --dry-run").Stderr
	require.Contains(t, plan, "leaves unread: messages 5, retries that are due 2, dead letters 1")
	require.Contains(t, plan, "--with-topics deletes them too: %DLQ%billing, %RETRY%billing")
	require.NotContains(t, s.run("topic list").OK(), "%DLQ%")
	require.Contains(t, s.run("topic list --all").OK(), "%DLQ%billing")
	s.must("group delete billing --with-offsets --with-topics")
	s.AwaitPoll()
	s.awaitInSync()
	require.Len(t, s.master().Topics(), 1)
	require.Empty(t, s.master().Groups())
	require.Empty(t, s.master().Offsets())
}

func TestBrokerNamesThatDisagreeAreReported(t *testing.T) {
	s, second := startPair(t, simulator.BrokerConfig{})
	s.must("topic create orders --broker broker-b --write-queues 1")
	s.awaitInSync() // The new queue's offset brings the group with it.
	s.must("group update billing --broker broker-b --consume-broadcast-enable=false")
	s.awaitInSync()
	drift := s.run("drift").OK()
	require.Regexp(t, `topic orders +writeQueueNums +broker-a=2,broker-b=1`, drift)
	require.Regexp(t, `group billing +consumeBroadcastEnable +broker-a=true,broker-b=false`, drift)
	require.NotContains(t, drift, "retryMaxTimes", "it takes after itself")
	require.Regexp(t, `orders +broker-a,broker-b +2 +2,1 +6`, s.run("topic list").OK())

	s.must("topic update orders --queues 2")
	s.must("group update billing --consume-broadcast-enable")
	require.NotContains(t, s.run("drift").Stdout, "disagree")
	scene.AwaitValue(t, [3]int32{2, 2, 6}, func() [3]int32 { return shape(second) })
}

func TestATopicIsIdleByItsLastMessage(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	for _, topic := range []string{"unread", "empty"} {
		s.master().CreateTopic(topic, 1)
	}
	s.Append(s.q, 1)
	s.Append(s.Queue("unread", 0), 1)
	s.AwaitPoll()
	idle := func(length string) (names []string) {
		var list api.Topics
		s.run("topic list -o json --idle " + length).Decode(&list)
		for _, topic := range list.Topics {
			names = append(names, topic.Name)
		}
		return names
	}
	require.Equal(t, []string{"empty"}, idle("1d"))
	require.Equal(t, []string{"empty", "orders", "unread"}, idle("1ms"))
}

func TestAnImportIsRefusedForAttributesThatABrokerWouldRefuse(t *testing.T) {
	s, _ := startPair(t, simulator.BrokerConfig{})
	path := filepath.Join(t.TempDir(), "topics.json")
	for attributes, cause := range map[string]string{`"reserve.tme":"1"`: "unknown key", `"queue.type":"BatchCQ"`: "fixed at creation"} {
		text := `{"topicConfigTable":{"orders":{"topicName":"orders","readQueueNums":2,"writeQueueNums":2,"perm":6,"attributes":{` + attributes + `}}}}`
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		require.Contains(t, s.Ctl("import", path, "--broker", "broker-a", "--yes").Stderr, cause)
	}
	require.Contains(t, s.run("topic update orders --perm 4 --dry-run").OK(), "~ topic orders on broker-a: perm 6 -> 4")
}
