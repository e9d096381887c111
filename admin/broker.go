package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// selectBrokers returns the named broker, or for "" all.
func (s *Service) selectBrokers(state *fsm.State, name string) ([]string, error) {
	switch names := s.brokers.Names(state); {
	case len(names) == 0:
		return nil, fmt.Errorf("%w: no broker is attached yet; see `gantryctl broker list`", cluster.ErrUnavailable)
	case name == "":
		return names, nil
	case slices.Contains(names, name):
		return []string{name}, nil
	case len(names) == 1:
		return nil, fsm.Invalid("broker", "is %.80q, but the only broker name is %s", name, names[0])
	default:
		return nil, fsm.Invalid("broker", "is %.80q, but the broker names are %s", name, words.Abridge(names))
	}
}

// oneBroker returns the named broker, or for "" the only one.
func (s *Service) oneBroker(state *fsm.State, name string) (string, error) {
	names, err := s.selectBrokers(state, name)
	if len(names) > 1 {
		err = fsm.Invalid("broker", "is missing; it must be one of %s", words.Abridge(names))
	}
	if err != nil {
		return "", err
	}
	return names[0], nil
}

// Brokers lists the attached brokers, with the changes that have yet to reach them.
func (s *Service) Brokers(ctx context.Context) (api.Brokers, error) {
	list := api.Brokers{Mode: describeMode(s.cfg.Mode), Brokers: []api.Broker{}, Pending: []api.Delivery{}}
	state, err := s.node.View(ctx)
	if err != nil {
		return list, err
	}
	health := s.brokers.Health(ctx, state)
	list.Problem = health.Problem
	topicsOn := map[string]int{}
	for t := range state.Topics() {
		if !fsm.IsGroupsOwn(t.Name) {
			topicsOn[t.Broker]++
		}
	}
	for _, name := range sorted.Keys(health.Brokers) {
		b := health.Brokers[name]
		pending := pendingDeliveries(state, name, func(fsm.Delivery) bool { return true })
		described := api.Broker{
			Name: name, Cluster: b.Cluster, Master: b.Master.Address, Slaves: append([]string{}, b.Slaves...), Slot: b.Slot, Relays: append([]string{}, s.brokers.Relays(name)...),
			LastPoll: b.LastPoll.UTC(), Problem: b.problem(), Warning: b.slaveWarning(), Held: string(b.Hold),
			Pending: len(pending), Losses: b.Losses, Note: noteOn(state, name, topicsOn),
		}
		list.Brokers, list.Pending = append(list.Brokers, described), bounded(append(list.Pending, pending...))
	}
	return list, nil
}

func pendingDeliveries(state *fsm.State, broker string, selected func(fsm.Delivery) bool) (list []api.Delivery) {
	for d := range state.Deliveries(broker) {
		if d.Stage != fsm.Delivered && selected(d) {
			list = append(list, api.Delivery{Subject: subjectFor(d.Subject), Change: d.Change, Delete: d.Delete, State: string(d.Stage), Problem: d.Problem})
		}
	}
	return list
}

// pendingOf returns the parts of one change that have yet to reach their brokers.
func pendingOf(state *fsm.State, change uint64) (list []api.Delivery) {
	for b := range state.Brokers() {
		list = append(list, pendingDeliveries(state, b.Name, func(d fsm.Delivery) bool { return d.Change == change })...)
	}
	return bounded(list)
}

func subjectFor(key fsm.Subject) api.Subject {
	subject := api.Subject{Broker: key.Broker, Type: api.TypeOffsets, Topic: key.Topic, Group: key.Group}
	switch key.Kind() {
	case fsm.SubjectOffsets:
	case fsm.SubjectTopic:
		subject.Type = "topic"
	case fsm.SubjectGroup:
		subject.Type = "group"
	}
	return subject
}

// ForgetBroker drops a broker name that has been retired, with its topics, groups and
// offsets. One that is still registered would only be adopted again.
func (s *Service) ForgetBroker(ctx context.Context, by Actor, request api.ForgetRequest) (api.Change, error) {
	if err := s.brokers.CheckRetired(request.Broker); err != nil {
		return api.Change{}, err
	}
	return s.carryOut(ctx, move{options: request.ChangeOptions, subject: subjectOf(request.Broker), local: true, prepare: func(state *fsm.State) (prepared, error) {
		return prepared{groups: []string{}, note: request.Broker, edit: func(options fsm.ChangeOptions) fsm.Edit {
			return fsm.ForgetBroker{Audit: by.Audit(), Options: options, Broker: request.Broker}
		}, explain: func(reply *api.Change) {
			reply.Warnings = append(reply.Warnings, s.surveyOf(state, s.brokers.Health(ctx, state)).leftOn(request.Broker)...)
		}}, nil
	}})
}
