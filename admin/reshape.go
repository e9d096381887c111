package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

// AddBroker gives a broker name the groups and topics that another has and it lacks. Their delivery
// sees to the order: groups, topics that cannot be written yet, starting offsets, and then the writes.
func (s *Service) AddBroker(ctx context.Context, by Actor, request api.AddBrokerRequest) (api.Change, error) {
	if err := cmp.Or(s.brokers.CheckStores(), fsm.CheckText("broker", request.Broker), fsm.CheckText("like", request.Like)); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), remapKeys: request.RemapKeys, prepare: func(state *fsm.State) (prepared, error) {
		_, unknown := s.selectBrokers(state, request.Broker)
		if _, err := s.selectBrokers(state, request.Like); cmp.Or(unknown, err) != nil {
			return prepared{}, fmt.Errorf("%w. Gantry finds a new one a few seconds after it has registered with the name servers", cmp.Or(unknown, err))
		}
		command, static := planAddition(state, request.Broker, request.Like)
		if command.Audit = by.Audit(); len(command.Topics)+len(command.Groups) == 0 {
			return prepared{}, Refusal("broker %s has no topic or group that %s lacks", request.Like, request.Broker)
		}
		return prepared{groups: []string{}, note: request.Broker + " like " + request.Like, edit: configuring(command, 0), explain: func(reply *api.Change) {
			if len(static) > 0 {
				reply.Warnings = append(reply.Warnings, "static topics are left out: "+words.Abridge(static))
			}
		}}, nil
	}})
}

func planAddition(state *fsm.State, broker, like string) (command fsm.Configure, static []string) {
	drain, _ := state.LastReshape(like)
	shrinking := map[string]int32{}
	for _, j := range slices.Backward(state.ActiveJobs()) {
		for _, k := range j.Reshape.Shrinks {
			if k.Broker == like && k.Due(state) {
				shrinking[k.Topic] = k.ReadQueues
			}
		}
	}
	for t := range state.Topics() {
		switch _, exists := state.Topic(broker, t.Name); {
		case t.Broker != like || exists || fsm.IsGroupsOwn(t.Name):
		case isStatic(state, t):
			static = append(static, t.Name)
		default:
			config := t.WithWrites(t.Writable() || slices.Contains(drain.Reshape.Closed, t.Name))
			config.ReadQueues = cmp.Or(shrinking[t.Name], config.ReadQueues)
			command.Topics = append(command.Topics, fsm.ConfigChange[fsm.TopicConfig]{Scope: broker, Name: t.Name, After: &config})
		}
	}
	for g := range state.Groups() {
		if _, exists := state.Group(broker, g.Name); g.Broker == like && !exists {
			command.Groups = append(command.Groups, fsm.ConfigChange[fsm.GroupConfig]{Scope: broker, Name: g.Name, After: &g.GroupConfig})
		}
	}
	records := int64(len(command.Topics) + len(command.Groups))
	command.Kind, command.Reshape = fsm.ChangeAddBroker, &fsm.Reshape{Kind: fsm.ChangeAddBroker, Broker: broker, Left: records, Most: records}
	return command, static
}

// DrainBroker takes a broker name's topics out of producers' routes, and starts the job that waits until it is safe to stop.
func (s *Service) DrainBroker(ctx context.Context, by Actor, request api.DrainBrokerRequest) (api.Change, error) {
	quiet, err := readQuiet(request.QuietMillis)
	if err := cmp.Or(s.brokers.CheckStores(), fsm.CheckText("broker", request.Broker), err); err != nil {
		return api.Change{}, err
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), remapKeys: request.RemapKeys, prepare: func(state *fsm.State) (prepared, error) {
		if _, err := s.selectBrokers(state, request.Broker); err != nil {
			return prepared{}, err
		}
		command, homeless := planDrain(state, request.Broker)
		command.Audit, command.Reshape.QuietMillis, command.Reshape.LeaveDeadLetters = by.Audit(), quiet.Milliseconds(), request.LeaveDeadLetters
		if b, _ := state.Broker(request.Broker); len(b.Static) > 0 {
			return prepared{}, Refusal("broker %s has static topics, which `mqadmin remappingStaticTopic` must move first: %s", b.Name, words.Abridge(b.Static))
		}
		if len(homeless) > 0 && !request.Force {
			return prepared{}, Refusal("no other broker name takes messages for these topics, so their producers would fail: %s. "+
				"Give them to one with `gantryctl broker add OTHER --like %s`, or pass --force", words.Abridge(homeless), request.Broker)
		}
		return prepared{groups: []string{}, note: request.Broker, edit: configuring(command, 0), explain: func(reply *api.Change) {
			reply.Warnings = append(reply.Warnings, s.surveyOf(state, s.brokers.Health(ctx, state)).leftOn(request.Broker)...)
		}}, s.brokers.CheckWritable(state, request.Broker)
	}})
}

// planDrain leaves retry and dead-letter topics writable, or send-backs would fail.
func planDrain(state *fsm.State, broker string) (command fsm.Configure, homeless []string) {
	command.Kind, command.Reshape = fsm.ChangeDrainBroker, &fsm.Reshape{Kind: fsm.ChangeDrainBroker, Broker: broker}
	for t := range state.Topics() {
		if t.Broker != broker || !t.Writable() || fsm.IsGroupsOwn(t.Name) {
			continue
		}
		command.Topics = append(command.Topics, fsm.ConfigChange[fsm.TopicConfig]{Scope: broker, Name: t.Name, Before: &t.TopicConfig, After: new(t.WithWrites(false))})
		command.Reshape.Closed = append(command.Reshape.Closed, t.Name)
		if !slices.ContainsFunc(slices.Collect(state.TopicsNamed(t.Name)), func(other fsm.Topic) bool {
			return other.Broker != broker && other.Writable() && other.WriteQueues > 0
		}) {
			homeless = append(homeless, t.Name)
		}
	}
	return command, homeless
}

// leftOn says what would be lost with a broker name, as of its last poll.
func (v survey) leftOn(broker string) (warnings []string) {
	if unread := v.unread(func(q fsm.Queue) bool { return q.Broker == broker }); len(unread) > 0 {
		warnings = append(warnings, fmt.Sprintf("at the last poll, broker %s had %s", broker, unread))
	}
	if dead := v.deadLettersLeft(broker); len(dead) > 0 {
		warnings = append(warnings, fmt.Sprintf("at the last poll, broker %s had dead letters that were not redriven: %s", broker, dead.Counts()))
	}
	var unused []string
	readers := v.state.Readers()
	for t := range v.state.Topics() {
		if t.Broker == broker && !fsm.IsGroupsOwn(t.Name) && len(readers[t.Name]) == 0 && v.held(broker, t.Name) > 0 {
			unused = append(unused, t.Name)
		}
	}
	if len(unused) > 0 {
		warnings = append(warnings, "no group has offsets on these topics, so their messages do not count as unread: "+words.Abridge(unused))
	}
	return warnings
}

func (v survey) deadLettersLeft(broker string) lag.Unread {
	left := lag.Unread{}
	for t := range v.state.Topics() {
		if group, dead := fsm.DeadLetterGroup(t.Name); dead && t.Broker == broker {
			if count := v.deadLettersOn(broker, group); count > 0 {
				left[group] = count
			}
		}
	}
	return left
}

// sinceDrain says why the verdict of a drain that is done no longer holds, or is blank.
func sinceDrain(state *fsm.State, drain fsm.Job) string {
	b, known := state.Broker(drain.Reshape.Broker)
	switch open := state.WritableTopics(b.Name); {
	case !known:
		return ""
	case len(open) > 0:
		return "it is no longer safe to stop, so drain it again; these topics take messages there: " + words.Abridge(open)
	case b.Drain != drain.ID:
		return "it may no longer be safe to stop, since a later change has taken this drain's place"
	default:
		return ""
	}
}

// noteOn tells where a broker name stands between being added and being retired, or is blank.
func noteOn(state *fsm.State, broker string, topicsOn map[string]int) string {
	job, _ := state.LastReshape(broker)
	var fullest string
	for name, count := range topicsOn {
		if most := topicsOn[fullest]; count > most || count == most && name < fullest {
			fullest = name
		}
	}
	switch b, _ := state.Broker(broker); {
	case job.Active():
		return fmt.Sprintf("job %d (%s) is at work on it", job.ID, job.Kind())
	case b.Drain != 0 && b.Drain == job.ID:
		return cmp.Or(sinceDrain(state, job), fmt.Sprintf("it was safe to stop at the end of job %d", job.ID))
	case topicsOn[broker] == 0 && fullest != "":
		return fmt.Sprintf("it has no topics; `gantryctl broker add %s --like %s` gives it some", broker, fullest)
	default:
		return ""
	}
}
