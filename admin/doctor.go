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
	"github.com/gantrymq/gantry/internal/sorted"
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
	if err := fsm.CheckGroup("group", group); err != nil {
		return api.Diagnosis{}, err
	}
	var seen doctor.Examination
	for {
		began := time.Now()
		members, missed := s.Consumers(ctx, group)
		v, err := s.surveyNow(ctx)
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
		Clients: s.interview(ctx, members, statusTimeout), UnreachableNodes: missed.Nodes, UnreachableBrokers: missed.Brokers,
	}
}

// DiagnoseAll takes two looks at most, and lists only the groups with findings. What concerns them all is said once.
func (s *Service) DiagnoseAll(ctx context.Context, blockedAfter time.Duration) (api.Checkup, error) {
	checkup := api.Checkup{Groups: []api.Diagnosis{}}
	var all, due []string
	var v survey
	seen := map[string]doctor.Examination{}
	for look := range 2 {
		missed := Missed{Nodes: s.channels.Refresh(ctx)}
		var err error
		if v, err = s.surveyNow(ctx); err != nil {
			return checkup, err
		}
		missed.Brokers = slices.DeleteFunc(sorted.Keys(v.health), func(name string) bool { return v.health[name].Up })
		if look == 0 {
			all = slices.DeleteFunc(s.GroupNames(v.state), func(group string) bool { return s.isDeleted(v, group) })
			due = all
		}
		found, lastSuspect := s.examineEach(ctx, v, due, missed, blockedAfter)
		for i, group := range due {
			seen[group] = found[i].After(seen[group])
		}
		checkup.Examined, checkup.Findings = len(all), doctor.Unreachable(missed.Nodes, missed.Brokers)
		due = slices.DeleteFunc(slices.Clone(due), func(group string) bool { return !seen[group].NeedsAnotherLook() })
		if look > 0 || len(due) == 0 || !wait.Pause(ctx, doctor.LookInterval-time.Since(lastSuspect)) {
			break
		}
	}
	for _, group := range all {
		if diagnosis := seen[group].Diagnosis(); len(diagnosis.Findings) > 0 {
			checkup.Groups = append(checkup.Groups, diagnosis)
		}
	}
	s.nameMessages(ctx, v.state, checkup.Groups...)
	return checkup, context.Cause(ctx)
}

// isDeleted reports whether all that is left of a group is offsets which a real broker has kept.
func (s *Service) isDeleted(v survey, group string) bool {
	return s.attached() && !isConfigured(v.state, group) && s.countMembers(v.state, group) == 0
}

// examineEach asks no broker that is known to be down. It also returns when it began with the last group that needs another look.
func (s *Service) examineEach(ctx context.Context, v survey, groups []string, down Missed, blockedAfter time.Duration) (_ []doctor.Examination, lastSuspect time.Time) {
	facts, began := make([]doctor.Facts, len(groups)), make([]time.Time, len(groups))
	var asking errgroup.Group
	asking.SetLimit(maxExaminations)
	var queues map[string][]lag.Queue
	asking.Go(func() error {
		queues = s.measureAll(ctx, v, groups)
		return nil
	})
	for i, name := range groups {
		asking.Go(func() error {
			began[i] = time.Now()
			direct, missed := s.brokers.Members(ctx, channels.Group{Name: name}, down.Brokers...)
			members := s.channels.Members(channels.Group{Name: name}, down.Nodes...).With(direct)
			facts[i] = s.factsOf(ctx, v, name, members, Missed{Brokers: missed}, blockedAfter)
			return nil
		})
	}
	_ = asking.Wait() // What was missed is among the facts.
	found := make([]doctor.Examination, len(groups))
	for i, name := range groups {
		facts[i].Queues, facts[i].AmongAll = queues[name], true
		if found[i] = doctor.Examine(facts[i]); found[i].After(doctor.Examination{}).NeedsAnotherLook() {
			lastSuspect = began[i]
		}
	}
	return found, lastSuspect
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
