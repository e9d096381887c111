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

var writeGolden = flag.String("write-golden", "", "write the files of this name in testdata; only for a format that has not been released")

// everyCommand uses each kind and each field, in an order in which all succeed.
func everyCommand() []Command {
	by := Audit{UnixMillis: 1700000000000, Actor: "ops", Address: "10.0.0.1:5000"}
	options := ChangeOptions{RequestID: "r1", Note: "a note", Members: map[string][]string{"audit": {"c@1"}}}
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
		CloneOffsets{Audit: by, Options: options, Source: "billing", Target: "audit", Topic: "orders", Subscribed: []string{"orders"}},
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
		stagedChunk{Parts: 2, Chunk: []byte("half")},
	}
}

// everyAttachedCommand is everyCommand for level 2.
func everyAttachedCommand() []Command {
	by, q := Audit{UnixMillis: 1700000000000, Actor: "ops"}, key("billing", "orders", 1)
	topics := []ConfigChange[TopicConfig]{{Scope: broker, Name: "orders", After: new(NewTopicConfig("orders", 2))}}
	groups := []ConfigChange[GroupConfig]{{Scope: broker, Name: "billing", After: new(NewGroupConfig("billing"))}}
	points := TruncationPoints{Topics: []TopicPoints{{Topic: "orders", Ends: []int64{0, 45}, Shorter: true}}, Members: map[string][]string{"billing": {"c@1"}}, Cause: "a failover"}
	sent := Delivery{Subject: q.Subject(), Change: 2, Stage: Sent, StageMillis: 1, Problem: "p", Queues: []DeliveredQueue{{1, 45, 40, true}}, AtMillis: new(int64(7)), Online: true}
	return []Command{
		RaiseLevel{Level: 2},
		RegisterMaster{Audit: by, Broker: broker, Cluster: "c", Master: Master{masterAddress, 1}, ClusterID: "k"},
		Observe{
			Audit: by, Broker: broker, Revision: 2, Slaves: []string{"10.0.0.2:10911"}, Topics: topics, Groups: groups, Offsets: []Move{{q, NoOffset, 50}},
			Ends: []QueueEnds{{Address: masterAddress, Topic: "orders", Ends: []int64{0, 60}}}, Owners: []Ownership{{Group: "pop", Broker: broker, Owner: OwnerPOP, Direct: 1}},
			Lost: []Loss{{key("audit", "orders", 0).Record(), 3}}, Found: []RecordKey{q.Record()},
		},
		RegisterMaster{Audit: by, Broker: broker, Revision: 3, Cluster: "c", Master: Master{masterAddress, 2}, ClusterID: "k", Points: points},
		ResetOffsets{Audit: by, Options: ChangeOptions{AtMillis: new(int64(7))}, Offsets: []QueueOffset{{q, 40}}},
		AdvanceDeliveries{Steps: []DeliveryStep{{Waiting, sent}}},
		RegisterMaster{Audit: by, Broker: "broker-b", Master: Master{"10.0.0.3:10911", 1}, ClusterID: "k"},
		PutTopics{Audit: by, Broker: broker, AlsoOn: []string{"broker-b"}, Topics: []TopicConfig{NewTopicConfig("spare", 1)}},
		DeleteTopic{Audit: by, Broker: broker, AlsoOn: []string{"broker-b"}, Name: "spare"},
		ResolveDrift{Audit: by, Kind: ChangeRepair, Push: Findings{Topics: []ConfigChange[TopicConfig]{{Scope: broker, Name: "orders"}}}, Take: Findings{Groups: groups}, Cancel: []Subject{{Broker: broker}}, Release: []string{broker}},
		DeleteGroup{Audit: by, Broker: broker, Name: "billing"},
		ClaimGroup{Broker: broker, Group: "billing"},
		Relay{Broker: broker, Node: "n1", Address: "10.0.0.9:9900"},
		ForgetBroker{Audit: by, Broker: "broker-b", KeepRecords: true},
	}
}

// everyLineageCommand is everyCommand for what level 3 keeps of queues' histories.
func everyLineageCommand() []Command {
	by, q := Audit{UnixMillis: 1700000000000, Actor: "ops"}, key("billing", "orders", 1)
	return []Command{
		RaiseLevel{Level: LineageLevel},
		RegisterMaster{Audit: by, Broker: broker, Master: Master{masterAddress, 1}, ClusterID: "k"},
		Observe{
			Audit: by, Broker: broker, Revision: 2, Offsets: []Move{{q, NoOffset, 50}},
			Topics: []ConfigChange[TopicConfig]{{Scope: broker, Name: "orders", After: new(NewTopicConfig("orders", 2))}},
			Ends:   []QueueEnds{{masterAddress, "orders", []int64{5, 60}, []int64{0, 1700000000001}}},
			Table:  &TopicTable{Version: TableVersion{1, 2, 3}, Static: []string{"spread"}},
		},
		RegisterMaster{Audit: by, Broker: broker, Revision: 3, Master: Master{masterAddress, 1}, ClusterID: "k", Again: true, Points: TruncationPoints{
			Topics: []TopicPoints{{Topic: "orders", Ends: []int64{Unbounded, 45}, Reach: []int64{0, 70}}}, Doubt: 10,
		}},
		SendBack{Queue: q.OnBroker(), StaleOffset: StaleOffset{Consumer: "cache c@2", Offset: 60}, Point: 45},
		PassTruncations{Queue: q.OnBroker(), Consumer: "cache c@1", Offset: 50, Index: 4},
		Commits{{QueueKey: key("audit", "orders", 1), Offset: 70, Basis: 3}, {QueueKey: key("search", "orders", 1), Offset: 46, Basis: 4, Advance: true, Got: Anchor{Offset: 900, StoreMillis: 1700000000000}}},
		PairSlots{Ports: 8},
		NoteRemains{Firsts: []QueueAnchor{{Queue{broker, "gone", 0}, Anchor{1, 1700000000000}}}},
	}
}

// everyOperatorCommand is everyCommand for level 3's jobs, plans and records of outside resets.
func everyOperatorCommand() []Command {
	by, q := Audit{UnixMillis: 1700000000000, Actor: "ops"}, key("billing", "orders", 1)
	redrive := Redrive{Group: "billing", Filter: LetterFilter{1, 2, "orders", "k"}, Rate: 5, Again: true, Parts: []Part{{Broker: broker, From: 2, End: 9}}}
	part := Part{Broker: broker, From: 2, End: 9, Run: 7, Now: Cursor{5, 3, 1}, Marked: Cursor{4, 2, 1}, Settled: Cursor{1, 1, 0}, MarkedMillis: 1700000000000}
	return []Command{
		RaiseLevel{Level: JobLevel},
		putTopic("orders", 2),
		ResetOffsets{Audit: by, Options: ChangeOptions{Targets: []int64{7}}, Offsets: []QueueOffset{{q, 40}}, Parked: true},
		Commits{{QueueKey: q, Offset: 30, Sender: Sender{Address: "c@1 10.0.0.1:5000"}}},
		RegisterMaster{Audit: by, Broker: "broker-b", Master: Master{masterAddress, 1}, ClusterID: "k"},
		Observe{Audit: by, Broker: "broker-b", Revision: 5, Offsets: []Move{{NewQueueKey("broker-b", "audit", "orders", 0), NoOffset, 5}}, Stopped: []string{"audit"}},
		StartJob{Audit: by, Redrive: redrive},
		CancelJob{Audit: by, ID: 5},
		AdvanceJob{ID: 5, Problem: "p", End: Cancelled, Parts: []Part{part}},
	}
}

// everyHandoverCommand is everyCommand for level 3's pauses, handovers and whole clones.
func everyHandoverCommand() []Command {
	by, q, retries := Audit{UnixMillis: 1700000000000, Actor: "ops"}, key("blue", "orders", 1), key("blue", RetryTopic("blue"), 0)
	blue := NewGroupConfig("blue")
	blue.RetryMaxTimes = 3
	return []Command{
		RaiseLevel{Level: JobLevel},
		RegisterMaster{Audit: by, Broker: broker, Master: Master{masterAddress, 1}, ClusterID: "k"},
		Observe{
			Audit: by, Broker: broker, Revision: 2, Offsets: []Move{{retries, NoOffset, 2}, {q, NoOffset, 50}},
			Topics: []ConfigChange[TopicConfig]{{Scope: broker, Name: "orders", After: new(NewTopicConfig("orders", 2))}, {Scope: broker, Name: retries.Topic, After: new(blue.RetryTopicConfig())}},
			Groups: []ConfigChange[GroupConfig]{{Scope: broker, Name: "blue", After: &blue}}, Owners: []Ownership{{Group: "blue", Broker: broker, Unlisted: true}},
		},
		PauseGroup{Pause: Pause{Group: "spare", Audit: by, UntilMillis: 9}, Like: "blue"},
		ResumeGroup{Audit: by, Group: "spare", UntilMillis: 9},
		CloneOffsets{Audit: by, Source: "blue", Target: "copy", Settings: true, RetryMillis: 5},
		MoveByTool{Address: "10.0.0.1:5000", Offset: QueueOffset{key("copy", "orders", 1), 20}, Members: []string{"c@1"}},
		StartHandover{Audit: by, Handover: Handover{Source: "blue", Target: "green", GiveUpMillis: 7, RetryMillis: 5}},
		AdvanceHandover{ID: 5, To: Cloning, Problem: "p", Members: []string{"c@2"}, Subscribed: []string{"orders"}},
		AdvanceHandover{ID: 5, Step: 1, To: Starting},
		AdvanceHandover{ID: 5, Step: 2, To: HandedOver},
		AdvanceJob{ID: 5, Step: 3, UntilMillis: 1800000000000, Parts: []Part{{Broker: broker, Topic: retries.Topic, From: 2, End: 4, POP: true, Now: Cursor{Read: 2, Sent: 1}}}},
	}
}

func entriesOf(commands []Command) (entries [][]byte) {
	for i, command := range commands {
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

// openGolden checks that a stored log still leads to its stored snapshot, and returns that
// with the kinds of command in the log.
func openGolden(t *testing.T, name string, commands []Command) (*State, map[kind]bool) {
	t.Helper()
	logPath, snapshotPath := "testdata/"+name+".log.hex", "testdata/"+name+".snapshot"
	if *writeGolden == name {
		var lines []byte
		for _, entry := range entriesOf(commands) {
			lines = append(hex.AppendEncode(lines, entry), '\n')
		}
		require.NoError(t, os.WriteFile(logPath, lines, 0o600))
		require.NoError(t, os.WriteFile(snapshotPath, snapshotOf(t, replay(t, entriesOf(commands))), 0o600))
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
	snapshot, err := os.ReadFile(snapshotPath)
	require.NoError(t, err)
	stored, err := ReadSnapshot(bytes.NewReader(snapshot))
	require.NoError(t, err)
	require.Equal(t, stored.Hash(), replay(t, entries).Hash())
	return stored, kinds
}

func TestTheLogAndSnapshotOfLevel3StillMeanTheSame(t *testing.T) {
	stored, _ := openGolden(t, "level3", everyLineageCommand())
	q := key("billing", "orders", 1)
	require.Equal(t, []Truncation{{45, 80, Moment{4, 1700000000000}, true, false, 45, []string{"cache c@1"}}}, stored.Lineage(q.OnBroker()).Truncations)
	require.Equal(t, Master{masterAddress, 1}, stored.Lineage(key("", "orders", 0).OnBroker()).Unverified)
	require.Equal(t, []int64{45, NoOffset, 46}, []int64{stored.Offset(q), stored.Offset(key("audit", "orders", 1)), stored.Offset(key("search", "orders", 1))})
}

func TestTheJobsAndRecordsOfLevel3StillMeanTheSame(t *testing.T) {
	stored, _ := openGolden(t, "level3-jobs", everyOperatorCommand())
	require.Equal(t, Passes{{2, 7, LetterFilter{1, 2, "orders", "k"}, 2}}, stored.Passes(broker, "billing"))
	var kinds []ChangeKind
	for change := range stored.History() {
		kinds = append(kinds, change.Kind)
	}
	require.Equal(t, []ChangeKind{ChangeCancel, ChangeRedrive, ChangeForward, ChangeRewind, ChangeSkip, ChangeTopics}, kinds)
}

func TestTheHandoversOfLevel3StillMeanTheSame(t *testing.T) {
	stored, kinds := openGolden(t, "level3-handovers", everyHandoverCommand())
	for k := kindPauseGroup; k <= kindMoveByTool; k++ {
		require.True(t, kinds[k], "command %d", k)
	}
	pause, _ := stored.Pause("blue")
	require.Equal(t, "green", pause.Successor)
	require.Equal(t, []int64{0, 50}, stored.Row(key("green", "orders", 0).RowKey).Offsets)
	require.Equal(t, []int64{NoOffset, 20}, stored.Row(key("copy", "orders", 0).RowKey).Offsets)
	for _, name := range []string{"spare", "copy", "green"} {
		g, _ := stored.Group(broker, name)
		require.Equal(t, []any{int32(3), true}, []any{g.RetryMaxTimes, g.ConsumeEnable}, name)
	}
	require.Len(t, slices.DeleteFunc(stored.ActiveJobs(), func(j Job) bool { return !j.Forwarding() }), 2)
}

func TestTheLogAndSnapshotOfLevel2StillMeanTheSame(t *testing.T) {
	stored, kinds := openGolden(t, "level2", everyAttachedCommand())
	for k := kindRegisterMaster; k <= kindForgetBroker; k++ {
		require.True(t, kinds[k], "command %d", k)
	}
	q := key("billing", "orders", 1)
	require.EqualValues(t, 40, stored.Offset(q))
	require.EqualValues(t, 60, stored.KnownEnd(broker, "orders", 1))
	delivery, _ := stored.Delivery(q.Subject())
	require.Equal(t, Sent, delivery.Stage)
	require.Equal(t, OwnerGantry, stored.Ownership(broker, "billing").Owner)
}

func TestTheLogAndSnapshotOfFormat1StillMeanTheSame(t *testing.T) {
	stored, kinds := openGolden(t, "format1", everyCommand())
	require.Len(t, kinds, int(kindLoad))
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
		"commit flag": command(kindCommits, "\x01\x80\x10"),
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
	entries := entriesOf(slices.Concat(everyCommand(), everyAttachedCommand(), everyHandoverCommand()))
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
