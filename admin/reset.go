package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/api"
)

// Reset moves a group on one topic, in one log entry, whether or not it is online.
func (s *Service) Reset(ctx context.Context, by Actor, request api.ResetRequest) (api.ResetResult, error) {
	if err := cmp.Or(fsm.CheckGroup("group", request.Group), fsm.CheckTopic("topic", request.Topic)); err != nil {
		return api.ResetResult{}, err
	}
	members, unreachable := s.members(ctx, request.Group)
	state, err := s.view(ctx)
	if err != nil {
		return api.ResetResult{}, err
	}
	offsets, err := resetTargets(state, request)
	if err != nil {
		return api.ResetResult{}, err
	}
	result, err := s.node.Propose(ctx, fsm.ResetOffsets{Audit: by.audit(), Offsets: offsets, Members: members.IDs()})
	if err != nil {
		return api.ResetResult{}, err
	}
	reply := api.ResetResult{Group: request.Group, Moves: []api.Move{}, UnreachableNodes: unreachable}
	for i, o := range offsets {
		reply.Moves = append(reply.Moves, api.Move{Queue: queueOf(o.QueueKey), Old: optional(result.Previous[i]), New: optional(o.Offset)})
	}
	s.announceMove(ctx, members, []fsm.RowKey{{Group: request.Group, Broker: brokerName, Topic: request.Topic}})
	return reply, nil
}

func optional(offset int64) *int64 {
	if offset == fsm.NoOffset {
		return nil
	}
	return &offset
}

func resetTargets(state *fsm.State, request api.ResetRequest) ([]fsm.QueueOffset, error) {
	topic, exists := state.Topic(brokerName, request.Topic)
	if !exists {
		return nil, fsm.NoTopic(request.Topic)
	}
	first, end := int32(0), topic.ReadQueues
	if request.Queue != nil {
		if err := fsm.CheckQueueID("queue", int64(*request.Queue)); err != nil {
			return nil, err
		}
		first, end = *request.Queue, *request.Queue+1
	}
	var offsets []fsm.QueueOffset
	for queue := first; queue < end; queue++ {
		key := queueKey(request.Group, request.Topic, queue)
		var target int64
		switch {
		case request.Offset != nil:
			target = *request.Offset
		case request.ToUnixMillis != nil:
			target = offsetAt(state, key, *request.ToUnixMillis)
		case request.ToEnd:
			target = state.QueueEnd(key.Broker, key.Topic, queue)
		default:
			return nil, fsm.Invalid("offset", "is missing")
		}
		if stored := state.Offset(key); request.BackOnly && stored != fsm.NoOffset {
			target = min(target, stored)
		}
		offsets = append(offsets, fsm.QueueOffset{QueueKey: key, Offset: target})
	}
	return offsets, nil
}

// presentSpan is how far back a time still means "now": mqadmin 5 reads its clock
// before it connects.
const presentSpan = 10 * time.Second

// offsetAt finds a time in a queue that has no messages to search. The present is
// its end. The past is its start, since repeating a message beats skipping one.
func offsetAt(state *fsm.State, key fsm.QueueKey, unixMillis int64) int64 {
	if unixMillis >= time.Now().Add(-presentSpan).UnixMilli() {
		return state.QueueEnd(key.Broker, key.Topic, key.Queue)
	}
	return 0
}

func queueKey(group, topic string, queue int32) fsm.QueueKey {
	return fsm.QueueKey{RowKey: fsm.RowKey{Group: group, Broker: brokerName, Topic: topic}, Queue: queue}
}
