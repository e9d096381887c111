package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
)

// brokerNames returns those that an operation covers if it names none.
func (s *Service) brokerNames(state *fsm.State) (names []string) {
	if s.attached == nil {
		return []string{standaloneBroker}
	}
	for b := range state.Brokers() {
		names = append(names, b.Name)
	}
	return names
}

func (s *Service) localBrokerNames() (names []string) {
	s.node.Local().Read(func(state *fsm.State) { names = s.brokerNames(state) })
	return names
}

// selectBrokers returns the named broker, or for "" all.
func (s *Service) selectBrokers(state *fsm.State, name string) ([]string, error) {
	switch names := s.brokerNames(state); {
	case len(names) == 0:
		return nil, fmt.Errorf("%w: no broker is attached yet; see `gantryctl broker list`", cluster.ErrUnavailable)
	case name == "":
		return names, nil
	case slices.Contains(names, name):
		return []string{name}, nil
	case len(names) == 1:
		return nil, fsm.Invalid("broker", "is %.80q, but the only broker name is %s", name, names[0])
	default:
		return nil, fsm.Invalid("broker", "is %.80q, but the broker names are %s", name, abridge(names))
	}
}

// oneBroker returns the named broker, or for "" the only one.
func (s *Service) oneBroker(state *fsm.State, name string) (string, error) {
	names, err := s.selectBrokers(state, name)
	if len(names) > 1 {
		err = fsm.Invalid("broker", "is missing; it must be one of %s", abridge(names))
	}
	if err != nil {
		return "", err
	}
	return names[0], nil
}

func (s *Service) mode() api.Mode {
	switch {
	case s.attached == nil:
		return api.ModeStandalone
	case s.cfg.Manage:
		return api.ModeManaged
	default:
		return api.ModeReadOnly
	}
}

// Brokers lists the attached brokers, with the changes that have yet to reach them.
func (s *Service) Brokers(ctx context.Context) (api.Brokers, error) {
	list := api.Brokers{Mode: s.mode(), Brokers: []api.Broker{}, Pending: []api.Delivery{}}
	state, err := s.view(ctx)
	if err != nil || s.attached == nil {
		return list, err
	}
	brokers, unknown := s.askStandings(ctx, state)
	if len(brokers) == 0 {
		list.Problem = "the name servers list no broker"
	}
	if err := s.attached.Directory.Failure(); err != nil {
		list.Problem = err.Error()
	}
	for _, name := range sortedKeys(brokers) {
		b := brokers[name]
		pending := pendingDeliveries(state, name, func(fsm.Delivery) bool { return true })
		described := api.Broker{
			Name: name, Cluster: b.Cluster, Master: b.Master.Address, Slaves: append([]string{}, b.Slaves...), Slot: b.Slot, Relays: []string{},
			LastPoll: b.LastPoll.UTC(), Problem: b.Problem, Warning: b.slaveWarning(), Held: string(b.hold),
			Pending: len(pending), Losses: b.losses,
		}
		if unknown != nil {
			described.Problem = unknown.Error()
		}
		if s.cfg.Manage {
			described.Relays = append(described.Relays, s.relayAddresses(name)...)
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
	if err := s.checkAttached(); err != nil {
		return api.Change{}, err
	}
	if slices.Contains(s.attached.Directory.Names(), request.Broker) {
		return api.Change{}, refusal("broker %s is registered with the name servers; stop it first", request.Broker)
	}
	return s.carryOut(ctx, move{options: request.ChangeOptions, subject: subjectOf(request.Broker), local: true, prepare: func(*fsm.State) (prepared, error) {
		return prepared{groups: []string{}, note: request.Broker, edit: func(options fsm.ChangeOptions) fsm.Edit {
			return fsm.ForgetBroker{Audit: by.audit(), Options: options, Broker: request.Broker}
		}}, nil
	}})
}

// syncTimeout is what a change waits for a poll of the brokers, before and after.
const syncTimeout = 2 * time.Second

// syncBrokers has the leader read the brokers and deliver what is due. It returns a warning
// for each that could not be read.
func (s *Service) syncBrokers(ctx context.Context) (warnings []string) {
	if s.attached == nil {
		return nil
	}
	health, err := s.attached.Sync(ctx, "", syncTimeout)
	if err != nil {
		return []string{"the brokers could not be read just now: " + err.Error()}
	}
	for _, name := range sortedKeys(health) {
		if problem := health[name].Problem; problem != "" {
			warnings = append(warnings, fmt.Sprintf("broker %s is not up to date: %s", name, strings.TrimSpace(problem)))
		}
	}
	return warnings
}
