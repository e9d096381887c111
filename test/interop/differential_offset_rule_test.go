//go:build interop

package interop

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// The rules about offsets and the ends of queues.

func (p *prediction) rowKey(groupField string) string {
	return p.field("topic") + "@" + p.field(groupField)
}
func (p *prediction) queue() int { return int(p.number("queueId")) }

func (p *prediction) store(key string, queue int, offset int64) {
	if p.Tables.Offsets[key] == nil {
		p.Tables.Offsets[key] = map[int]int64{}
	}
	p.Tables.Offsets[key][queue] = offset
}

func (p *prediction) noOffset() {
	if _, stored := p.Tables.Offsets[p.rowKey("consumerGroup")][p.queue()]; p.answered(remoting.QueryConsumerOffset) && !stored {
		p.Code, p.Fields = remoting.QueryNotFound, nil
	}
}

func (p *prediction) commitUnknown() {
	if p.is(remoting.UpdateConsumerOffset) && (p.Code == remoting.TopicNotExist || p.Code == remoting.GroupNotExist) {
		p.Code = remoting.Success
		p.store(p.rowKey("consumerGroup"), p.queue(), p.number("commitOffset"))
	}
}

func (p *prediction) commitMinusOne() {
	if p.answered(remoting.UpdateConsumerOffset) && p.number("commitOffset") == -1 {
		p.Tables.Offsets = p.s.tables.Offsets
	}
}

func (p *prediction) commitAfterReset() {
	switch {
	case !p.step.stale:
	case p.step.from == admin:
		p.store(p.rowKey("consumerGroup"), p.queue(), p.number("commitOffset"))
	default:
		p.refuse(remoting.SystemError, "reset")
	}
}

func (p *prediction) noRange() {
	if p.is(remoting.PullMessage, remoting.LitePullMessage) && p.Code == remoting.PullOffsetMoved {
		p.Code, p.Fields["nextBeginOffset"] = remoting.PullNotFound, p.field("queueOffset")
	}
	if p.is(remoting.ResetOffset) && strings.Contains(p.remark, "not in consume queue range") {
		p.Code, p.Body = remoting.Success, object{"offsetTable": object{}}
		p.resetTo(body.MessageQueue{BrokerName: brokerName, Topic: p.field("topic")}, p.number("offset"))
	}
}

func (p *prediction) resetTo(queue body.MessageQueue, offset int64) {
	p.Body["offsetTable"].(object)[jsonText(queue)] = offset
	p.store(p.rowKey("group"), int(queue.QueueID), offset)
}

func (p *prediction) end(queue body.MessageQueue) int64 {
	return p.s.ends[queue.Topic][int(queue.QueueID)]
}

func (p *prediction) queueEnd() {
	end := p.s.ends[p.field("topic")][p.queue()]
	switch {
	case p.answered(remoting.GetMaxOffset):
		p.Fields["offset"] = strconv.FormatInt(end, 10)
	case p.Code == remoting.PullNotFound:
		p.Fields["maxOffset"] = strconv.FormatInt(max(end, p.number("queueOffset")), 10)
	case p.answered(remoting.ResetOffset) && p.number("timestamp") == -1 && p.number("offset") == -1:
		p.eachQueue(func(queue body.MessageQueue, _ any) { p.resetTo(queue, p.end(queue)) })
	case p.answered(remoting.GetTopicStats):
		p.eachQueue(func(queue body.MessageQueue, row any) { row.(object)["maxOffset"] = p.end(queue) })
	case p.answered(remoting.GetConsumeStats, remoting.GetBrokerConsumeStats):
		var behind int64
		p.eachQueue(func(queue body.MessageQueue, row any) {
			consumed, _ := row.(object)["consumerOffset"].(json.Number).Int64() // A broker wrote it.
			row.(object)["brokerOffset"] = p.end(queue)
			behind += p.end(queue) - consumed
		})
		if p.is(remoting.GetBrokerConsumeStats) {
			p.Body["totalDiff"] = behind
		}
	}
}

// eachQueue visits the rows of every offsetTable in the body.
func (p *prediction) eachQueue(visit func(queue body.MessageQueue, row any)) {
	each(p.Body, func(o object) {
		table, _ := o["offsetTable"].(object)
		for key, row := range table {
			var queue body.MessageQueue
			if json.Unmarshal([]byte(key), &queue) == nil {
				visit(queue, row)
			}
		}
	})
}

// clonedTopics returns the topics that the step, a clone, has to copy.
func (p *prediction) clonedTopics() (topics []string) {
	source, named := p.field("srcGroup"), p.field("topic")
	subscribedOnly := p.field("offline") == "false" && len(p.s.membersOf(source)) > 0
	for _, topic := range p.s.topics {
		if (named == "" || named == topic) && p.Tables.Topics[topic] != nil && p.Tables.Offsets[topic+"@"+source] != nil &&
			(!subscribedOnly || topic == p.s.subscriptionOf(source)) {
			topics = append(topics, topic)
		}
	}
	return topics
}

func (p *prediction) cloneAll() {
	if p.answered(remoting.CloneGroupOffset) && p.field("topic") == "" {
		for _, topic := range p.clonedTopics() {
			p.Tables.Offsets[topic+"@"+p.field("destGroup")] = maps.Clone(p.Tables.Offsets[topic+"@"+p.field("srcGroup")])
		}
	}
}

func (p *prediction) cloneNothing() {
	if p.answered(remoting.CloneGroupOffset) && len(p.clonedTopics()) == 0 {
		p.refuse(remoting.SystemError, "nothing to clone")
	}
}

func (p *prediction) cloneSettings() {
	source, configured := p.Tables.Groups[p.field("srcGroup")].(object)
	if target := p.field("destGroup"); p.answered(remoting.CloneGroupOffset) && configured && p.Tables.Groups[target] == nil {
		settings := maps.Clone(source)
		settings["groupName"], settings["consumeEnable"] = target, true
		p.Tables.Groups[target] = settings
	}
}

func (p *prediction) unknownTime() {
	if p.answered(remoting.GetBrokerConsumeStats) {
		p.eachQueue(func(_ body.MessageQueue, row any) { row.(object)["lastTimestamp"] = 1 })
	}
}

func (p *prediction) inFlight() {
	if p.answered(remoting.GetBrokerConsumeStats) {
		p.Body["totalInflightDiff"] = 0
		p.eachQueue(func(_ body.MessageQueue, row any) { row.(object)["pullOffset"] = row.(object)["consumerOffset"] })
	}
}

func (p *prediction) groupsWithOffsets() (groups []string) {
	for key := range p.s.tables.Offsets {
		_, group, _ := strings.Cut(key, "@")
		groups = append(groups, group)
	}
	return groups
}

func (p *prediction) hasOffsets(group string) bool {
	return slices.Contains(p.groupsWithOffsets(), group)
}

// impliedGroup takes Gantry's word for bodies that the broker, knowing no such group, gives no model for.
func (p *prediction) impliedGroup() {
	group, isRetry := strings.CutPrefix(p.field("topic"), "%RETRY%")
	switch {
	case p.is(remoting.GetRoute, remoting.GetTopicConfig) && p.Code == remoting.TopicNotExist && isRetry && p.hasOffsets(group):
		p.Code, p.Body = remoting.Success, p.got.clone().Body
	case p.answered(remoting.GetTopicList, remoting.GetTopicsByCluster):
		names, _ := p.Body["topicList"].([]any)
		for _, group := range p.groupsWithOffsets() {
			names = append(names, "%RETRY%"+group)
		}
		p.Body["topicList"] = distinct(names)
	case p.is(remoting.ResetOffset) && p.Code == remoting.GroupNotExist && p.hasOffsets(p.field("group")):
		p.Code, p.Body = remoting.Success, object{"offsetTable": object{}}
		queues, _ := p.Tables.Topics[p.field("topic")].(object)["readQueueNums"].(json.Number).Int64() // A broker wrote it.
		for queue := range int32(queues) {
			if p.queue() < 0 || p.queue() == int(queue) {
				p.resetTo(body.MessageQueue{BrokerName: brokerName, Topic: p.field("topic"), QueueID: queue}, max(0, p.number("offset")))
			}
		}
	case p.answered(remoting.GetBrokerConsumeStats):
		theirs, _ := p.Body["consumeStatsList"].([]any)
		ours, _ := p.got.clone().Body["consumeStatsList"].([]any)
		for _, row := range ours {
			for group := range row.(object) {
				if p.Tables.Groups[group] == nil && p.hasOffsets(group) {
					theirs = append(theirs, row)
				}
			}
		}
		p.Body["consumeStatsList"] = theirs
	}
}
