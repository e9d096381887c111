package admin

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting/body"
)

// agesTimeout is how long an answer waits for the brokers to give times.
const agesTimeout = 2 * time.Second

// attached reports whether there are real brokers, and so messages.
func (s *Service) attached() bool { return s.brokers.CheckStores() == nil }

// watchProgress runs on every node.
func (s *Service) watchProgress(ctx context.Context) {
	for s.attached() && wait.Pause(ctx, lag.Interval) {
		if s.node.CaughtUp() {
			state := s.node.Local().View()
			s.watch.Note(state, append(s.channels.Consumers(), state.GroupsWithDirectMembers()...), time.Now())
		}
	}
}

// survey is all that figures of lag are taken from, at one moment.
type survey struct {
	state   *fsm.State
	health  map[string]BrokerHealth
	brokers map[string]lag.Broker
	past    lag.Past
	paceOf  func([]lag.Queue) (lag.Pace, bool)
	jobs    []fsm.Job
	now     time.Time
	// anyCurrent means that some broker has been read lately.
	anyCurrent bool
}

func (s *Service) surveyOf(state *fsm.State, health Health) survey {
	v := survey{state: state, health: health.Brokers, brokers: map[string]lag.Broker{}, past: s.watch.Past(), now: time.Now()}
	v.paceOf, v.jobs = v.past.Paces(state, v.now), state.ActiveJobs()
	for name, b := range health.Brokers {
		v.brokers[name] = lag.Broker{Current: b.lagIsKnown(), Starts: b.Starts}
		v.anyCurrent = v.anyCurrent || b.current()
	}
	return v
}

// brokersWithout names those that fail a test.
func (v survey) brokersWithout(test func(BrokerHealth) bool) []string {
	return slices.DeleteFunc(sorted.Keys(v.health), func(name string) bool { return test(v.health[name]) })
}

// queuesOf counts a topic without offsets only for members that would store some.
func (v survey) queuesOf(group string, members channels.Members) []lag.Queue {
	if v.state.LiteTopic(group) != "" { // It reads none of the parent topic's queues.
		return nil
	}
	storing := members.Where(func(m channels.Member) bool { return m.Mode.MessageModel != body.Broadcasting })
	return lag.Queues(v.state, group, storing.Topics(), v.brokers)
}

// measure returns one group's queues, with all that the brokers can add.
func (s *Service) measure(ctx context.Context, v survey, group string, members channels.Members) []lag.Queue {
	ctx, cancel := context.WithTimeout(ctx, agesTimeout)
	defer cancel()
	queues := v.queuesOf(group, members)
	s.rereadEnds(ctx, v.state, queues)
	s.ages.Fill(ctx, v.state, queues, false)
	return queues
}

// measureAll is measure for many groups, at less cost to the brokers: it knows only of relayed
// members' subscriptions, and trusts such members' commits.
func (s *Service) measureAll(ctx context.Context, v survey, groups []string) map[string][]lag.Queue {
	ctx, cancel := context.WithTimeout(ctx, agesTimeout)
	defer cancel()
	var all []lag.Queue
	sizes := make([]int, len(groups))
	for i, group := range groups {
		members := s.channels.Members(channels.Group{Name: group})
		queues := v.queuesOf(group, members)
		for j, q := range queues {
			if q.BeyondEnd() && len(members) > 0 {
				queues[j].End = q.Offset
			}
		}
		all, sizes[i] = append(all, queues...), len(queues)
	}
	s.rereadEnds(ctx, v.state, all)
	s.ages.Fill(ctx, v.state, all, true)
	byGroup := make(map[string][]lag.Queue, len(groups))
	for i, group := range groups {
		byGroup[group], all = all[:sizes[i]], all[sizes[i]:]
	}
	return byGroup
}

// rereadEnds tells an offset beyond its end from a relayed commit that is newer than the last poll.
func (s *Service) rereadEnds(ctx context.Context, state *fsm.State, queues []lag.Queue) {
	open := s.opener(ctx, state)
	for i, q := range queues {
		if !q.BeyondEnd() {
			continue
		}
		store, err := open(q.Broker)
		if err == nil {
			q.End, err = store.End(ctx, q.Topic, q.Queue)
		}
		if queues[i].Current = err == nil; err == nil {
			queues[i].End = q.End
		}
	}
}

// backlog sums a group's queues up.
func (v survey) backlog(group string, queues []lag.Queue) (b api.Backlog) {
	total := lag.Sum(queues)
	b.Lag, b.LagAtLeast = exactOrLeast(total.Counted, &total.Messages)
	b.LagSeconds, b.LagSecondsAtLeast = exactOrLeast(total.Timed, lag.Seconds(total.Age))
	b.ExpiresInSeconds, b.Warnings = lag.Seconds(total.ExpiresIn), lagWarnings(total)
	if pace, known := v.paceOf(queues); known && total.Counted.Whole() {
		b.ArrivalRate, b.ConsumeRate = lag.Rounded(&pace.Arrival), lag.Rounded(&pace.Consumption)
		b.CatchUpSeconds = lag.Rounded(pace.CatchUp(total))
	}
	if total.Counted.Whole() {
		b.Retries = new(lag.Sum(slices.DeleteFunc(slices.Clone(queues), func(q lag.Queue) bool { return !fsm.IsRetryOf(group, q.Topic) })).Messages)
	}
	b.DeadLetters = v.deadLetters(group).Waiting
	return b
}

func exactOrLeast[Figure int64 | float64](known lag.Coverage, figure *Figure) (exact, least *Figure) {
	switch {
	case known.Whole():
		return figure, nil
	case known.Partial():
		return nil, figure
	default:
		return nil, nil
	}
}

func lagWarnings(total lag.Total) (warnings []string) {
	if total.BeyondEnd > 0 {
		warnings = append(warnings, fmt.Sprintf("the offset is beyond the end in %d of its queues, so new messages would be skipped", total.BeyondEnd))
	}
	if total.Expired > 0 {
		warnings = append(warnings, fmt.Sprintf("%d of its messages have expired unread", total.Expired))
	}
	if total.Expiring {
		warnings = append(warnings, fmt.Sprintf("unread messages may start to expire in %s", total.ExpiresIn.Round(time.Minute)))
	}
	return warnings
}

func (v survey) progress(queues []lag.Queue) (list []api.Progress) {
	for _, q := range queues {
		if q.End == fsm.NoOffset {
			continue
		}
		p := api.Progress{
			QueueOffset: api.QueueOffset{Queue: queueOf(q.QueueKey), Offset: q.Offset}, End: q.End, Lag: q.Lag(), LagSeconds: lag.Seconds(q.Age),
			NoOffset: q.Offset == fsm.NoOffset, BeyondEnd: q.BeyondEnd(), Expired: q.Expired(), Stale: !q.Current,
		}
		if p.NoOffset {
			p.Offset = q.Start
		}
		if p.Stale { // The group may have read on from a slave since.
			p.End = max(p.End, p.Offset)
		}
		list = append(list, p)
	}
	return list
}
