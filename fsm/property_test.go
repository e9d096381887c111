package fsm

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may still choose another.
	os.Exit(m.Run())
}

// Few names, so that commands collide often.

func anyKey(t *rapid.T) QueueKey {
	return key(rapid.SampledFrom([]string{"a", "b", "c"}).Draw(t, "group"), rapid.SampledFrom([]string{"x", "y"}).Draw(t, "topic"), rapid.Int32Range(0, 3).Draw(t, "queue"))
}

func anyEdit(t *rapid.T, s *State) Edit {
	k, offset := anyKey(t), rapid.Int64Range(0, 9).Draw(t, "offset")
	options := ChangeOptions{Members: map[string][]string{k.Group: rapid.SliceOfN(rapid.SampledFrom([]string{"m1", "m2"}), 0, 2).Draw(t, "members")}}
	group := NewGroupConfig(k.Group)
	group.RetryMaxTimes, group.Subscriptions = int32(offset), []GroupSubscription{}
	switch rapid.IntRange(0, 9).Draw(t, "edit") {
	case 0, 1:
		return putTopic(k.Topic, k.Queue+1)
	case 2:
		return DeleteTopic{Broker: broker, Name: k.Topic, KeepOffsets: offset == 0}
	case 3:
		return PutGroups{Broker: broker, Groups: []GroupConfig{group, group}}
	case 4:
		return DeleteGroup{Broker: broker, Name: k.Group, DeleteOffsets: offset > 0}
	case 5:
		return CloneOffsets{Options: options, Source: map[string]string{"a": "b", "b": "c", "c": "a"}[k.Group], Target: k.Group, AlsoTopics: []string{k.Topic}[:offset&1]}
	case 6:
		return ResetOffsets{Options: options, Offsets: []QueueOffset{{k, offset}}, Relative: offset%2 == 0}
	case 7:
		return PutSetting{Setting: Setting{Namespace: "n", Key: k.Topic, Value: k.Group}, Remove: offset == 0}
	case 8:
		return Undo{Options: options, ID: rapid.Uint64Range(0, s.meta.LastChange).Draw(t, "id")}
	default:
		kind := rapid.SampledFrom([]ChangeKind{ChangeImport, ChangeBackup}).Draw(t, "kind")
		return Load{Options: options, Kind: kind, Tables: EncodeTables(nil, []Group{{broker, group}}, []Row{{k.RowKey, []int64{NoOffset, offset}}})}
	}
}

func anyCommand(t *rapid.T, s *State) Command {
	switch k := anyKey(t); rapid.IntRange(0, 5).Draw(t, "command") {
	case 0, 1:
		return Commits(rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Commit {
			return Commit{QueueKey: anyKey(t), Offset: rapid.Int64Range(-1, 9).Draw(t, "offset"), Sender: rapid.SampledFrom([]Sender{
				{}, {Client: "m1"}, {Client: "m1", Passed: s.Index()}, {Client: "m2", Passed: s.Index(), Provisional: true}, {Tool: true, Address: "h:1"},
			}).Draw(t, "sender")}
		}), 1, 6).Draw(t, "commits"))
	case 2:
		return rapid.SampledFrom([]Command{LockQueues{Client: "m1", Queues: []QueueKey{k}}, EnsureGroup{Broker: broker, Name: k.Group}}).Draw(t, "other")
	default:
		return anyEdit(t, s)
	}
}

// anyAttachedCommand also draws what a leader proposes about an attached broker.
func anyAttachedCommand(t *rapid.T, s *State) Command {
	b, _ := s.Broker(broker)
	k, offset := anyKey(t), rapid.Int64Range(-1, 9).Draw(t, "offset")
	found := Findings{Offsets: []Move{{k, s.Offset(k), offset}}, Topics: []ConfigChange[TopicConfig]{{Scope: broker, Name: k.Topic, After: presentIf(offset > 2, NewTopicConfig(k.Topic, 4))}}}
	points := TruncationPoints{Topics: []TopicPoints{{Topic: k.Topic, Ends: []int64{offset, 5}, Shorter: offset > 5}}, Members: map[string][]string{k.Group: {"m1"}}}
	switch rapid.IntRange(0, 11).Draw(t, "attached") {
	case 0:
		return RegisterMaster{Broker: broker, Revision: b.Revision, Master: Master{masterAddress, offset}, ClusterID: k.Topic, Points: points}
	case 1, 2:
		return Observe{
			Broker: broker, Revision: b.Revision, Slaves: []string{k.Group}, Topics: found.Topics, Offsets: found.Offsets, Lost: []Loss{{k.Record(), offset}},
			Ends: []QueueEnds{{Address: masterAddress, Topic: k.Topic, Ends: []int64{offset}}}, Owners: []Ownership{{Group: k.Group, Broker: broker, Owner: OwnerGantry, Direct: int(k.Queue)}},
		}
	case 3:
		d, _ := s.Delivery(k.Subject())
		step := DeliveryStep{From: d.Stage, To: d}
		step.To.Stage = rapid.SampledFrom([]Stage{Sent, Delivered, Finished}).Draw(t, "stage")
		return AdvanceDeliveries{Steps: []DeliveryStep{step}}
	case 4:
		return rapid.SampledFrom([]Command{
			ResolveDrift{Kind: ChangeRepair, Push: found, Release: []string{broker}}, ResolveDrift{Kind: ChangeAccept, Take: found, Cancel: []Subject{k.Subject()}},
			ClaimGroup{broker, k.Group}, Relay{broker, "n1", k.Group}, ForgetBroker{Broker: broker, KeepRecords: offset > 0},
			RaiseLevel{LineageLevel}, SendBack{k.OnBroker(), StaleOffset{k.Group, offset}, 2}, PassTruncations{k.OnBroker(), k.Group, offset, s.Index()},
			NoteRemains{[]QueueAnchor{{k.OnBroker(), Anchor{offset + 2, 1}}}},
			StartJob{Redrive: Redrive{Group: k.Group, Rate: 1, Parts: []Part{{Broker: broker, End: offset + 1}}}}, CancelJob{ID: s.meta.LastChange},
			AdvanceJob{ID: s.meta.LastChange, End: Done, Parts: []Part{{Broker: broker, End: 9, Now: Cursor{Read: offset, Sent: 1}}}},
		}).Draw(t, "other")
	case 5, 6:
		return anyHandoverCommand(t, s)
	case 7:
		return anyReshapeCommand(t, s)
	default:
		return anyCommand(t, s)
	}
}

func anyHandoverCommand(t *rapid.T, s *State) Command {
	k := anyKey(t)
	other := rapid.SampledFrom(slices.DeleteFunc([]string{"a", "b", "c"}, func(g string) bool { return g == k.Group })).Draw(t, "other group")
	job, _ := s.HandoverOf(k.Group)
	next := map[HandoverStage]HandoverStage{Draining: Cloning, Cloning: Starting, Starting: HandedOver}[job.Handover.Stage]
	if job.HandingOver() && next != "" {
		return AdvanceHandover{ID: job.ID, Step: job.Step, To: rapid.SampledFrom([]HandoverStage{next, next, RollingBack}).Draw(t, "stage"), Members: []string{"m1"}, Subscribed: []string{k.Topic}}
	}
	return rapid.SampledFrom([]Command{
		StartHandover{Handover: Handover{Source: k.Group, Target: other, RetryMillis: 1}}, RaiseLevel{JobLevel}, EnsureGroup{Broker: broker, Name: k.Group},
		PauseGroup{Pause: Pause{Group: k.Group}, Like: other}, ResumeGroup{Group: k.Group}, putTopic(RetryTopic(k.Group), 1),
		CloneOffsets{Source: k.Group, Target: other, Settings: true, RetryMillis: 1}, MoveByTool{Address: "h:1", Offset: QueueOffset{k, 3}, Members: []string{"m1"}},
	}).Draw(t, "other")
}

func anyReshapeCommand(t *rapid.T, s *State) Command {
	k := anyKey(t)
	job, _ := s.Job(rapid.Uint64Range(0, s.meta.LastChange).Draw(t, "job"))
	old, exists := s.Topic(broker, k.Topic)
	topics := []ConfigChange[TopicConfig]{{Scope: broker, Name: k.Topic, Before: presentIf(exists, old.TopicConfig), After: new(NewTopicConfig(k.Topic, k.Queue+1))}}
	return rapid.SampledFrom([]Command{
		Configure{Kind: ChangeTopics, Topics: topics}, Undo{ID: s.meta.LastChange, Deletes: true},
		Configure{Kind: ChangeDrainBroker, Reshape: &Reshape{Kind: ChangeDrainBroker, Broker: broker, Closed: []string{k.Topic}}},
		AdvanceReshape{ID: job.ID, Step: job.Step, Drained: job.Reshape.Shrinks}, AdvanceReshape{ID: job.ID, Step: job.Step, End: Cancelled},
	}).Draw(t, "other")
}

func TestNoEditLowersTheReadCountOnAnAttachedBroker(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newReplica(t)
		r.must(RaiseLevel{JobLevel})
		r.must(RegisterMaster{Broker: broker, Master: Master{masterAddress, 1}, ClusterID: "k"})
		for range 30 {
			before := r.View()
			command := rapid.SampledFrom([]Command{anyEdit(t, before), anyReshapeCommand(t, before)}).Draw(t, "either")
			if load, _ := command.(Load); load.Kind == ChangeBackup { // It puts the broker on hold.
				continue
			}
			r.apply(command)
			_, byJob := command.(AdvanceReshape)
			for now := range r.View().Topics() {
				old, _ := before.Topic(now.Broker, now.Name)
				require.True(t, now.ReadQueues >= old.ReadQueues || byJob && now.ReadQueues >= old.WriteQueues, "%+v", command)
			}
		}
	})
}

func TestAGroupIsListedAsPausedOnlyWhileItMayNotConsume(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := newReplica(t)
		r.must(RaiseLevel{JobLevel})
		for range 30 {
			r.apply(anyHandoverCommand(t, r.View()))
			r.apply(anyAttachedCommand(t, r.View()))
			for p := range r.View().Pauses() {
				require.True(t, r.View().Disabled(p.Group), p.Group)
			}
		}
	})
}

func anyReplica(t *rapid.T) *replica {
	r := newReplica(t)
	for range rapid.IntRange(0, 25).Draw(t, "steps") {
		r.apply(anyCommand(t, r.View()))
	}
	return r
}

// tablesOf is what an operator would call the data.
func tablesOf(s *State) []byte {
	data := EncodeTables(slices.Collect(s.Topics()), slices.Collect(s.Groups()), allRows(s))
	return appendJSON(data, slices.Collect(s.Settings("n")))
}

func TestReplicasAgreeWheneverTheySnapshotOrRestore(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steady, restless := newReplica(t), newReplica(t)
		for range 40 {
			frozen := restless.View()
			before := snapshotOf(t, frozen)
			if rapid.Bool().Draw(t, "restore") {
				require.NoError(t, restless.Restore(bytes.NewReader(before)))
			}
			command := anyAttachedCommand(t, frozen)
			require.Equal(t, steady.apply(command), restless.apply(command))
			require.Equal(t, before, snapshotOf(t, frozen), "a frozen state changed")
		}
		require.Equal(t, snapshotOf(t, steady.View()), snapshotOf(t, restless.View()))
	})
}

func TestEveryEditDoesWhatItsPreviewSaidAndCanBeUndoneAndRedone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyReplica(t)
		before := r.View()
		edit := anyEdit(t, before)
		plan, _ := before.Preview(edit)
		id := r.apply(edit).Change
		after := tablesOf(r.View())
		if id == 0 {
			require.Equal(t, tablesOf(before), after, "something changed without a record")
			return
		}
		done := r.change(id)
		require.Equal(t, plan.fingerprint(), done.fingerprint())
		undo := r.must(Undo{ID: id}).Change
		require.Equal(t, tablesOf(before), tablesOf(r.View()))
		r.must(Undo{ID: undo})
		require.Equal(t, after, tablesOf(r.View()))
	})
}

func TestACommitThatIsCalledUnchangedOrFencedChangesNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyReplica(t)
		before := r.View()
		commit := Commit{QueueKey: anyKey(t), Sender: Sender{Client: "m1", Passed: rapid.Uint64Range(0, r.index).Draw(t, "passed")}}
		commit.Offset = before.Offset(commit.QueueKey) + rapid.Int64Range(0, 1).Draw(t, "step")
		denied := len(r.apply(Commits{commit}).Denied) > 0
		after := r.View()
		after.meta.Index = before.meta.Index
		require.Equal(t, before.EffectOf(commit) == Fenced, denied)
		require.Equal(t, before.EffectOf(commit) != Changes, before.Hash() == after.Hash())
	})
}

func TestAFenceAlwaysHasAPositionToSendClientsTo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r := anyReplica(t)
		for range 25 {
			r.apply(anyAttachedCommand(t, r.View()))
		}
		state := r.View()
		for f := range state.fences.all() {
			require.NotEqual(t, NoOffset, state.Offset(f.QueueKey))
			require.NotZero(t, state.Reset(f.RowKey).Epoch)
		}
	})
}
