package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach"
)

// DriftQuery selects what Drift compares. A blank name selects all.
type DriftQuery struct{ Broker, Group, Topic string }

func (s *Service) readDrift(ctx context.Context, state *fsm.State, query DriftQuery) ([]attach.Replica, error) {
	if err := s.checkAttached(); err != nil {
		return nil, err
	}
	if _, err := s.selectBrokers(state, query.Broker); err != nil && query.Broker != "" {
		return nil, err
	}
	replicas := s.attached.Drift(ctx, state, attach.Selection(query))
	// A mistyped name must not pass for one that is in step.
	found := slices.ContainsFunc(replicas, func(r attach.Replica) bool {
		return r.Err != nil || len(r.Topics)+len(r.Groups)+len(r.Offsets) > 0 || slices.ContainsFunc(slices.Collect(state.Deliveries(r.Broker)), func(d fsm.Delivery) bool {
			return attach.Selection(query).Has(d.Subject)
		})
	})
	switch {
	case !found && query.Group != "" && !groupExists(state, query.Group):
		return nil, noGroup(query.Group)
	case !found && query.Topic != "" && len(slices.Collect(state.TopicsNamed(query.Topic))) == 0:
		return nil, fsm.NoTopic(query.Topic)
	default:
		return replicas, nil
	}
}

// Drift reads every master and slave, and shows where they differ from the state.
func (s *Service) Drift(ctx context.Context, query DriftQuery) (api.Drift, error) {
	drift := api.Drift{InSync: true, Differences: []api.Difference{}, Pending: []api.Delivery{}, Held: []api.BrokerNote{}, Unreachable: []api.BrokerNote{}}
	s.syncBrokers(ctx)
	state, err := s.viewForChange(ctx)
	if err != nil {
		return drift, err
	}
	replicas, err := s.readDrift(ctx, state, query)
	if len(replicas) == 0 {
		drift.InSync, drift.Unreachable = false, append(drift.Unreachable, api.BrokerNote{Reason: "no broker is attached yet; see `gantryctl broker list`"})
	}
	for _, r := range replicas {
		differences := describeDifferences(state, r)
		drift.Differences, drift.Total = bounded(append(drift.Differences, differences...)), drift.Total+len(differences)
		if r.Err != nil {
			drift.Unreachable = append(drift.Unreachable, api.BrokerNote{Broker: r.Broker, Address: r.Address, Reason: r.Err.Error()})
		}
		if !r.Master {
			continue
		}
		if b, _ := state.Broker(r.Broker); s.attached.Held(b) != "" {
			drift.Held = append(drift.Held, api.BrokerNote{Broker: r.Broker, Reason: string(s.attached.Held(b))})
		}
		pending := pendingDeliveries(state, r.Broker, func(d fsm.Delivery) bool { return attach.Selection(query).Has(d.Subject) })
		drift.Pending = bounded(append(drift.Pending, pending...))
		drift.InSync = drift.InSync && r.Err == nil && len(differences)+len(pending)+len(drift.Held) == 0
	}
	return drift, err
}

func describeDifferences(state *fsm.State, r attach.Replica) (list []api.Difference) {
	add := func(key fsm.RecordKey, values attach.Values, kind string, ours, theirs json.RawMessage) *api.Difference {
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
			d.Note = "a POP or gRPC group, which Gantry never writes"
		}
		list = append(list, d)
		return &list[len(list)-1]
	}
	for _, t := range r.Topics {
		add(fsm.TopicSubject(r.Broker, t.Name).Config(), attach.ConfigValues(t), "different", rawJSON(t.Before), rawJSON(t.After))
	}
	for _, g := range r.Groups {
		add(fsm.GroupSubject(r.Broker, g.Name).Config(), attach.ConfigValues(g), "different", rawJSON(g.Before), rawJSON(g.After))
	}
	for _, m := range r.Offsets {
		kind := "behind"
		if m.After > m.Before {
			kind = "ahead"
		}
		add(m.Record(), attach.OffsetValues(m), kind, rawJSON(api.Offset(m.Before)), rawJSON(api.Offset(m.After))).Queue = &m.Queue
	}
	for _, q := range r.Remains {
		d := add(fsm.TopicSubject(r.Broker, q.Topic).Config(), attach.Values{Ours: true, Theirs: true}, "undeleted", nil, nil)
		d.Queue, d.Note = &q.ID, "it has messages from before the topic was deleted; delete the topic again, or accept them"
		if !r.Master {
			d.Note = "it has messages from before the topic was deleted, which a failover would bring back"
		}
	}
	return list
}

// RepairDrift makes the brokers match the state. What only a broker has is adopted, never
// deleted, and so is progress that a held broker has made, unless the request says to rewind.
func (s *Service) RepairDrift(ctx context.Context, by Actor, request api.DriftRequest) (api.Change, error) {
	return s.resolve(ctx, by, fsm.ChangeRepair, request)
}

// AcceptDrift takes the masters' values, and gives up the changes that have yet to reach them.
func (s *Service) AcceptDrift(ctx context.Context, by Actor, request api.DriftRequest) (api.Change, error) {
	if request.Rewind {
		return api.Change{}, fsm.Invalid("rewind", "is only for a repair")
	}
	return s.resolve(ctx, by, fsm.ChangeAccept, request)
}

func (s *Service) resolve(ctx context.Context, by Actor, kind fsm.ChangeKind, request api.DriftRequest) (api.Change, error) {
	if err := s.checkAttached(); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	plan := resolution{service: s, request: request, ResolveDrift: fsm.ResolveDrift{Audit: by.audit(), Kind: kind}}
	reply, err := s.carryOut(ctx, move{
		options: options, subject: append(subjectOf(request), kind...), local: kind == fsm.ChangeAccept,
		prepare: func(state *fsm.State) (prepared, error) { return plan.prepare(ctx, state) },
	})
	if err == nil && reply.Applied && !reply.Repeated {
		for _, slave := range plan.slaves {
			if err := s.attached.RepairSlave(ctx, s.node.Local().View(), slave); err != nil {
				reply.Warnings = append(reply.Warnings, fmt.Sprintf("slave %s could not be written: %v", slave.Address, err))
			}
		}
	}
	return reply, err
}

// resolution gathers a repair or an acceptance.
type resolution struct {
	fsm.ResolveDrift
	service  *Service
	request  api.DriftRequest
	slaves   []attach.Replica
	warnings []string
}

func (p *resolution) prepare(ctx context.Context, state *fsm.State) (prepared, error) {
	query := DriftQuery{Broker: p.request.Broker, Group: p.request.Group, Topic: p.request.Topic}
	replicas, err := p.service.readDrift(ctx, state, query)
	for _, r := range replicas {
		b, _ := state.Broker(r.Broker)
		switch {
		case r.Err != nil:
			p.warn("%s of broker %s was left out: %v", cmp.Or(r.Address, "the master"), r.Broker, r.Err)
		case r.Master:
			p.addMaster(state, b, r)
		case p.Kind == fsm.ChangeRepair && len(r.Offsets) > 0 && (p.service.attached.Held(b) == "" || slices.Contains(p.Release, b.Name)):
			p.slaves = append(p.slaves, r)
			p.warn("slave %s gets Gantry's offsets too, of which %d differ now; it copies topics and groups from its master", r.Address, len(r.Offsets))
		}
		for d := range state.Deliveries(r.Broker) {
			if r.Master && attach.Selection(query).Has(d.Subject) && (d.Stage == fsm.Unconfirmed || p.Kind == fsm.ChangeAccept && d.Stage != fsm.Delivered) {
				p.Cancel = append(p.Cancel, d.Subject)
			}
		}
	}
	if len(p.Cancel) > 0 {
		p.warn("pending or unconfirmed deliveries that are given up: %d", len(p.Cancel))
	}
	return prepared{
		note: sentences(cmp.Or(query.Broker, "all brokers"), query.Group, query.Topic),
		edit: func(options fsm.ChangeOptions) fsm.Edit {
			p.Options = options
			return p.ResolveDrift
		},
		explain: func(reply *api.Change) { reply.Warnings = append(reply.Warnings, p.warnings...) },
	}, err
}

func (p *resolution) warn(format string, args ...any) {
	p.warnings = append(p.warnings, fmt.Sprintf(format, args...))
}

func (p *resolution) addMaster(state *fsm.State, b fsm.Broker, r attach.Replica) {
	if held := p.service.attached.Held(b); held != "" && p.request.Group == "" && p.request.Topic == "" {
		p.Release = append(p.Release, b.Name)
		p.warn("this releases broker %s, which is on hold because %s", b.Name, held)
	}
	// Progress is left for the leader to adopt. Were it a part of this change, undoing that
	// would rewind consumers that it never moved.
	due, progress := attach.Split(r.Findings, func(key fsm.RecordKey, v attach.Values) bool {
		_, lost := state.Loss(key)
		return v.Ours && (!v.Ahead || lost || p.request.Rewind) || state.Undelivered(key.Subject)
	})
	if count := len(progress.Topics) + len(progress.Groups) + len(progress.Offsets); count > 0 {
		p.warn("broker %s has got further in %d records that are not listed; Gantry adopts those once it is released", b.Name, count)
	}
	if p.Kind == fsm.ChangeAccept {
		if p.Take, p.Remains = joinFindings(p.Take, due), append(p.Remains, r.Remains...); len(r.Remains) > 0 {
			p.warn("queues of broker %s that keep the messages of a deleted topic: %d", b.Name, len(r.Remains))
		}
		return
	}
	if len(r.Remains) > 0 {
		p.warn("a repair deletes no messages, so those of a deleted topic stay on broker %s", b.Name)
	}
	var popping, pending []string
	push, _ := attach.Split(due, func(key fsm.RecordKey, _ attach.Values) bool {
		switch {
		case state.Undelivered(key.Subject):
			pending = append(pending, cmp.Or(key.Group, key.Topic))
		case key.Kind() == fsm.SubjectOffsets && state.Ownership(key.Broker, key.Group).Owner == fsm.OwnerPOP:
			popping = append(popping, key.Group)
		default:
			return true
		}
		return false
	})
	if p.Push = joinFindings(p.Push, push); len(popping) > 0 {
		p.warn("POP and gRPC groups are never written, so these stay as they are on broker %s: %s", b.Name, abridge(sortedSet(popping)))
	}
	if len(pending) > 0 {
		p.warn("a repair does not hasten the changes that are pending on broker %s: %s; `gantryctl broker list` says what they wait for", b.Name, abridge(sortedSet(pending)))
	}
}

func joinFindings(a, b fsm.Findings) fsm.Findings {
	return fsm.Findings{Topics: append(a.Topics, b.Topics...), Groups: append(a.Groups, b.Groups...), Offsets: append(a.Offsets, b.Offsets...)}
}
