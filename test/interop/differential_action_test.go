//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/remoting"
)

// actions lists what a sequence may do next. Repeats make an action more likely.
func (s *sequence) actions() []func() {
	return slices.Concat(
		slices.Repeat([]func(){s.commit, s.readOffsets}, 7),
		slices.Repeat([]func(){s.putTopic, s.putGroup, s.readConfig, s.readMembers, s.join}, 4),
		slices.Repeat([]func(){s.clone, s.reset, s.lock, s.pull}, 2),
		[]func(){s.putTopics, s.putGroups, s.deleteTopic, s.deleteGroup, s.leave, s.keyValue, s.badInput, s.other},
	)
}

func (s *sequence) topic() string { return pick(s, s.topics...) }
func (s *sequence) group() string { return pick(s, s.groups...) }
func (s *sequence) queue() int    { return pick(s, 0, 0, 0, 1, 1, 2, 5) }
func (s *sequence) flip() bool    { return pick(s, true, false) }

// anyTopic includes retry topics, which appear without being created.
func (s *sequence) anyTopic() string { return pick(s, s.topic(), s.topic(), "%RETRY%"+s.group()) }

func (s *sequence) putTopic() {
	s.admin(request(remoting.UpdateTopic, "topic", s.topic(), "defaultTopic", "TBW102",
		"readQueueNums", pick(s, 1, 2, 3), "writeQueueNums", pick(s, 2, 3), "perm", pick(s, 6, 6, 6, 4, 2),
		"topicFilterType", pick(s, "SINGLE_TAG", "MULTI_TAG"), "topicSysFlag", pick(s, 0, 1), "order", s.flip(),
		"attributes", pick(s, "", "", "", "+message.type=FIFO", "+message.type=NORMAL,+reserve.time=5", "-reserve.time",
			"+queue.type=SimpleCQ", pick(s, "+colour=red", "+message.type=MIXED", "+reserve.time=soon"))))
}

func (s *sequence) putTopics() {
	list := []object{{"topicName": s.topics[0], "readQueueNums": 2, "writeQueueNums": 2}, {"topicName": s.topics[1], "perm": pick(s, 4, 6)}}
	s.admin(withBody(request(remoting.UpdateTopicList), object{"topicConfigList": list[:pick(s, 1, 2)]}))
	s.admin(withBody(request(remoting.UpdateTopicList), object{"topicConfigList": list}))
}

func deleteTopicRequests(topic string) []*remoting.Command {
	return []*remoting.Command{
		request(remoting.DeleteTopicInBroker, "topic", topic),
		request(remoting.DeleteTopicInNameServer, "topic", topic, "clusterName", clusterName),
	}
}

func (s *sequence) deleteTopic() {
	for _, req := range deleteTopicRequests(s.anyTopic()) {
		s.admin(req)
	}
}

func (s *sequence) groupConfig(name string) object {
	return object{
		"groupName": name, "consumeEnable": pick(s, true, true, true, false), "consumeBroadcastEnable": s.flip(),
		"retryQueueNums": pick(s, 1, 2), "retryMaxTimes": s.rand.IntN(20), "consumeMessageOrderly": s.flip(),
		"attributes": pick(s, object{}, object{}, object{"+priority.factor": "7"}, object{"-priority.factor": ""}),
	}
}

func (s *sequence) putGroup() {
	s.admin(withBody(request(remoting.UpdateGroup), s.groupConfig(s.group())))
}

func (s *sequence) putGroups() {
	s.admin(withBody(request(remoting.UpdateGroupList),
		object{"groupConfigList": []object{s.groupConfig(s.groups[0]), s.groupConfig(s.groups[1])}}))
}

func deleteGroupRequest(group string, offsetsToo bool) *remoting.Command {
	return request(remoting.DeleteGroup, "groupName", group, "cleanOffset", offsetsToo)
}

func (s *sequence) deleteGroup() { s.admin(deleteGroupRequest(s.group(), s.flip())) }

func (s *sequence) readConfig() {
	s.admin(pick(s,
		request(remoting.GetRoute, "topic", s.anyTopic()),
		request(remoting.GetRoute, "topic", "%RETRY%"+s.group()),
		request(remoting.GetTopicList),
		request(remoting.GetTopicsByCluster, "cluster", clusterName),
		request(remoting.GetClusterInfo),
		request(remoting.GetTopicConfig, "topic", s.anyTopic()),
		request(remoting.GetGroupConfig, "group", s.group()),
		request(pick(s, remoting.GetAllTopicConfig, remoting.GetAllGroupConfig, remoting.GetAllConsumerOffset)),
	))
}

func (s *sequence) keyValue() {
	for range 3 {
		s.admin(request(pick(s, remoting.PutKVConfig, remoting.GetKVConfig, remoting.DeleteKVConfig, remoting.GetKVList),
			"namespace", s.topics[0], "key", pick(s, "a", "b"), "value", s.rand.IntN(100)))
	}
}

func (s *sequence) commit() {
	from, group, topic, queue := s.rand.IntN(memberCount+1), s.group(), s.topic(), s.queue()
	// A client asks where it is before it commits.
	s.do(step{Command: queryRequest(group, topic, queue), from: from})
	offset := pick(s, s.rand.Int64N(100), s.rand.Int64N(100), s.rand.Int64N(100), 0, 1<<53+1, -1)
	s.do(step{Command: commitRequest(group, topic, queue, offset), from: from})
}

func (s *sequence) readOffsets() {
	group, topic, queue := s.group(), s.topic(), s.queue()
	s.admin(pick(s,
		queryRequest(group, topic, queue),
		request(remoting.GetConsumeStats, "consumerGroup", group),
		request(remoting.GetConsumeStats, "consumerGroup", group, "topic", topic),
		request(remoting.GetBrokerConsumeStats, "isOrder", false),
		request(remoting.GetTopicStats, "topic", topic),
		request(remoting.GetTopicConsumers, "topic", topic),
		request(remoting.GetTopicsByConsumer, "group", group),
		request(pick(s, remoting.GetMaxOffset, remoting.GetMinOffset, remoting.SearchOffsetByTimestamp),
			"topic", topic, "queueId", queue, "timestamp", 1000),
	))
}

func (s *sequence) pull() {
	const subscriptionIncluded = 4
	group, queue := s.group(), s.queue()
	topic := s.subscriptionOf(group)
	s.admin(queryRequest(group, topic, queue))
	s.admin(request(pick(s, remoting.PullMessage, remoting.LitePullMessage), "consumerGroup", group, "topic", topic,
		"queueId", queue, "queueOffset", pick(s, 0, 30), "maxMsgNums", 32, "sysFlag", subscriptionIncluded,
		"commitOffset", 0, "suspendTimeoutMillis", 0, "subscription", "*", "subVersion", 0, "expressionType", "TAG"))
}

func (s *sequence) clone() {
	groups := s.rand.Perm(len(s.groups))
	source, destination := s.groups[groups[0]], s.groups[groups[1]]
	s.admin(request(remoting.CloneGroupOffset,
		"srcGroup", source, "destGroup", destination, "topic", pick(s, s.topic(), s.topic(), ""), "offline", s.flip()))
	if len(s.membersOf(destination)) > 0 {
		s.admin(deleteGroupRequest(destination, true)) // ends Gantry's fence
	}
}

func (s *sequence) reset() {
	group, topic := s.group(), s.topic()
	queue, offset := -1, -1
	if s.flip() {
		queue, offset = 0, pick(s, -1, 0, 30)
	}
	reply := s.admin(request(remoting.ResetOffset, "group", group, "topic", topic,
		"timestamp", pick(s, -1, 0), "isForce", true, "queueId", queue, "offset", offset))
	if reply.Code != remoting.Success {
		return
	}
	// If the sides stored different offsets, both have been removed.
	if _, stored := s.tables.Offsets[topic+"@"+group]; stored {
		from := append(s.membersOf(group), admin)[0]
		s.do(step{Command: commitRequest(group, topic, 0, 77), from: from, stale: true})
	}
	s.admin(deleteGroupRequest(group, true)) // ends the broker's pending mark and Gantry's fence
}

// clientID gives the last member the first one's id, as after a reconnection that the server has not noticed.
func (s *sequence) clientID(member sender) string {
	return fmt.Sprintf("10.0.0.1@%s-%d", s.groups[0], member%(memberCount-1))
}

func (s *sequence) membersOf(group string) (members []sender) {
	for member, groups := range s.joined {
		if slices.Contains(groups, group) {
			members = append(members, member)
		}
	}
	return members
}

// subscriptionOf is fixed, since RocketMQ requires a group's members to agree on it.
func (s *sequence) subscriptionOf(group string) string {
	return s.topics[slices.Index(s.groups, group)]
}

func (s *sequence) join() {
	member, joining := s.rand.IntN(memberCount), s.group()
	if !slices.Contains(s.joined[member], joining) {
		s.joined[member] = append(s.joined[member], joining)
	}
	var consumers []object
	for _, group := range s.joined[member] {
		consumers = append(consumers, object{
			"groupName": group, "consumeType": "CONSUME_PASSIVELY", "messageModel": "CLUSTERING",
			"consumeFromWhere": "CONSUME_FROM_FIRST_OFFSET", "subscriptionDataSet": []object{{
				"topic": s.subscriptionOf(group), "subString": "a", "tagsSet": []string{"a"}, "codeSet": []int{97},
				"subVersion": 1700000000000, "expressionType": "TAG",
			}},
		})
	}
	s.do(step{from: member, Command: withBody(request(remoting.Heartbeat), object{
		"clientID": s.clientID(member), "consumerDataSet": consumers, "producerDataSet": []object{{"groupName": s.groups[0]}},
	})})
	s.settleMembers(joining)
}

func (s *sequence) leave() {
	member := s.rand.IntN(memberCount)
	if s.flip() || len(s.joined[member]) == 0 {
		s.disconnect(member)
		return
	}
	group := s.joined[member][0]
	s.joined[member] = s.joined[member][1:]
	s.do(step{from: member, Command: request(remoting.UnregisterClient, "clientID", s.clientID(member), "consumerGroup", group)})
	s.settleMembers(group)
}

func (s *sequence) disconnect(member sender) {
	s.history = append(s.history, fmt.Sprintf("member %d hangs up", member))
	for _, side := range []*side{s.broker, s.gantry} {
		side.conns[member].Close()
		side.connect(member)
	}
	left := s.joined[member]
	s.joined[member] = nil
	s.settleMembers(left...)
}

// settleMembers waits until both sides know who is connected. They could agree before either does.
func (s *sequence) settleMembers(groups ...string) {
	for _, group := range groups {
		connections := request(remoting.GetConsumerConnections, "consumerGroup", group)
		await(s.t, "the broker knows the members of "+group, func() bool {
			listed, _ := s.broker.send(step{Command: connections, from: admin}).Body["connectionSet"].([]any)
			return len(listed) == len(s.membersOf(group))
		})
		s.admin(connections)
	}
}

func (s *sequence) readMembers() {
	group, id := s.group(), s.clientID(s.rand.IntN(memberCount))
	s.admin(pick(s,
		request(remoting.GetConsumerList, "consumerGroup", group),
		request(remoting.GetProducerConnections, "producerGroup", pick(s, s.groups[:2]...)),
		request(remoting.GetConsumerStatus, "group", group, "topic", s.topic(), "clientAddr", pick(s, "", id)),
		request(remoting.GetConsumerRunningInfo, "consumerGroup", group, "clientId", id, "jstackEnable", false),
	))
}

func (s *sequence) lock() {
	for range 3 {
		s.admin(lockRequest(pick(s, remoting.LockQueues, remoting.LockQueues, remoting.UnlockQueues),
			pick(s, "one", "two"), pick(s, s.groups[:2]...), s.topics[0], s.rand.Perm(3)[:2]...))
	}
}

func (s *sequence) badInput() {
	group, topic := s.group(), s.topic()
	spoil := func(req *remoting.Command, field, value string) step {
		req.Fields = slices.DeleteFunc(req.Fields, func(f remoting.Field) bool { return f.Key == field })
		if value != "" {
			req.Fields = append(req.Fields, remoting.Field{Key: field, Value: value})
		}
		return step{Command: req, from: admin, badField: field}
	}
	s.do(pick(s,
		spoil(topicRequest(topic, 1), "topic", pick(s, "a@b", strings.Repeat("x", 128), "TBW102")),
		spoil(topicRequest(topic, 1), "readQueueNums", pick(s, "", "many")),
		spoil(commitRequest(group, topic, 0, 1), "queueId", pick(s, "", "first", "-2")),
		spoil(commitRequest(group, topic, 0, 1), "commitOffset", pick(s, "", "1.5")),
		spoil(queryRequest(group, topic, 0), "consumerGroup", ""),
		step{Command: groupRequest(pick(s, "a b", strings.Repeat("x", 256))), from: admin, badField: "groupName"},
		step{Command: groupRequest(group + strings.Repeat("x", 120)), from: admin},
	))
}

func (s *sequence) other() {
	switch s.rand.IntN(3) {
	case 0:
		s.admin(request(9999))
	case 1:
		s.do(step{Command: request(remoting.GetAllTopicConfig), from: admin, paged: true})
	default:
		// The real queues of the other topics must stay empty.
		topic := s.topics[0] + "-sent"
		s.admin(topicRequest(topic, 1))
		s.admin(sendRequest(topic, 0))
		await(s.t, "the broker has the message", func() bool {
			return number(callOnce(s.t, s.broker.target.broker, request(remoting.GetMaxOffset, "topic", topic, "queueId", 0)), "offset") > 0
		})
		s.admin(queryRequest(s.group(), topic, 0))
		for _, req := range deleteTopicRequests(topic) {
			s.admin(req)
		}
	}
}
