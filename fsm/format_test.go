package fsm

import (
	"bytes"
	"encoding/hex"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var writeGolden = flag.Bool("write-golden", false, "write the files in testdata; only for a format that has not been released")

// everyCommand uses each kind and each field, in an order in which all succeed.
func everyCommand() []Command {
	by := Audit{UnixMillis: 1700000000000, Actor: "ops", Address: "10.0.0.1:5000"}
	terms := Terms{RequestID: "r1", Note: "a note", Members: map[string][]string{"audit": {"c@1"}}}
	topic, group, q := NewTopicConfig("orders", 4), NewGroupConfig("billing"), key("billing", "orders", 1)
	topic.Attributes = Attributes{"+message.type": "FIFO"}
	group.RetryPolicy = RetryPolicy{Type: "EXPONENTIAL", Exponential: &ExponentialRetries{new(int64(1)), new(int64(2)), new(int64(3))}, Customized: &CustomizedRetries{[]int64{4}}}
	group.Subscriptions = []GroupSubscription{{"orders", "TAG", "*", 7}}
	return []Command{
		RaiseLevel{Level: 1},
		SetRoute{Nodes: []RouteNode{{"n1", "10.0.0.1:9876"}}},
		PutTopics{Audit: by, Broker: broker, Topics: []TopicConfig{topic, NewTopicConfig("spare", 1)}, MustBeNew: true},
		PutGroups{Audit: by, Broker: broker, Groups: []GroupConfig{group}},
		EnsureGroup{Audit: by, Broker: broker, Name: "audit"},
		Commits{{QueueKey: q, Offset: 1 << 53, Sender: Sender{Client: "c@1", Passed: 3}}, {QueueKey: q, Offset: 40, Sender: Sender{Client: "c@1"}}},
		CloneOffsets{Audit: by, Terms: terms, Source: "billing", Target: "audit", Topic: "orders", Subscribed: []string{"orders"}},
		Commits{{QueueKey: key("audit", "orders", 1), Offset: NoOffset, Sender: Sender{Client: "c@1", Passed: 7, Provisional: true}}},
		Commits{{QueueKey: q, Offset: 41, Sender: Sender{Tool: true, Address: by.Address}}},
		ResetOffsets{Audit: by, Offsets: []QueueOffset{{q, -1}}, Relative: true, BackOnly: true},
		AgeResets{Close: []ResetEpoch{{q.RowKey, 10}}, Lift: []ResetEpoch{{q.RowKey, 9}}},
		LockQueues{Client: "c@1", Queues: []QueueKey{q}},
		UnlockQueues{Client: "c@2", Queues: []QueueKey{q}},
		ExpireLocks{Leases: []Lease{{q, "c@1", 1}}},
		PutSetting{Audit: by, Setting: Setting{"ORDER_TOPIC_CONFIG", "orders", "broker-a:4"}},
		DeleteTopic{Audit: by, Broker: broker, Name: "spare", KeepOffsets: true},
		DeleteGroup{Audit: by, Broker: broker, Name: "billing", DeleteOffsets: true},
		Undo{Audit: by, ID: 9},
		Load{Audit: by, Kind: ChangeImport, Tables: EncodeTables(nil, nil, []Row{{RowKey{"legacy", broker, "a.b"}, []int64{7}}})},
		stage{Parts: 2, Chunk: []byte("half")},
	}
}

func everyEntry() (entries [][]byte) {
	for i, command := range everyCommand() {
		entries = append(entries, Entry{Stamp{"n1", 1, uint64(i + 1)}, 1700000000000, []Command{command}}.Encode())
	}
	return entries
}

func replay(t *testing.T, entries [][]byte) *State {
	t.Helper()
	m := New()
	for i, entry := range entries {
		outcome, err := m.Apply(uint64(i+1), entry)
		require.NoError(t, err)
		for _, result := range outcome.Results {
			require.NoError(t, result.Err(), "entry %d", i+1)
		}
	}
	return m.View()
}

func TestTheLogAndSnapshotOfFormat1StillMeanTheSame(t *testing.T) {
	const logPath, snapshotPath = "testdata/format1.log.hex", "testdata/format1.snapshot"
	if *writeGolden {
		var lines []byte
		for _, entry := range everyEntry() {
			lines = append(hex.AppendEncode(lines, entry), '\n')
		}
		require.NoError(t, os.WriteFile(logPath, lines, 0o600))
		require.NoError(t, os.WriteFile(snapshotPath, snapshotOf(t, replay(t, everyEntry())), 0o600))
	}
	lines, err := os.ReadFile(logPath)
	require.NoError(t, err)
	var entries [][]byte
	kinds := map[kind]bool{}
	for line := range strings.FieldsSeq(string(lines)) {
		data, err := hex.DecodeString(line)
		require.NoError(t, err)
		entry, err := DecodeEntry(data)
		require.NoError(t, err)
		entries, kinds[entry.Commands[0].kind()] = append(entries, data), true
	}
	require.Len(t, kinds, int(kindLoad))
	snapshot, err := os.ReadFile(snapshotPath)
	require.NoError(t, err)
	stored, err := ReadSnapshot(bytes.NewReader(snapshot))
	require.NoError(t, err)

	require.Equal(t, stored.Hash(), replay(t, entries).Hash())
	require.Equal(t, []int64{NoOffset, 40}, stored.Row(key("billing", "orders", 0).RowKey).Offsets)
	require.EqualValues(t, 1<<53, stored.QueueEnd(broker, "orders", 1))
	topic, _ := stored.Topic(broker, "orders")
	require.Equal(t, Attributes{"message.type": "FIFO"}, topic.Attributes)
}

func TestAnySnapshotThatIsCutShortOrGarbledIsRefusedAndChangesNothing(t *testing.T) {
	r := withOrders(t)
	r.store("billing", "orders", 1, 2)
	whole, hash := snapshotOf(t, r.View()), r.View().Hash()
	for i := range whole {
		garbled := slices.Clone(whole)
		garbled[i] ^= 0x10
		require.ErrorIs(t, r.Restore(bytes.NewReader(garbled)), ErrCorrupt, "byte %d", i)
		require.ErrorIs(t, r.Restore(bytes.NewReader(whole[:i])), ErrCorrupt, "%d bytes", i)
	}
	require.Equal(t, hash, r.View().Hash())
}

func TestWhatALaterVersionWroteIsNeverSkipped(t *testing.T) {
	header := Entry{Stamp: Stamp{Node: "n1"}}.Encode()
	command := func(k kind, payload string) []byte {
		return appendBytes(append(slices.Clone(header), byte(k)), payload)
	}
	for name, entry := range map[string][]byte{
		"version":     append([]byte{entryVersion + 1}, header[1:]...),
		"command":     command(99, "{}"),
		"field":       command(kindUndo, `{"id":1,"partly":true}`),
		"commit flag": command(kindCommits, "\x01\x80\x04"),
		"level":       command(kindRaiseLevel, `{"level":9}`),
	} {
		_, err := New().Apply(1, entry)
		require.ErrorIs(t, err, ErrNewerFormat, name)
	}
	for name, blocks := range map[string][]string{"version": {"\x02"}, "section": {"\x01", "future"}, "level": {"\x01", "meta", "\x0b" + `{"level":9}`}} {
		data := bytes.NewBufferString(snapshotMagic)
		w := blockWriter{out: data}
		for _, block := range blocks {
			w.write([]byte(block))
		}
		_, err := ReadSnapshot(data)
		require.ErrorIs(t, err, ErrNewerFormat, name)
	}
}

// An entry that panics would do so on every node, at every start.
func FuzzApplyNeverPanicsAndItsStateCanBeRestored(f *testing.F) {
	entries := everyEntry()
	for _, entry := range entries {
		f.Add(entry)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		m := New()
		m.state = replay(t, entries[:7])
		m.state.sessions = newTable(compareSessions)
		if _, err := m.Apply(8, data); err != nil {
			return
		}
		restored, err := ReadSnapshot(bytes.NewReader(snapshotOf(t, m.View())))
		require.NoError(t, err)
		require.Equal(t, m.View().Hash(), restored.Hash())
	})
}
