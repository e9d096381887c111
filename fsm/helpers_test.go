package fsm

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

const broker = "broker-a"

// replica applies commands as a node would, through their stored form.
type replica struct {
	*Machine
	t     require.TestingT
	index uint64
	now   int64
}

func newReplica(t require.TestingT) *replica {
	return &replica{Machine: New(), t: t, now: 1700000000000}
}

// withOrders returns a replica that has a topic of four queues.
func withOrders(t *testing.T) *replica {
	t.Helper()
	r := newReplica(t)
	r.must(putTopic("orders", 4))
	return r
}

func (r *replica) applyStamped(stamp Stamp, commands ...Command) Outcome {
	r.index++
	outcome, err := r.Apply(r.index, Entry{Stamp: stamp, UnixMillis: r.now, Commands: commands}.Encode())
	require.NoError(r.t, err)
	return outcome
}

func (r *replica) applyAll(commands ...Command) []Result {
	return r.applyStamped(Stamp{Node: "n1", Boot: 1, Sequence: r.index + 1}, commands...).Results
}

func (r *replica) apply(command Command) Result { return r.applyAll(command)[0] }

func (r *replica) must(command Command) Result {
	result := r.apply(command)
	require.NoError(r.t, result.Err())
	return result
}

// store commits offsets to queues 0, 1, … and skips NoOffset.
func (r *replica) store(group, topic string, offsets ...int64) {
	var commits Commits
	for queue, offset := range offsets {
		commits = append(commits, Commit{QueueKey: key(group, topic, int32(queue)), Offset: offset})
	}
	require.Empty(r.t, r.must(commits).Denied)
}

// accepts reports whether a commit to billing on orders is stored.
func (r *replica) accepts(queue int32, offset int64, by Sender) bool {
	return len(r.must(Commits{{QueueKey: key("billing", "orders", queue), Offset: offset, Sender: by}}).Denied) == 0
}

// offsets returns a group's row on orders.
func (r *replica) offsets(group string) []int64 {
	return r.View().Row(key(group, "orders", 0).RowKey).Offsets
}

func (r *replica) change(id uint64) Change {
	change, refusal := r.View().Change(id)
	require.Nil(r.t, refusal)
	return change
}

func snapshotOf(t require.TestingT, s *State) []byte {
	var data bytes.Buffer
	require.NoError(t, s.WriteSnapshot(&data))
	return data.Bytes()
}

func key(group, topic string, queue int32) QueueKey {
	return QueueKey{RowKey: RowKey{Group: group, Broker: broker, Topic: topic}, Queue: queue}
}

func putTopic(name string, queues int32) PutTopics {
	return PutTopics{Broker: broker, Topics: []TopicConfig{NewTopicConfig(name, queues)}}
}

// resetTo moves billing on orders, queue by queue.
func resetTo(members []string, offsets ...int64) ResetOffsets {
	reset := ResetOffsets{Options: ChangeOptions{Members: map[string][]string{"billing": members}}}
	for queue, offset := range offsets {
		reset.Offsets = append(reset.Offsets, QueueOffset{key("billing", "orders", int32(queue)), offset})
	}
	return reset
}

func allRows(s *State) (rows []Row) {
	for r := range s.offsets.all() {
		rows = append(rows, Row{RowKey: r.RowKey, Offsets: r.offsets})
	}
	return rows
}
