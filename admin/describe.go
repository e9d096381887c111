package admin

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

func describeChange(state *fsm.State, change fsm.Change) api.Change {
	reply := api.Change{
		Record: describeRecord(change), Applied: change.ID != 0, Plan: state.PlanID(change),
		Moves: []api.Move{}, Configs: []api.ConfigChange{}, Clients: []api.ClientMove{},
		SeveralBrokers: len(slices.Collect(state.Brokers())) > 1,
	}
	for move := range change.Moves() {
		if len(reply.Moves) == api.MaxListed {
			break
		}
		described := api.Move{Group: move.Group, Queue: queueOf(move.QueueKey), Old: api.Offset(move.Before), New: api.Offset(move.After)}
		if described.Old != nil && described.New != nil {
			described.Replayed, described.Skipped = max(0, move.Before-move.After), max(0, move.After-move.Before)
		}
		reply.Moves = append(reply.Moves, described)
	}
	reply.Configs = appendConfigs(reply.Configs, "topic", change.Topics)
	reply.Configs = appendConfigs(reply.Configs, "group", change.Groups)
	reply.Configs = appendConfigs(reply.Configs, "setting", change.Settings)
	return reply
}

func appendConfigs[Config any](list []api.ConfigChange, kind string, changes []fsm.ConfigChange[Config]) []api.ConfigChange {
	for _, c := range changes[:min(len(changes), api.MaxListed-len(list))] {
		list = append(list, api.ConfigChange{Type: kind, Scope: c.Scope, Name: c.Name, Old: rawJSON(c.Before), New: rawJSON(c.After)})
	}
	return list
}

func rawJSON[T any](value *T) json.RawMessage {
	data, _ := json.Marshal(value) // It was stored as JSON, or is a number.
	return data
}

func describeRecord(change fsm.Change) api.Record {
	record := api.Record{
		ID: change.ID, Kind: string(change.Kind), Actor: change.Audit.Actor, Address: change.Audit.Address, Undoes: change.Undoes,
		Summary: cmp.Or(change.Note, summarize(change)),
		Totals:  api.Totals{Topics: len(change.Topics), Groups: len(change.Groups), Settings: len(change.Settings)},
	}
	if i := strings.LastIndex(record.Address, " "); i > 0 && change.Kind == fsm.ChangeToolCommit { // See session.MarkAsTool.
		record.Actor, record.Address = record.Address[:i], record.Address[i+1:]
	}
	if change.ID != 0 {
		record.Time = time.UnixMilli(change.Audit.UnixMillis).UTC()
	}
	add := func(total *int64, messages int64) { *total += min(messages, math.MaxInt64-*total) }
	for move := range change.Moves() {
		record.Totals.Queues++
		if move.Before != fsm.NoOffset && move.After != fsm.NoOffset {
			add(&record.Totals.Replayed, max(0, move.Before-move.After))
			add(&record.Totals.Skipped, max(0, move.After-move.Before))
		} else {
			record.Totals.Uncounted++
		}
	}
	return record
}

// summarize names what a change without a note touched.
func summarize(change fsm.Change) string {
	names := slices.Concat(configNames(change.Topics), configNames(change.Groups), configNames(change.Settings))
	if len(names) == 0 {
		for _, r := range change.Rows {
			names = append(names, r.Group+" on "+r.Topic)
		}
	}
	return words.Abridge(slices.Compact(names))
}

func configNames[Config any](changes []fsm.ConfigChange[Config]) []string {
	names := make([]string, len(changes))
	for i, c := range changes {
		names[i] = c.Name
	}
	return names
}

func describeSkipped(skipped []fsm.SkippedTopic) []api.SkippedTopic {
	var list []api.SkippedTopic
	for _, s := range skipped {
		list = append(list, api.SkippedTopic{Broker: s.Broker, Topic: s.Topic, Reason: string(s.Reason), Explanation: s.Reason.Explain()})
	}
	return list
}

// clientMoves lists the members that subscribe to a topic which a change moves. One
// has moved once it has taken a new position; one that owns no such queue never does.
func clientMoves(change fsm.Change, online func(group string) channels.Members, progress func(fsm.RowKey, string) (concerned, moved bool)) []api.ClientMove {
	list, positions := []api.ClientMove{}, map[[2]string]int{}
	var group string
	var members channels.Members
	for _, r := range change.Rows {
		if r.Group != group {
			group, members = r.Group, online(r.Group)
		}
		if slices.Max(r.After) == fsm.NoOffset {
			continue // There is no position to take.
		}
		for _, member := range members.Subscribing(r.Topic) {
			concerned, moved := progress(r.RowKey, member.ClientID)
			key := [2]string{group, member.ClientID}
			if i, listed := positions[key]; listed {
				list[i].Moved = list[i].Moved || concerned && moved
			} else if concerned && len(list) < api.MaxListed {
				positions[key], list = len(list), append(list, api.ClientMove{Group: group, ClientID: member.ClientID, Moved: moved, Direct: member.Direct()})
			}
		}
	}
	return list
}

// bounded cuts a list to what a reply may hold.
func bounded[T any](list []T) []T { return list[:min(len(list), api.MaxListed)] }

func onTopic(group, topic string) string {
	if topic == "" {
		return group
	}
	return group + " on " + topic
}
