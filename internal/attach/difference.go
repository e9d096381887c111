package attach

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// differences returns where a replica's tables differ from the state, with the state's
// value as Before and the replica's as After. Each list is sorted.
func differences(state *fsm.State, name rocketmq.Name, tables rocketmq.Tables) fsm.Findings {
	topics, groups := map[string]fsm.TopicConfig{}, map[string]fsm.GroupConfig{}
	for topic := range state.Topics() {
		if topic.Broker == name.Broker && name.Adopts(topic.Name) {
			topics[topic.Name] = topic.TopicConfig
		}
	}
	for group := range state.Groups() {
		if group.Broker == name.Broker && rocketmq.AdoptsGroup(group.Name) {
			groups[group.Name] = group.GroupConfig
		}
	}
	found := fsm.Findings{Topics: configDifferences(name.Broker, topics, tables.Topics), Groups: configDifferences(name.Broker, groups, tables.Groups)}
	found.Groups = slices.DeleteFunc(found.Groups, onlyReordered)
	for row := range state.RowsOn(name.Broker) {
		if (name.Adopts(row.Topic) || rocketmq.IsLite(row.Topic)) && rocketmq.AdoptsGroup(row.Group) {
			found.Offsets = slices.AppendSeq(found.Offsets, rowDifferences(row.RowKey, row, tables.Offsets[row.RowKey]))
		}
	}
	for key, row := range tables.Offsets {
		if !state.HasOffsets(key) {
			found.Offsets = slices.AppendSeq(found.Offsets, rowDifferences(key, fsm.Row{}, row))
		}
	}
	slices.SortStableFunc(found.Offsets, func(a, b fsm.Move) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Topic, b.Topic))
	})
	return found
}

// onlyReordered is true of what a broker makes of a group's subscriptions, which it keeps in a hash set.
func onlyReordered(g fsm.ConfigChange[fsm.GroupConfig]) bool {
	inOrder := func(config fsm.GroupConfig) *fsm.GroupConfig {
		config.Subscriptions = slices.SortedFunc(slices.Values(config.Subscriptions), func(a, b fsm.GroupSubscription) int { return strings.Compare(a.Topic, b.Topic) })
		return &config
	}
	return g.Before != nil && g.After != nil && fsm.SameConfig(inOrder(*g.Before), inOrder(*g.After))
}

func configDifferences[T any](brokerName string, ours, theirs map[string]T) (changes []fsm.ConfigChange[T]) {
	lookUp := func(table map[string]T, name string) *T {
		if config, exists := table[name]; exists {
			return &config
		}
		return nil
	}
	names := slices.AppendSeq(slices.Collect(maps.Keys(ours)), maps.Keys(theirs))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if before, after := lookUp(ours, name), lookUp(theirs, name); !fsm.SameConfig(before, after) {
			changes = append(changes, fsm.ConfigChange[T]{Scope: brokerName, Name: name, Before: before, After: after})
		}
	}
	return changes
}

func rowDifferences(key fsm.RowKey, ours, theirs fsm.Row) iter.Seq[fsm.Move] {
	return func(yield func(fsm.Move) bool) {
		for queue := range int32(max(len(ours.Offsets), len(theirs.Offsets))) {
			move := fsm.Move{QueueKey: fsm.QueueKey{RowKey: key, Queue: queue}, Before: ours.At(queue), After: theirs.At(queue)}
			if move.Before != move.After && !yield(move) {
				return
			}
		}
	}
}
