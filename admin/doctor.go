package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/doctor"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	defaultBlockedAfter = time.Minute
	// maxExaminations bounds the groups whose brokers and clients are being asked at once.
	maxExaminations = 64
	// maxNamedMessages bounds those that one diagnosis reads from the brokers.
	maxNamedMessages = 256
)

// Diagnose says why a group is stuck. A queue counts as blocked once it has stood for blockedAfter, or with 0 a minute.
func (s *Service) Diagnose(ctx context.Context, group string, blockedAfter time.Duration) (api.Diagnosis, error) {
	if err := fsm.CheckExistingGroup("group", group); err != nil {
		return api.Diagnosis{}, err
	}
	var seen doctor.Examination
	for {
		began := time.Now()
		members, missed := s.Consumers(ctx, group)
		v, err := s.surveyNow(ctx, &Focus{Groups: []string{group}, Topics: members.Topics()})
		if err != nil {
			return api.Diagnosis{}, err
		}
		if len(members) == 0 && !v.state.HasGroup(group) {
			return api.Diagnosis{}, NoGroup(group)
		}
		facts := s.factsOf(ctx, v, group, members, missed, blockedAfter)
		facts.Queues = s.measure(ctx, v, group, members)
		if seen = doctor.Examine(facts).After(seen); !seen.NeedsAnotherLook() {
			diagnosis := seen.Diagnosis()
			s.nameMessages(ctx, v.state, diagnosis)
			return diagnosis, nil
		}
		if !wait.Pause(ctx, doctor.LookInterval-time.Since(began)) {
			return api.Diagnosis{}, context.Cause(ctx)
		}
	}
}

func (s *Service) factsOf(ctx context.Context, v survey, group string, members channels.Members, missed Missed, blockedAfter time.Duration) doctor.Facts {
	return doctor.Facts{
		Group: group, State: v.state, Past: v.past, Now: v.now, BlockedAfter: cmp.Or(blockedAfter, defaultBlockedAfter),
		Clients: s.interview(ctx, v.state, members, statusTimeout), UnreachableNodes: missed.Nodes, UnreachableBrokers: missed.Brokers, UnreachableProxies: missed.Proxies,
	}
}

// patient is one group of a check on all.
type patient struct {
	group string
	seen  doctor.Examination
	// asked is when its clients last were.
	asked time.Time
}

// DiagnoseAll takes two looks at most, and lists only the groups with findings. What concerns them all is said once.
func (s *Service) DiagnoseAll(ctx context.Context, blockedAfter time.Duration) (api.Checkup, error) {
	began := time.Now()
	v, down, err := s.surveyAll(ctx)
	if err != nil {
		return api.Checkup{}, err
	}
	var all []*patient
	for _, group := range s.GroupNames(v.state) {
		if !s.isDeleted(v, group) {
			all = append(all, &patient{group: group})
		}
	}
	s.examineEach(ctx, v, all, down, blockedAfter)
	if due := slices.DeleteFunc(slices.Clone(all), func(p *patient) bool { return !p.seen.NeedsAnotherLook() }); len(due) > 0 {
		wait.Pause(ctx, doctor.LookInterval-time.Since(began))
		if v, down, err = s.surveyAll(ctx); err != nil {
			return api.Checkup{}, err
		}
		s.examineEach(ctx, v, due, down, blockedAfter)
	}
	checkup := api.Checkup{Examined: len(all), Findings: doctor.Unreachable(down.Nodes, down.Brokers), Groups: []api.Diagnosis{}}
	for _, p := range all {
		if diagnosis := p.seen.Diagnosis(); len(diagnosis.Findings) > 0 {
			checkup.Groups = append(checkup.Groups, diagnosis)
		}
	}
	s.nameMessages(ctx, v.state, checkup.Groups...)
	return checkup, context.Cause(ctx)
}

// surveyAll also says which nodes and brokers are down.
func (s *Service) surveyAll(ctx context.Context) (v survey, down Missed, err error) {
	down.Nodes = s.channels.Refresh(ctx)
	v, err = s.surveyNow(ctx, nil)
	down.Brokers = v.brokersWithout(func(b BrokerHealth) bool { return b.Up })
	return v, down, err
}

// isDeleted reports whether all that is left of a group is offsets which a real broker has kept.
func (s *Service) isDeleted(v survey, group string) bool {
	return s.attached() && !v.state.IsConfigured(group) && s.countMembers(v.state, group) == 0
}

// examineEach takes one more look at each, without asking what is down.
func (s *Service) examineEach(ctx context.Context, v survey, patients []*patient, down Missed, blockedAfter time.Duration) {
	groups := make([]string, len(patients))
	for i, p := range patients {
		groups[i] = p.group
	}
	var queues map[string][]lag.Queue
	facts := make([]doctor.Facts, len(patients))
	var asking errgroup.Group
	asking.SetLimit(maxExaminations)
	asking.Go(func() error {
		queues = s.measureAll(ctx, v, groups)
		return nil
	})
	for i, p := range patients {
		asking.Go(func() error {
			if !p.asked.IsZero() {
				wait.Pause(ctx, doctor.LookInterval-time.Since(p.asked))
			}
			p.asked = time.Now()
			direct, missed := s.brokers.Members(ctx, channels.Group{Name: p.group}, down.Brokers...)
			members := s.channels.Members(channels.Group{Name: p.group}, down.Nodes...).With(direct)
			facts[i] = s.factsOf(ctx, v, p.group, members, Missed{Brokers: missed.Brokers, Proxies: missed.Proxies}, blockedAfter)
			return nil
		})
	}
	_ = asking.Wait() // What was missed is among the facts.
	for i, p := range patients {
		facts[i].Queues, facts[i].AmongAll = queues[p.group], true
		p.seen = doctor.Examine(facts[i]).After(p.seen)
	}
}

// nameMessages adds the id of each message that blocks a queue, where its broker gives it in time.
func (s *Service) nameMessages(ctx context.Context, state *fsm.State, diagnoses ...api.Diagnosis) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	open, named := s.opener(ctx, state), 0
	for _, diagnosis := range diagnoses {
		for i, finding := range diagnosis.Findings {
			b := finding.Blocked
			if b == nil || named == maxNamedMessages {
				continue
			}
			named++
			if store, err := open(b.Broker); err == nil {
				if m, err := readMessage(ctx, store, fsm.Queue{Broker: b.Broker, Topic: b.Topic, ID: b.ID}, b.Offset); err == nil {
					b.MessageID = m.ID()
					diagnosis.Findings[i].Message += "; the message's id is " + b.MessageID
				}
			}
		}
	}
}
