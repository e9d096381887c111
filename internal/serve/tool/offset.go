package tool

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/internal/words"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// CloneOffsets serves CLONE_GROUP_OFFSET. Unlike a broker, it copies every topic when none is
// named, fails if it copies nothing, and says in the remark what it did.
func (s *Session) CloneOffsets(c *session.Call) (*remoting.Command, error) {
	return s.CloneUnder(c, func(api.CloneRequest) string { return "" })
}

// CloneUnder is CloneOffsets with a request id, which requestID gives.
func (s *Session) CloneUnder(c *session.Call, requestID func(api.CloneRequest) string) (*remoting.Command, error) {
	request := api.CloneRequest{
		Source: c.Header.Group("srcGroup"), Target: c.Header.Group("destGroup"),
		Topic: c.Header.OptionalTopic("topic"), SubscribedOnly: !c.Header.Flag("offline"),
	}
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	request.RequestID = requestID(request)
	result, err := s.Admin.Clone(c.Ctx, c.Actor(), request)
	if err != nil {
		return nil, err
	}
	reply := wire.Success()
	reply.Remark = words.Sentences(
		words.List("copied", copiedTopics(result), func(topic string) string { return topic }),
		words.List("skipped", result.Skipped, func(t api.SkippedTopic) string { return fmt.Sprintf("%s (%s)", t.Topic, t.Explanation) }),
		admin.Missed{Nodes: result.UnreachableNodes}.String(), describePending(result.Pending),
	)
	return reply, nil
}

func copiedTopics(change api.Change) (topics []string) {
	for moves := change.Moves; len(moves) > 0; {
		topic, queues := moves[0].Topic, 0
		for ; len(moves) > 0 && moves[0].Topic == topic; moves = moves[1:] {
			if moves[0].New != nil {
				queues++
			}
		}
		noun := "queues"
		if queues == 1 {
			noun = "queue"
		}
		topics = append(topics, fmt.Sprintf("%s (%d %s)", topic, queues, noun))
	}
	if omitted := change.Totals.Queues - len(change.Moves); omitted > 0 {
		topics = append(topics, fmt.Sprintf("%d further queues", omitted))
	}
	return topics
}

// ResetOffsets serves INVOKE_BROKER_TO_RESET_OFFSET. Like a 5.x broker it stores the offsets itself, for
// offline groups too. Like a 4.x broker it moves forward only with isForce.
func (s *Session) ResetOffsets(c *session.Call) (*remoting.Command, error) {
	request := api.ResetRequest{Broker: s.Broker, Group: c.Header.Group("group"), Topic: c.Header.Topic("topic"), BackOnly: !c.Header.Flag("isForce")}
	unixMillis := c.Header.Number("timestamp", math.MinInt64, math.MaxInt64)
	queue, offset := int32(c.Header.NumberOr("queueId", -1, -1, fsm.MaxQueues-1)), c.Header.NumberOr("offset", -1, -1, math.MaxInt64)
	if c.Header.Err != nil {
		return nil, c.Header.Err
	}
	if queue >= 0 {
		request.Queues = []int32{queue}
	}
	switch {
	case queue >= 0 && offset >= 0:
		request.To.Offset, request.BackOnly = &offset, false
	case unixMillis < 0:
		request.To.Latest = true
	default:
		request.To.Time = new(time.UnixMilli(unixMillis))
	}
	var hasTopic, hasGroup bool
	err := s.Node.Read(c.Ctx, func(state *fsm.State) {
		hasTopic = len(slices.Collect(state.TopicsNamed(request.Topic))) > 0
		hasGroup = state.HasGroup(request.Group)
	})
	if err != nil {
		return nil, err
	}
	if hasTopic && !hasGroup {
		return wire.Failure(remoting.GroupNotExist, "%v", admin.NoGroup(request.Group)), nil
	}
	result, err := s.Admin.Reset(c.Ctx, c.Actor(), request)
	if err != nil {
		return nil, err
	}
	offsets := body.QueueOffsets{}
	for _, move := range result.Moves {
		offsets[wireQueue(move.Queue)] = *move.New
	}
	reply, err := wire.SuccessWith(body.ResetOffsets{Offsets: offsets})
	reply.Remark = words.Sentences(admin.Missed{Nodes: result.UnreachableNodes}.String(), describePending(result.Pending))
	return reply, err
}

// AllOffsets serves GET_ALL_CONSUMER_OFFSET.
func (s *Session) AllOffsets(c *session.Call) (*remoting.Command, error) {
	state, err := s.Node.View(c.Ctx)
	if err != nil {
		return nil, err
	}
	return wire.SuccessWith(offsetTable(state, s.Broker))
}

func offsetTable(state *fsm.State, broker string) body.OffsetTable {
	table := body.OffsetTable{Offsets: map[string]map[int32]int64{}}
	for row := range state.RowsOn(broker) {
		offsets := map[int32]int64{}
		for o := range state.Offsets(row.RowKey) {
			offsets[o.Queue] = o.Offset
		}
		table.Offsets[row.Topic+"@"+row.Group] = offsets
	}
	return table
}
