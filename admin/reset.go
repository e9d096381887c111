package admin

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// Reset moves a group in one log entry, whether or not it is online.
func (s *Service) Reset(ctx context.Context, by Actor, request api.ResetRequest) (api.Change, error) {
	to, err := readDestination(request.To)
	if err := cmp.Or(fsm.CheckGroup("group", request.Group), checkOptionalTopic(request.Topic), err); err != nil {
		return api.Change{}, err
	}
	if len(request.Queues) > 0 && request.Topic == "" {
		return api.Change{}, fsm.Invalid("topic", "is missing; queue ids mean nothing without one")
	}
	options := request.ChangeOptions
	request.ChangeOptions = api.ChangeOptions{}
	return s.carryOut(ctx, move{options: options, subject: subjectOf(request), prepare: func(state *fsm.State) (prepared, error) {
		offsets, skipped, err := s.resetOffsets(ctx, state, request, to)
		if s.attached == nil || len(request.Queues) > 0 || request.BackOnly {
			to.atMillis = nil
		}
		return prepared{
			atMillis: to.atMillis,
			groups:   []string{request.Group}, note: onTopic(request.Group, request.Topic) + " " + to.words,
			edit: func(options fsm.ChangeOptions) fsm.Edit {
				return fsm.ResetOffsets{Audit: by.audit(), Options: options, Offsets: offsets, Relative: request.To.Shift != nil, BackOnly: request.BackOnly}
			},
			explain: func(reply *api.Change) {
				if reply.Skipped = describeSkipped(skipped); to.warning != "" && s.attached == nil {
					reply.Warnings = append(reply.Warnings, to.warning)
				}
				if !groupExists(state, request.Group) {
					reply.Warnings = append(reply.Warnings, "group "+request.Group+" is new")
				}
			},
		}, err
	}})
}

// destination is an api.Target that has been checked.
type destination struct {
	words, warning string
	// find is nil for a list of offsets.
	find func(*fsm.State, fsm.QueueKey) int64
	// atMillis is set if an attached broker knows better: a time, 0 for the start, or -1 for the end.
	atMillis *int64
}

// offsetOn asks an attached broker, where the destination depends on its messages.
func (s *Service) offsetOn(ctx context.Context, state *fsm.State, masters map[string]*rocketmq.Client, to destination, key fsm.QueueKey) (offset int64, err error) {
	if s.attached == nil || to.atMillis == nil {
		return to.find(state, key), nil
	}
	if masters[key.Broker] == nil {
		masters[key.Broker], err = s.attached.Registered(ctx, state, key.Broker)
	}
	switch master := masters[key.Broker]; {
	case err != nil:
	case *to.atMillis < 0:
		offset, err = master.End(ctx, key.Topic, key.Queue)
	case *to.atMillis == 0:
		offset, err = master.Start(ctx, key.Topic, key.Queue)
	default:
		offset, err = master.Search(ctx, key.Topic, key.Queue, *to.atMillis)
	}
	if err != nil {
		return 0, refusal("broker %s cannot be asked for the offset, so nothing was applied: %v", key.Broker, err)
	}
	return offset, nil
}

func readDestination(to api.Target) (destination, error) {
	var chosen []destination
	constant := func(offset int64) func(*fsm.State, fsm.QueueKey) int64 {
		return func(*fsm.State, fsm.QueueKey) int64 { return offset }
	}
	if to.Earliest {
		chosen = append(chosen, destination{words: "to the earliest offset", find: constant(0), atMillis: new(int64(0))})
	}
	if to.Latest {
		chosen = append(chosen, destination{words: "to the latest offset", find: queueEnd, atMillis: new(int64(-1))})
	}
	if to.Time != nil {
		chosen = append(chosen, atTime(*to.Time))
	}
	if to.AgoMillis != nil {
		at, err := timeAgo(*to.AgoMillis)
		if err != nil {
			return destination{}, err
		}
		chosen = append(chosen, atTime(at))
	}
	if to.Offset != nil {
		chosen = append(chosen, destination{words: fmt.Sprintf("to offset %d", *to.Offset), find: constant(*to.Offset)})
	}
	if to.Shift != nil {
		chosen = append(chosen, destination{words: fmt.Sprintf("by %+d", *to.Shift), find: constant(*to.Shift)})
	}
	if len(to.Offsets) > 0 {
		chosen = append(chosen, destination{words: "to listed offsets"})
	}
	if len(chosen) != 1 {
		return destination{}, fsm.Invalid("to", "must hold exactly one of earliest, latest, time, agoMillis, offset, shift and offsets")
	}
	return chosen[0], nil
}

func timeAgo(millis int64) (time.Time, error) {
	if millis < 0 || millis > math.MaxInt64/int64(time.Millisecond) {
		return time.Time{}, fsm.Invalid("agoMillis", "is %d, which is no time in the past", millis)
	}
	return time.Now().Add(-time.Duration(millis) * time.Millisecond), nil
}

// presentSpan is how far back a time still means "now": mqadmin 5 reads its clock
// before it connects.
const presentSpan = 10 * time.Second

// atTime finds a time in queues that have no messages to search. The present is
// their end. The past is their start, since repeating a message beats skipping one.
func atTime(at time.Time) destination {
	to := destination{words: "to " + at.UTC().Format(time.RFC3339), find: queueEnd, atMillis: new(max(0, at.UnixMilli()))}
	if time.Since(at) > presentSpan {
		to.find = func(*fsm.State, fsm.QueueKey) int64 { return 0 }
		to.warning = "Gantry stores no messages to search by time, so a past time means offset 0; " +
			"`gantryctl offset restore` goes to where the group stood then"
	}
	return to
}

func queueEnd(state *fsm.State, key fsm.QueueKey) int64 {
	return state.QueueEnd(key.Broker, key.Topic, key.Queue)
}

func (s *Service) resetOffsets(ctx context.Context, state *fsm.State, request api.ResetRequest, to destination) (offsets []fsm.QueueOffset, skipped []fsm.SkippedTopic, _ error) {
	brokers, err := s.selectBrokers(state, request.Broker)
	if err != nil {
		return nil, nil, err
	}
	if to.find == nil {
		offsets, err = s.listedOffsets(state, request)
		return offsets, nil, err
	}
	topics, skipped, err := topicsToReset(state, request, brokers)
	if len(topics) > 1 && len(request.Queues) > 0 {
		err = fsm.Invalid("broker", "is missing; each broker name has its own queues with those ids")
	}
	masters := map[string]*rocketmq.Client{}
	for _, topic := range topics {
		queues := slices.Compact(slices.Sorted(slices.Values(request.Queues)))
		for queue := int32(0); len(request.Queues) == 0 && queue < topic.ReadQueues; queue++ {
			queues = append(queues, queue)
		}
		for _, queue := range queues {
			o := fsm.QueueOffset{QueueKey: queueKey(topic.Broker, request.Group, topic.Name, queue)}
			if err == nil {
				o.Offset, err = s.offsetOn(ctx, state, masters, to, o.QueueKey)
			}
			offsets = append(offsets, o)
		}
	}
	return offsets, skipped, err
}

// topicsToReset leaves the retry topic out unless it is named: its offsets have
// nothing to do with those of the other topics.
func topicsToReset(state *fsm.State, request api.ResetRequest, brokers []string) (topics []fsm.Topic, skipped []fsm.SkippedTopic, _ error) {
	if request.Topic != "" {
		topics = slices.DeleteFunc(slices.Collect(state.TopicsNamed(request.Topic)), func(t fsm.Topic) bool { return !slices.Contains(brokers, t.Broker) })
		if len(topics) == 0 {
			return nil, nil, fsm.NoTopic(request.Topic)
		}
		return topics, nil, nil
	}
	for _, row := range state.Rows(request.Group) {
		switch topic, exists := state.Topic(row.Broker, row.Topic); {
		case !slices.Contains(brokers, row.Broker):
		case row.Topic == fsm.RetryTopic(request.Group):
			skipped = append(skipped, fsm.SkippedTopic{Broker: row.Broker, Topic: row.Topic, Reason: fsm.SkipRetryTopic})
		case !exists:
			skipped = append(skipped, fsm.SkippedTopic{Broker: row.Broker, Topic: row.Topic, Reason: fsm.SkipNoConfig})
		default:
			topics = append(topics, topic)
		}
	}
	if len(topics) == 0 {
		return nil, nil, notFoundError("group " + request.Group + " has no offsets on any topic that could be reset; name a topic")
	}
	return topics, skipped, nil
}

// listedOffsets keeps the listed queues that the request selects.
func (s *Service) listedOffsets(state *fsm.State, request api.ResetRequest) ([]fsm.QueueOffset, error) {
	var offsets []fsm.QueueOffset
	for _, o := range request.To.Offsets {
		broker, err := s.oneBroker(state, cmp.Or(o.Broker, request.Broker))
		if err != nil {
			return nil, err
		}
		key := queueKey(broker, request.Group, cmp.Or(o.Topic, request.Topic), o.ID)
		if (request.Broker == "" || broker == request.Broker) && (request.Topic == "" || key.Topic == request.Topic) && (len(request.Queues) == 0 || slices.Contains(request.Queues, key.Queue)) {
			offsets = append(offsets, fsm.QueueOffset{QueueKey: key, Offset: o.Offset})
		}
	}
	if len(offsets) == 0 {
		return nil, fsm.Invalid("offsets", "lists none of the selected queues")
	}
	return offsets, nil
}
