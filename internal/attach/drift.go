package attach

import (
	"context"
	"slices"
	"sync"

	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// Drift reads the selected replicas now, masters first. It leaves out what a master has
// only just changed by itself, which the leader is about to adopt.
func (rc *Reconciler) Drift(ctx context.Context, state *fsm.State, selection drift.Selection) ([]drift.Replica, error) {
	var masters, slaves []drift.Replica
	for b := range state.Brokers() {
		if selection.Broker != "" && selection.Broker != b.Name {
			continue
		}
		masters = append(masters, drift.Replica{Broker: b.Name, Address: rc.MasterAddress(b.Name), Master: true, Hold: rc.held(b)})
		for _, address := range rc.listing(b.Name).Slaves {
			slaves = append(slaves, drift.Replica{Broker: b.Name, Address: address, Hold: rc.held(b)})
		}
	}
	replicas := slices.Concat(masters, slaves)
	var reading sync.WaitGroup
	for i := range replicas {
		reading.Go(func() { replicas[i].Err = rc.readDrift(ctx, state, &replicas[i], selection) })
	}
	reading.Wait()
	return replicas, nil
}

func (rc *Reconciler) readDrift(ctx context.Context, state *fsm.State, r *drift.Replica, selection drift.Selection) error {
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
	if r.Master {
		if elected, _ := rc.electAnew(ctx, b.Name, nil); elected.address != r.Address || !tables.Version.Follows(b.Version) {
			return errUnchecked
		}
	}
	r.Findings, _ = drift.Split(differences(state, name, tables), func(key fsm.RecordKey, _ drift.Values) bool {
		return selection.Has(key.Subject) && (!r.Master || rc.held(b) != "" || rc.disputes(state, key, tables))
	})
	remains, err := findRemains(ctx, client, state, b.Name, func(topic string) bool {
		_, exists := tables.Topics[topic]
		return exists && selection.Has(fsm.TopicSubject(b.Name, topic))
	})
	for _, kept := range remains {
		r.Remains = append(r.Remains, kept.Queue)
	}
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

// RepairSlave writes the state's offsets to a slave, which would otherwise get them from its
// master within a minute. Slaves take no configs.
func (rc *Reconciler) RepairSlave(ctx context.Context, state *fsm.State, slave drift.Replica) error {
	client, err := rc.Pool.Get(ctx, slave.Address)
	if err != nil {
		return err
	}
	due := slices.DeleteFunc(slices.Clone(slave.Offsets), func(m fsm.Move) bool {
		return state.Offset(m.QueueKey) == fsm.NoOffset || state.Pops(m.Broker, m.Group) && m.After != fsm.NoOffset && m.After < m.Before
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

// CopyToSlaves keeps a failover in the next minute from leaving a new group without offsets, so that it would start at the end.
// Those on its retry topics are not a clone's, and stay the broker's business.
func (rc Brokers) CopyToSlaves(ctx context.Context, state *fsm.State, group string) {
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	var writing sync.WaitGroup
	defer writing.Wait()
	for g := range state.GroupsNamed(group) {
		var moves []fsm.Move
		for _, row := range slices.DeleteFunc(state.Rows(group), func(row fsm.RowKey) bool { return row.Broker != g.Broker || fsm.IsRetryOf(group, row.Topic) }) {
			for o := range state.Offsets(row) {
				moves = append(moves, fsm.Move{QueueKey: o.QueueKey, Before: o.Offset, After: fsm.NoOffset})
			}
		}
		for _, address := range rc.listing(g.Broker).Slaves {
			writing.Go(func() { // What fails, the slave copies from its master.
				if slave, err := rc.Pool.Get(ctx, address); err == nil {
					_ = slave.OfferGroup(ctx, group)
					_ = rc.RepairSlave(ctx, state, drift.Replica{Address: address, Findings: fsm.Findings{Offsets: moves}})
				}
			})
		}
	}
}
