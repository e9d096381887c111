package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/drift"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// RepairDrift makes the brokers match the state. What only a broker has is adopted, never
// deleted, and so is progress that a broker on hold has made, unless the request says to rewind.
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
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	plan := resolution{service: s, request: request, ResolveDrift: fsm.ResolveDrift{Audit: by.Audit(), Kind: kind}}
	reply, err := s.carryOut(ctx, move{
		options: options, subject: append(subjectOf(request), kind...), local: kind == fsm.ChangeAccept,
		prepare: func(state *fsm.State) (prepared, error) { return plan.prepare(ctx, state) },
	})
	if err == nil && reply.Applied && !reply.Repeated {
		for _, slave := range plan.slaves {
			if err := s.brokers.RepairSlave(ctx, s.node.Local().View(), slave); err != nil {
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
	slaves   []drift.Replica
	warnings []string
}

func (p *resolution) prepare(ctx context.Context, state *fsm.State) (prepared, error) {
	query := drift.Selection{Broker: p.request.Broker, Group: p.request.Group, Topic: p.request.Topic}
	replicas, err := p.service.readDrift(ctx, state, query)
	for _, r := range replicas {
		switch {
		case r.Err != nil:
			p.warn("%s of broker %s was left out: %v", cmp.Or(r.Address, "the master"), r.Broker, r.Err)
		case r.Master:
			p.addMaster(state, r)
		case p.Kind == fsm.ChangeRepair && len(r.Offsets) > 0 && (r.Hold == "" || slices.Contains(p.Release, r.Broker)):
			p.slaves = append(p.slaves, r)
			p.warn("slave %s gets Gantry's offsets too, of which %d differ now; it copies topics and groups from its master", r.Address, len(r.Offsets))
		}
		for d := range state.Deliveries(r.Broker) {
			if r.Master && query.Has(d.Subject) && (d.Stage == fsm.Unconfirmed || p.Kind == fsm.ChangeAccept && d.Stage != fsm.Delivered) {
				p.Cancel = append(p.Cancel, d.Subject)
			}
		}
	}
	if len(p.Cancel) > 0 {
		p.warn("pending or unconfirmed deliveries that are given up: %d", len(p.Cancel))
	}
	return prepared{
		note: words.Sentences(cmp.Or(query.Broker, "all brokers"), query.Group, query.Topic),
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

func (p *resolution) addMaster(state *fsm.State, r drift.Replica) {
	if held := r.Hold; held != "" && p.request.Group == "" && p.request.Topic == "" {
		p.Release = append(p.Release, r.Broker)
		p.warn("this releases broker %s, which is on hold because %s", r.Broker, held)
	}
	// Progress is left for the leader to adopt. Were it a part of this change, undoing that
	// would rewind consumers that it never moved.
	due, progress := drift.Split(r.Findings, func(key fsm.RecordKey, v drift.Values) bool {
		_, lost := state.Loss(key)
		return v.Ours && (!v.Ahead || lost || p.request.Rewind) || state.Undelivered(key.Subject)
	})
	if count := len(progress.Topics) + len(progress.Groups) + len(progress.Offsets); count > 0 {
		p.warn("broker %s has got further in %d records that are not listed; Gantry adopts those once it is released", r.Broker, count)
	}
	if p.Kind == fsm.ChangeAccept {
		if p.Take, p.Remains = joinFindings(p.Take, due), append(p.Remains, r.Remains...); len(r.Remains) > 0 {
			p.warn("queues of broker %s that keep the messages of a deleted topic: %d", r.Broker, len(r.Remains))
		}
		return
	}
	if len(r.Remains) > 0 {
		p.warn("a repair deletes no messages, so those of a deleted topic stay on broker %s", r.Broker)
	}
	var popping, pending []string
	due.Topics = slices.DeleteFunc(due.Topics, func(t fsm.ConfigChange[fsm.TopicConfig]) bool {
		shrinks := t.Before != nil && t.After != nil && t.Before.ReadQueues < t.After.ReadQueues && !state.Undelivered(drift.TopicKey(t).Subject)
		if shrinks {
			p.Take.Topics = append(p.Take.Topics, t)
			p.warn("a repair lowers no read count, so topic %s stays as broker %s has it; `gantryctl topic update` shrinks it safely", t.Name, r.Broker)
		}
		return shrinks
	})
	push, _ := drift.Split(due, func(key fsm.RecordKey, v drift.Values) bool {
		switch {
		case state.Undelivered(key.Subject):
			pending = append(pending, cmp.Or(key.Group, key.Topic))
		case key.Kind() == fsm.SubjectOffsets && state.Pops(key.Broker, key.Group) && v.Theirs && !v.Ahead:
			popping = append(popping, key.Group)
		default:
			return true
		}
		return false
	})
	if p.Push = joinFindings(p.Push, push); len(popping) > 0 {
		p.warn("a repair never raises the offsets of POP and gRPC groups, so these stay as they are on broker %s: %s", r.Broker, words.Abridge(sorted.Set(popping)))
	}
	if len(pending) > 0 {
		p.warn("a repair does not hasten the changes that are pending on broker %s: %s; `gantryctl broker list` says what they wait for", r.Broker, words.Abridge(sorted.Set(pending)))
	}
}

func joinFindings(a, b fsm.Findings) fsm.Findings {
	return fsm.Findings{Topics: append(a.Topics, b.Topics...), Groups: append(a.Groups, b.Groups...), Offsets: append(a.Offsets, b.Offsets...)}
}
