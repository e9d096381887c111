package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

// maxLettersListed bounds one reply.
const maxLettersListed = 10000

// deadLetterSpan returns where a group's dead letters start and end on a broker name, as last polled.
func (v survey) deadLetterSpan(broker, group string) (start, end int64) {
	end = v.state.QueueEnd(broker, fsm.DeadLetterTopic(group), 0)
	return min(v.brokers[broker].Start(fsm.DeadLetterTopic(group), 0), end), end
}

// deadLettersOn counts those that have not been redriven.
func (v survey) deadLettersOn(broker, group string) int64 {
	return v.state.PassesSoFar(broker, group, v.jobs).Unsent(v.deadLetterSpan(broker, group))
}

// deadLetters costs the brokers no request.
func (v survey) deadLetters(group string) api.DeadLetterCount {
	count := api.DeadLetterCount{Group: group}
	var held, waiting int64
	for topic := range v.state.TopicsNamed(fsm.DeadLetterTopic(group)) {
		if !v.health[topic.Broker].current() {
			return count
		}
		start, end := v.deadLetterSpan(topic.Broker, group)
		held, waiting = held+end-start, waiting+v.deadLettersOn(topic.Broker, group)
	}
	if v.anyCurrent {
		count.Held, count.Waiting = &held, &waiting
	}
	return count
}

// surveyNow has the brokers polled first.
func (s *Service) surveyNow(ctx context.Context, focus *Focus) (survey, error) {
	s.brokers.Sync(ctx, focus)
	state, err := s.viewForChange(ctx)
	if err != nil {
		return survey{}, err
	}
	return s.surveyOf(state, s.brokers.Health(ctx, state)), nil
}

// DeadLetterGroups lists the groups that have dead letters.
func (s *Service) DeadLetterGroups(ctx context.Context) (api.DeadLetterGroups, error) {
	list := api.DeadLetterGroups{Groups: []api.DeadLetterCount{}}
	v, err := s.surveyNow(ctx, &Focus{DeadLetters: true})
	if err != nil {
		return list, err
	}
	if err := s.brokers.CheckStores(); err != nil {
		return list, err
	}
	list.UncountedBrokers = v.brokersWithout(BrokerHealth.current)
	var groups []string
	for topic := range v.state.Topics() {
		if group, dead := fsm.DeadLetterGroup(topic.Name); dead {
			groups = append(groups, group)
		}
	}
	for _, group := range sorted.Set(groups) {
		if count := v.deadLetters(group); count.Held == nil || *count.Held > 0 {
			list.Groups = append(list.Groups, count)
		}
	}
	return list, nil
}

// LetterQuery selects a group's dead letters.
type LetterQuery struct {
	Group, Broker string
	api.LetterFilter
	// All includes those that have been redriven.
	All   bool
	Limit int
}

// DeadLetters lists a group's, without their bodies.
func (s *Service) DeadLetters(ctx context.Context, query LetterQuery) (api.DeadLetters, error) {
	list := api.DeadLetters{Letters: []api.DeadLetter{}}
	filter, err := readLetterFilter(query.LetterFilter)
	if query.Limit < 1 || query.Limit > maxLettersListed {
		err = fsm.Invalid("limit", "is %d; it must be from 1 to %d", query.Limit, maxLettersListed)
	}
	if err := cmp.Or(fsm.CheckExistingGroup("group", query.Group), err, s.brokers.CheckStores()); err != nil {
		return list, err
	}
	v, err := s.surveyNow(ctx, onGroups(query.Group))
	if err != nil {
		return list, err
	}
	wanted := fsm.Redrive{Group: query.Group, Filter: filter, Again: query.All}
	if wanted.Parts, err = s.partsOf(v, wanted, query.Broker); err != nil {
		return list, err
	}
	list.DeadLetterCount = v.deadLetters(query.Group)
	for _, part := range wanted.Parts {
		found := 0
		err := s.eachLetter(ctx, v, wanted, part, func(letter api.DeadLetter) bool {
			list.Letters, found = append(list.Letters, letter), found+1
			return found <= query.Limit
		})
		if err != nil {
			list.Missed = append(list.Missed, api.BrokerNote{Broker: part.Broker, Reason: err.Error()})
		}
		slices.SortStableFunc(list.Letters, func(a, b api.DeadLetter) int { return a.StoreTime.Compare(b.StoreTime) })
		list.More, list.Letters = list.More || len(list.Letters) > query.Limit, list.Letters[:min(len(list.Letters), query.Limit)]
	}
	return list, nil
}

// partsOf returns the span on each selected broker name in which letters may be due. Most may be empty.
func (s *Service) partsOf(v survey, r fsm.Redrive, broker string) (parts []fsm.Part, _ error) {
	brokers, err := s.selectBrokers(v.state, broker)
	if err == nil && !v.state.HasGroup(r.Group) && len(slices.Collect(v.state.TopicsNamed(fsm.DeadLetterTopic(r.Group)))) == 0 {
		err = NoGroup(r.Group)
	}
	for _, name := range brokers {
		part := fsm.Part{Broker: name}
		if part.From, part.End = v.deadLetterSpan(name, r.Group); !r.Again {
			part.From = min(v.state.PassesSoFar(name, r.Group, v.jobs).FirstUnsent(part.From), part.End)
		}
		parts = append(parts, part)
	}
	return parts, err
}

// eachLetter visits those of a part that are due, until visit returns false.
func (s *Service) eachLetter(ctx context.Context, v survey, r fsm.Redrive, part fsm.Part, visit func(api.DeadLetter) bool) error {
	if part.From == part.End {
		return nil
	}
	store, err := s.brokers.Open(ctx, v.state, part.Broker)
	if err := cmp.Or(deadletter.CheckReadable(v.state, part.Broker, r.Group), err); err != nil {
		return err
	}
	queue, passes := fsm.Queue{Broker: part.Broker, Topic: fsm.DeadLetterTopic(r.Group)}, v.state.PassesSoFar(part.Broker, r.Group, v.jobs)
	for m, err := range deadletter.Scan(ctx, store, r.Group, part.From, part.End) {
		if err != nil {
			return Refusal("the dead letters on broker %s cannot be read: %v", part.Broker, err)
		}
		if !deadletter.Due(r, passes, m) {
			continue
		}
		letter := api.DeadLetter{Envelope: envelopeOf(queue, m), Redriven: deadletter.Redriven(passes, r.Group, m)}
		if letter.OriginTopic = deadletter.Topic(r.Group, m); !visit(letter) {
			break
		}
	}
	return nil
}

func readLetterFilter(f api.LetterFilter) (filter fsm.LetterFilter, _ error) {
	var badSince, badUntil, badKey error
	filter.Topic, filter.Key = f.Topic, f.Key
	filter.SinceMillis, badSince = filterTime("since", f.Since, f.SinceAgoMillis)
	filter.UntilMillis, badUntil = filterTime("until", f.Until, f.UntilAgoMillis)
	if f.Key != "" {
		badKey = fsm.CheckText("key", f.Key)
	}
	if filter.UntilMillis != 0 && filter.UntilMillis <= filter.SinceMillis {
		badUntil = fsm.Invalid("until", "is not after since, so nothing could match")
	}
	return filter, cmp.Or(badSince, badUntil, badKey, checkOptionalTopic(f.Topic))
}

// filterTime returns 0 only for a time that was not given.
func filterTime(field string, at time.Time, agoMillis *int64) (unixMillis int64, err error) {
	switch {
	case agoMillis != nil && !at.IsZero():
		return 0, fsm.Invalid(field, "is given twice, as a time and as %sAgoMillis", field)
	case agoMillis != nil:
		at, err = timeAgo(*agoMillis)
	case at.IsZero():
		return 0, nil
	}
	return max(1, at.UnixMilli()), err
}
