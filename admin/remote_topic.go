package admin

import (
	"math"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// updateTopic serves 17.
func (c *call) updateTopic() (*remoting.Command, error) {
	topic := fsm.NewTopicConfig(c.fields.topic("topic"), 0)
	topic.ReadQueues, topic.WriteQueues = c.fields.int32("readQueueNums"), c.fields.int32("writeQueueNums")
	topic.Perm, topic.Order = c.fields.int32("perm"), c.fields.flag("order")
	topic.SysFlag = int32(c.fields.numberOr("topicSysFlag", 0, math.MinInt32, math.MaxInt32))
	if c.fields.has("topicFilterType") {
		topic.FilterType = c.fields.text("topicFilterType")
	}
	var err error
	topic.Attributes, err = parseAttributes(c.Fields.Get("attributes"))
	if c.fields.note(err); c.fields.err != nil {
		return nil, c.fields.err
	}
	return c.putTopics([]fsm.TopicConfig{topic})
}

func (c *call) putTopics(topics []fsm.TopicConfig) (*remoting.Command, error) {
	return configured(c.service.putTopics(c.ctx, fsm.PutTopics{Audit: c.actor().audit(), Broker: c.broker, Topics: topics}))
}

// configured says in the remark what has yet to reach an attached broker.
func configured(outcome configOutcome, err error) (*remoting.Command, error) {
	return &remoting.Command{Code: remoting.Success, Remark: describePending(outcome.pending)}, err
}

// updateTopicList serves 18, all or nothing. A broker stops, and applies nothing, at
// the first topic that is unchanged.
func (c *call) updateTopicList() (*remoting.Command, error) {
	var list body.TopicConfigs[fsm.TopicConfig]
	if err := readBody(c.Request, &list); err != nil {
		return nil, err
	}
	return c.putTopics(list.Topics)
}

// deleteTopicInBroker serves 215, and like a 5.x broker removes the offsets too.
func (c *call) deleteTopicInBroker() (*remoting.Command, error) { return c.deleteTopic(false) }

// deleteTopicInNameServer serves 216, which removes a route and never an offset.
func (c *call) deleteTopicInNameServer() (*remoting.Command, error) {
	if c.fields.has("clusterName") && c.Fields.Get("clusterName") != standaloneCluster || isSystemTopic(c.Fields.Get("topic")) {
		return success(), nil
	}
	return c.deleteTopic(true)
}

// deleteTopic succeeds for an unknown topic: tools send 215 and then 216 to every node.
func (c *call) deleteTopic(keepOffsets bool) (*remoting.Command, error) {
	outcome, err := c.service.deleteTopic(c.ctx, fsm.DeleteTopic{Audit: c.actor().audit(), Broker: c.broker, Name: c.Fields.Get("topic"), KeepOffsets: keepOffsets})
	if fsm.Refused(err, fsm.NoSuchTopic) {
		err = nil
	}
	return configured(outcome, err)
}

// namedTopic returns the state with the topic that the request names.
func (c *call) namedTopic() (*fsm.State, fsm.TopicConfig, error) {
	name := c.fields.topic("topic")
	state, err := c.view()
	if err != nil {
		return nil, fsm.TopicConfig{}, err
	}
	topic, exists := routedTopic(state, name)
	if !exists {
		return nil, topic, fsm.NoTopic(name)
	}
	return state, topic, nil
}

// topicConfig serves 351.
func (c *call) topicConfig() (*remoting.Command, error) {
	_, topic, err := c.namedTopic()
	if err != nil {
		return nil, err
	}
	return successWith(topic)
}

// topicStats serves 202.
func (c *call) topicStats() (*remoting.Command, error) {
	state, topic, err := c.namedTopic()
	if err != nil {
		return nil, err
	}
	stats := body.TopicStats{Queues: map[remoting.MessageQueue]body.QueueRange{}}
	for queue := range topic.Queues() {
		stats.Queues[messageQueue(queueKey(c.broker, "", topic.Name, queue))] = body.QueueRange{Max: state.QueueEnd(standaloneBroker, topic.Name, queue)}
	}
	return successWith(stats)
}

// allTopicConfigs serves 21.
func (c *call) allTopicConfigs() (*remoting.Command, error) {
	page := c.readPage("topicSeq", "maxTopicNum")
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	table := body.TopicTable[fsm.TopicConfig]{Version: dataVersion(state.TopicsVersion()), Topics: map[string]fsm.TopicConfig{}}
	topics, total := cut(state.Topics(), page.forVersion(table.Version))
	for _, topic := range topics {
		table.Topics[topic.Name] = topic.TopicConfig
	}
	return successWith(table, numberField("totalTopicNum", total))
}

// topicList serves 206 and 224.
func (c *call) topicList() (*remoting.Command, error) {
	if c.Code == remoting.GetTopicsByCluster && c.fields.text("cluster") != standaloneCluster && c.fields.err == nil {
		return successWith(body.TopicList{})
	}
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	var names []string
	for topic := range state.Topics() {
		names = append(names, topic.Name)
	}
	for _, group := range state.GroupsWithOffsets() { // As in routedTopic.
		names = append(names, fsm.RetryTopic(group))
	}
	return successWith(body.TopicList{Topics: sortedSet(names)})
}

// systemTopics serves 304 and 305.
func (c *call) systemTopics() (*remoting.Command, error) {
	state, err := c.view()
	if err != nil {
		return nil, err
	}
	var list body.TopicList
	for topic := range state.Topics() {
		if isSystemTopic(topic.Name) {
			list.Topics = append(list.Topics, topic.Name)
		}
	}
	return successWith(list)
}
