package attach

import (
	"context"
	"slices"
	"sync"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// Selection narrows drift down. A blank name selects all.
type Selection struct{ Broker, Group, Topic string }

// Has reports whether a topic, a group or a row is selected.
func (s Selection) Has(subject fsm.Subject) bool {
	return (s.Broker == "" || s.Broker == subject.Broker) && (s.Group == "" || s.Group == subject.Group) && (s.Topic == "" || s.Topic == subject.Topic)
}

// Replica is where one master or slave differs from the state: Before is the state's value,
// and After the replica's.
type Replica struct {
	Broker, Address string
	Master          bool
	fsm.Findings
	// Remains are the queues that hold a deleted topic's messages.
	Remains []fsm.Queue
	// Err says why it could not be read.
	Err error
}

// Drift reads the selected replicas now, masters first. It leaves out what a master has
// only just changed by itself, which the leader is about to adopt.
func (rc *Reconciler) Drift(ctx context.Context, state *fsm.State, selection Selection) []Replica {
	var masters, slaves []Replica
	for b := range state.Brokers() {
		if selection.Broker != "" && selection.Broker != b.Name {
			continue
		}
		masters = append(masters, Replica{Broker: b.Name, Address: rc.MasterAddress(b.Name), Master: true})
		for _, address := range rc.listing(b.Name).Slaves {
			slaves = append(slaves, Replica{Broker: b.Name, Address: address})
		}
	}
	replicas := slices.Concat(masters, slaves)
	var reading sync.WaitGroup
	for i := range replicas {
		reading.Go(func() { replicas[i].Err = rc.readDrift(ctx, state, &replicas[i], selection) })
	}
	reading.Wait()
	return replicas
}

func (rc *Reconciler) readDrift(ctx context.Context, state *fsm.State, r *Replica, selection Selection) error {
	if r.Address == "" {
		return errNoMaster
	}
	client, err := rc.Pool.Get(ctx, r.Address)
	if err != nil {
		return err
	}
	run, err := runOf(ctx, client)
	if err != nil {
		return err
	}
	b, _ := state.Broker(r.Broker)
	if r.Master && (b.Unchecked || b.Master != run) {
		return errUnchecked
	}
	name := rocketmq.Name{Broker: b.Name, Cluster: b.Cluster}
	tables, err := client.Tables(ctx, name)
	if err != nil {
		return err
	}
	// One that was frozen until now may not know yet that it has been replaced.
	if r.Master && (!tables.Version.Follows(b.Version) || rc.electAnew(ctx, b.Name, nil).address != r.Address) {
		return errUnchecked
	}
	r.Findings, _ = Split(differences(state, name, tables), func(key fsm.RecordKey, _ Values) bool {
		return selection.Has(key.Subject) && (!r.Master || rc.Held(b) != "" || rc.disputes(state, key, tables))
	})
	r.Remains, err = findRemains(ctx, client, state, b.Name, func(topic string) bool {
		_, exists := tables.Topics[topic]
		return exists && selection.Has(fsm.TopicSubject(b.Name, topic))
	})
	return err
}

// disputes reports whether the state's value wins over a master's for more than a moment.
func (rc *Reconciler) disputes(state *fsm.State, key fsm.RecordKey, master rocketmq.Tables) bool {
	if key.Kind() != fsm.SubjectOffsets {
		_, flagged := state.Loss(key)
		return flagged || state.Undelivered(key.Subject)
	}
	reason := rc.FactsOf(state, key.QueueKey(), master.Offsets[key.Row()].At(key.Queue)).Decide().Reason
	return reason == Pending || reason == Lost
}

// Values describes one difference: whether each side has the record at all, and for an
// offset whether the replica's is the higher.
type Values struct{ Ours, Theirs, Ahead bool }

// Split divides findings by a rule.
func Split(all fsm.Findings, belongs func(fsm.RecordKey, Values) bool) (in, out fsm.Findings) {
	in.Topics, out.Topics = divide(all.Topics, func(c fsm.ConfigChange[fsm.TopicConfig]) bool { return belongs(topicKey(c), ConfigValues(c)) })
	in.Groups, out.Groups = divide(all.Groups, func(c fsm.ConfigChange[fsm.GroupConfig]) bool { return belongs(groupKey(c), ConfigValues(c)) })
	in.Offsets, out.Offsets = divide(all.Offsets, func(m fsm.Move) bool { return belongs(m.Record(), OffsetValues(m)) })
	return in, out
}

// ConfigValues describes a difference in a topic or a group.
func ConfigValues[T any](c fsm.ConfigChange[T]) Values {
	return Values{Ours: c.Before != nil, Theirs: c.After != nil}
}

// OffsetValues describes a difference in an offset.
func OffsetValues(m fsm.Move) Values {
	return Values{Ours: m.Before != fsm.NoOffset, Theirs: m.After != fsm.NoOffset, Ahead: m.After > m.Before}
}

func divide[T any](items []T, belongs func(T) bool) (in, out []T) {
	for _, item := range items {
		if belongs(item) {
			in = append(in, item)
		} else {
			out = append(out, item)
		}
	}
	return in, out
}

// RepairSlave writes the state's offsets to a slave, which would otherwise get them from its
// master within a minute. Slaves take no configs.
func (rc *Reconciler) RepairSlave(ctx context.Context, state *fsm.State, slave Replica) error {
	client, err := rc.Pool.Get(ctx, slave.Address)
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(slices.Clone(slave.Offsets), func(m fsm.Move) bool {
		return state.Offset(m.QueueKey) == fsm.NoOffset || state.Ownership(m.Broker, m.Group).Owner == fsm.OwnerPOP
	})
	_, err = forEach(ctx, due, func(ctx context.Context, m fsm.Move) (bool, error) {
		err := client.Commit(ctx, m.QueueKey, state.Offset(m.QueueKey))
		if rocketmq.Refused(err) { // It has yet to copy the topic or the group.
			return false, nil
		}
		return err == nil, err
	})
	return err
}
