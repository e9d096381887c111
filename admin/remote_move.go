package admin

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// cloneOffsets serves 314. Unlike a broker, it copies every topic when none is
// named, fails if it copies nothing, and says in the remark what it did.
func (c *call) cloneOffsets() (*remoting.Command, error) {
	request := api.CloneRequest{
		Source: c.fields.group("srcGroup"), Target: c.fields.group("destGroup"),
		Topic: c.fields.optionalTopic("topic"), SubscribedOnly: !c.fields.flag("offline"),
	}
	if c.fields.err != nil {
		return nil, c.fields.err
	}
	result, err := c.cloneOnce(request)
	if err != nil {
		return nil, err
	}
	reply := success()
	reply.Remark = sentences(
		enumerate("copied", copiedTopics(result), func(topic string) string { return topic }),
		enumerate("skipped", result.Skipped, func(t api.SkippedTopic) string { return fmt.Sprintf("%s (%s)", t.Topic, t.Explanation) }),
		describeUnreachable(result.UnreachableNodes), describePending(result.Pending),
	)
	return reply, nil
}

func describePending(pending []api.Delivery) string {
	return enumerate("still pending:", pending, func(d api.Delivery) string {
		return sentences(strings.TrimSpace(d.Group+" "+d.Topic)+" on "+d.Broker, d.Problem)
	})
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

// resetOffsets serves 222. Like a 5.x broker it stores the offsets itself, for
// offline groups too. Like a 4.x broker it moves forward only with isForce.
func (c *call) resetOffsets() (*remoting.Command, error) {
	request := api.ResetRequest{Broker: c.broker, Group: c.fields.group("group"), Topic: c.fields.topic("topic"), BackOnly: !c.fields.flag("isForce")}
	unixMillis := c.fields.number("timestamp", math.MinInt64, math.MaxInt64)
	queue, offset := int32(c.fields.numberOr("queueId", -1, -1, fsm.MaxQueues-1)), c.fields.numberOr("offset", -1, -1, math.MaxInt64)
	if c.fields.err != nil {
		return nil, c.fields.err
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
	err := c.service.read(c.ctx, func(state *fsm.State) {
		hasTopic = len(slices.Collect(state.TopicsNamed(request.Topic))) > 0
		hasGroup = groupExists(state, request.Group)
	})
	if err != nil {
		return nil, err
	}
	if hasTopic && !hasGroup {
		return failure(remoting.GroupNotExist, "%v", noGroup(request.Group)), nil
	}
	result, err := c.service.Reset(c.ctx, c.actor(), request)
	if err != nil {
		return nil, err
	}
	offsets := body.QueueOffsets{}
	for _, move := range result.Moves {
		offsets[wireQueue(move.Queue)] = *move.New
	}
	reply, err := successWith(body.ResetOffsets{Offsets: offsets})
	reply.Remark = sentences(describeUnreachable(result.UnreachableNodes), describePending(result.Pending))
	return reply, err
}
