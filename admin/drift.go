package admin

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/fsm"
)

func (s *Service) readDrift(ctx context.Context, state *fsm.State, query drift.Selection) ([]drift.Replica, error) {
	replicas, err := s.brokers.Drift(ctx, state, query)
	if err != nil {
		return nil, err
	}
	if _, err := s.selectBrokers(state, query.Broker); err != nil && query.Broker != "" {
		return nil, err
	}
	// A mistyped name must not pass for one that is in step.
	found := slices.ContainsFunc(replicas, func(r drift.Replica) bool {
		return r.Err != nil || len(r.Topics)+len(r.Groups)+len(r.Offsets) > 0 || slices.ContainsFunc(slices.Collect(state.Deliveries(r.Broker)), func(d fsm.Delivery) bool {
			return query.Has(d.Subject)
		})
	})
	switch {
	case !found && query.Group != "" && !state.HasGroup(query.Group):
		return nil, NoGroup(query.Group)
	case !found && query.Topic != "" && len(slices.Collect(state.TopicsNamed(query.Topic))) == 0:
		return nil, fsm.NoTopic(query.Topic)
	default:
		return replicas, nil
	}
}

// Drift reads every master and slave, and shows where they differ from the state.
func (s *Service) Drift(ctx context.Context, query drift.Selection) (api.Drift, error) {
	report := api.Drift{InSync: true, Differences: []api.Difference{}, Pending: []api.Delivery{}, Held: []api.BrokerNote{}, Unreachable: []api.BrokerNote{}}
	s.brokers.Sync(ctx, &Focus{})
	state, err := s.viewForChange(ctx)
	if err != nil {
		return report, err
	}
	replicas, err := s.readDrift(ctx, state, query)
	if report.Disagreements = disagreements(state, query); len(replicas) == 0 {
		report.InSync, report.Unreachable = false, append(report.Unreachable, api.BrokerNote{Reason: "no broker is attached yet; see `gantryctl broker list`"})
	}
	for _, r := range replicas {
		differences := describeDifferences(state, r)
		report.Differences, report.Total = bounded(append(report.Differences, differences...)), report.Total+len(differences)
		if r.Err != nil {
			report.Unreachable = append(report.Unreachable, api.BrokerNote{Broker: r.Broker, Address: r.Address, Reason: r.Err.Error()})
		}
		if !r.Master {
			continue
		}
		if r.Hold != "" {
			report.Held = append(report.Held, api.BrokerNote{Broker: r.Broker, Reason: string(r.Hold)})
		}
		pending := pendingDeliveries(state, r.Broker, func(d fsm.Delivery) bool { return query.Has(d.Subject) })
		report.Pending = bounded(append(report.Pending, pending...))
		report.InSync = report.InSync && r.Err == nil && len(differences)+len(pending)+len(report.Held) == 0
	}
	return report, err
}

func describeDifferences(state *fsm.State, r drift.Replica) (list []api.Difference) {
	add := func(key fsm.RecordKey, values drift.Values, kind string, ours, theirs json.RawMessage) *api.Difference {
		d := api.Difference{Subject: subjectFor(key.Subject), Address: r.Address, Role: api.RoleSlave, Kind: kind, Gantry: ours, Replica: theirs}
		if !values.Theirs {
			d.Kind = "missing"
		} else if !values.Ours {
			d.Kind = "extra"
		}
		if r.Master {
			d.Role = "master"
			_, d.Loss = state.Loss(key)
		}
		switch {
		case state.Undelivered(key.Subject):
			d.Note = "a change is pending"
		case d.Type == api.TypeOffsets && state.Ownership(key.Broker, key.Group).Owner == fsm.OwnerPOP:
			d.Note = "a POP or gRPC group, whose offsets a repair only lowers"
		}
		list = append(list, d)
		return &list[len(list)-1]
	}
	for _, t := range r.Topics {
		add(fsm.TopicSubject(r.Broker, t.Name).Config(), drift.ConfigValues(t), "different", rawJSON(t.Before), rawJSON(t.After))
	}
	for _, g := range r.Groups {
		add(fsm.GroupSubject(r.Broker, g.Name).Config(), drift.ConfigValues(g), "different", rawJSON(g.Before), rawJSON(g.After))
	}
	for _, m := range r.Offsets {
		kind := "behind"
		if m.After > m.Before {
			kind = "ahead"
		}
		add(m.Record(), drift.OffsetValues(m), kind, rawJSON(api.Offset(m.Before)), rawJSON(api.Offset(m.After))).Queue = &m.Queue
	}
	for _, q := range r.Remains {
		d := add(fsm.TopicSubject(r.Broker, q.Topic).Config(), drift.Values{Ours: true, Theirs: true}, "undeleted", nil, nil)
		d.Queue, d.Note = &q.ID, "it has messages from before the topic was deleted; delete the topic again, or accept them"
		if !r.Master {
			d.Note = "it has messages from before the topic was deleted, which a failover would bring back"
		}
	}
	return list
}
