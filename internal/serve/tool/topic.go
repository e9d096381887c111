package tool

import (
	"math"
	"strings"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// UpdateTopic serves UPDATE_AND_CREATE_TOPIC.
func (s *Session) UpdateTopic(c *session.Call) (*remoting.Command, error) {
	topic := fsm.NewTopicConfig(c.Header.Topic("topic"), 0)
	topic.ReadQueues, topic.WriteQueues = c.Header.Int32("readQueueNums"), c.Header.Int32("writeQueueNums")
	topic.Perm, topic.Order = c.Header.Int32("perm"), c.Header.Flag("order")
	topic.SysFlag = int32(c.Header.NumberOr("topicSysFlag", 0, math.MinInt32, math.MaxInt32))
	if c.Header.Has("topicFilterType") {
		topic.FilterType = c.Header.Text("topicFilterType")
	}
	var err error
	topic.Attributes, err = parseAttributes(c.Fields.Get("attributes"))
	if c.Header.Note(err); c.Header.Err != nil {
		return nil, c.Header.Err
	}
	return s.putTopics(c, []fsm.TopicConfig{topic})
}

// UpdateTopicList serves UPDATE_AND_CREATE_TOPIC_LIST, all or nothing. A broker stops, and applies nothing, at
// the first topic that is unchanged.
func (s *Session) UpdateTopicList(c *session.Call) (*remoting.Command, error) {
	var list body.TopicConfigs[fsm.TopicConfig]
	if err := wire.ReadBody(c.Request, &list); err != nil {
		return nil, err
	}
	return s.putTopics(c, list.Topics)
}

// DeleteTopicInBroker serves DELETE_TOPIC_IN_BROKER, and like a 5.x broker removes the offsets too.
func (s *Session) DeleteTopicInBroker(c *session.Call) (*remoting.Command, error) {
	return s.DeleteTopic(c, false)
}

// DeleteTopic succeeds for an unknown topic: tools send DELETE_TOPIC_IN_BROKER and then
// DELETE_TOPIC_IN_NAMESRV to every node.
func (s *Session) DeleteTopic(c *session.Call, keepOffsets bool) (*remoting.Command, error) {
	outcome, err := s.Admin.DeleteTopicOn(c.Ctx, c.Actor(), s.Broker, c.Fields.Get("topic"), keepOffsets)
	if fsm.Refused(err, fsm.NoSuchTopic) {
		err = nil
	}
	return configured(outcome, err)
}

// parseAttributes reads a change in the form "+key=value,-key".
func parseAttributes(text string) (fsm.Attributes, error) {
	if text == "" {
		return nil, nil
	}
	change := fsm.Attributes{}
	for item := range strings.SplitSeq(text, ",") {
		signed, value, hasValue := strings.Cut(item, "=")
		if _, remove := fsm.AttributeKey(signed); remove == hasValue {
			return nil, admin.BadAttribute("attributes holds %.64q, which is neither +key=value nor -key", item)
		}
		if _, repeated := change[signed]; repeated {
			return nil, admin.BadAttribute("attributes names %.64q twice", signed)
		}
		change[signed] = value
	}
	return change, nil
}

func (s *Session) putTopics(c *session.Call, topics []fsm.TopicConfig) (*remoting.Command, error) {
	return configured(s.Admin.PutTopics(c.Ctx, c.Actor(), s.Broker, topics))
}
