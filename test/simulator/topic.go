package simulator

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// Bits of a topic's permission.
const (
	permInherit = 1
	permWrite   = 2
	permRead    = 4
)

type topicTable struct {
	version  body.DataVersion
	configs  map[string]fsm.TopicConfig
	mappings map[string]mapping
}

// CreateTopic creates or replaces an ordinary topic.
func (r *Replica) CreateTopic(topic string, queues int32) {
	r.PutTopic(fsm.NewTopicConfig(topic, queues))
}

// PutTopic creates or replaces a topic, and registers it.
func (r *Replica) PutTopic(topic fsm.TopicConfig) {
	defer r.cluster.lock()()
	r.putTopic(topic)
}

// DeleteTopic does what mqadmin deleteTopic does for one broker name: the route goes too.
func (r *Replica) DeleteTopic(topic string) {
	defer r.cluster.lock()()
	r.deleteTopic(topic)
	for _, n := range r.cluster.nameServers {
		if listed := n.brokers[r.cfg.Name]; listed != nil && n.awake() {
			delete(listed.topics, topic)
		}
	}
}

// Topic returns a topic's config.
func (r *Replica) Topic(name string) (fsm.TopicConfig, bool) {
	defer r.cluster.lock()()
	topic, found := r.topics.configs[name]
	return topic, found
}

// Topics returns the topics other than those that the broker keeps for itself.
func (r *Replica) Topics() map[string]fsm.TopicConfig {
	defer r.cluster.lock()()
	topics := maps.Clone(r.topics.configs)
	maps.DeleteFunc(topics, func(name string, _ fsm.TopicConfig) bool { return r.isSystemTopic(name) })
	return topics
}

func (r *Replica) putTopic(topic fsm.TopicConfig) {
	if len(topic.Attributes) == 0 || r.version == V4 {
		topic.Attributes = nil
	}
	r.topics.configs[topic.Name] = topic
	r.advance(&r.topics.version)
	r.register(topic.Name)
}

// ensureTopic returns the topic of that name, which it creates if there is none.
func (r *Replica) ensureTopic(topic fsm.TopicConfig) fsm.TopicConfig {
	if _, found := r.topics.configs[topic.Name]; !found {
		r.putTopic(topic)
	}
	return r.topics.configs[topic.Name]
}

// deleteTopic on 4.9 keeps the offsets, and destroys the queues of every topic without a config.
func (r *Replica) deleteTopic(name string) {
	if _, found := r.topics.configs[name]; found {
		delete(r.topics.configs, name)
		r.advance(&r.topics.version)
	}
	delete(r.topics.mappings, name)
	r.destroyQueues(func(key queueKey, _ *queue) bool {
		_, configured := r.topics.configs[key.topic]
		return key.topic == name || r.version == V4 && !configured
	})
	if r.version == V5 {
		r.dropOffsets(func(key OffsetKey) bool { return key.Topic == name })
	}
}

var legalName = regexp.MustCompile(`^[%|a-zA-Z0-9_-]+$`)

func (r *Replica) checkName(kind, name string) *remoting.Command {
	if !legalName.MatchString(name) || kind == "topic" && len(name) > 127 && !strings.HasPrefix(name, "%") {
		return refusal(r.invalid(), "The specified %s is blank, too long or contains illegal characters", kind)
	}
	return nil
}

func (r *Replica) checkTopic(name string) *remoting.Command {
	if r.isSystemTopic(name) {
		return refusal(r.invalid(), "The topic[%s] is conflict with system topic.", name)
	}
	return r.checkName("topic", name)
}

func (r *Replica) updateTopic(x *exchange) *remoting.Command {
	topic := fsm.TopicConfig{
		Name: x.Topic(), ReadQueues: int32(x.number("readQueueNums")), WriteQueues: int32(x.number("writeQueueNums")), Perm: int32(x.number("perm")),
		FilterType: cmp.Or(x.Fields.Get("topicFilterType"), "SINGLE_TAG"), SysFlag: int32(x.number("topicSysFlag")),
		Order: x.flag("order") && r.version == V5, Attributes: fsm.Attributes{},
	}
	for change := range strings.SplitSeq(x.Fields.Get("attributes"), ",") {
		if key, value, _ := strings.Cut(change, "="); key != "" && r.version == V5 {
			topic.Attributes[key] = value
		}
	}
	return r.changeTopic(topic)
}

func (r *Replica) updateTopics(x *exchange) *remoting.Command {
	var list body.TopicConfigs[fsm.TopicConfig]
	if err := fastjson.Unmarshal(x.Body, &list); err != nil {
		return refusal(remoting.SystemError, "%v", err)
	}
	for _, topic := range list.Topics {
		if reply := r.changeTopic(topic); reply.Code != remoting.Success {
			return reply
		}
	}
	return success()
}

// changeTopic takes the attributes as a change. 5.5 does not count a write that changes nothing.
func (r *Replica) changeTopic(topic fsm.TopicConfig) *remoting.Command {
	if refused := r.checkTopic(topic.Name); refused != nil {
		return refused
	}
	old, found := r.topics.configs[topic.Name]
	if r.version == V5 && found && len(old.Attributes)+len(topic.Attributes) == 0 && topic4Of(old) == topic4Of(topic) {
		return success()
	}
	var refused *remoting.Command
	if topic.Attributes, refused = changeAttributes(old.Attributes, topic.Attributes, found); refused != nil {
		return refused
	}
	r.putTopic(topic)
	return success()
}

func changeAttributes(stored, change fsm.Attributes, exists bool) (fsm.Attributes, *remoting.Command) {
	changed := fsm.Attributes{}
	maps.Copy(changed, stored)
	for signed, value := range change {
		key, remove := fsm.AttributeKey(signed)
		switch _, set := stored[key]; {
		case key == signed:
			return nil, refusal(remoting.SystemError, "add/alter attribute format is wrong: %s", signed)
		case remove && !set:
			return nil, refusal(remoting.SystemError, "attempt to delete a nonexistent key: %s", key)
		case exists && (key == "queue.type" || key == "cleanup.policy"):
			return nil, refusal(remoting.SystemError, "attempt to update an unchangeable attribute. key: %s", key)
		case remove:
			delete(changed, key)
		default:
			changed[key] = value
		}
	}
	return changed, nil
}

// deleteTopicInBroker leaves the route. Without a timer wheel, 5.5 fails after the deed.
func (r *Replica) deleteTopicInBroker(x *exchange) *remoting.Command {
	if refused := r.checkTopic(x.Topic()); refused != nil {
		return refused
	}
	if r.deleteTopic(x.Topic()); r.version == V5 && r.cfg.NoTimerWheel {
		return refusal(remoting.SystemError, "the timer message store is null")
	}
	return success()
}

func (r *Replica) topicConfig(x *exchange) *remoting.Command {
	topic, found := r.topics.configs[x.Topic()]
	if !found {
		return refusal(remoting.TopicNotExist, "No topic in this broker. topic: %s", x.Topic())
	}
	reply := struct {
		fsm.TopicConfig
		Mapping *mapping `json:"mappingDetail"`
	}{TopicConfig: topic}
	if m, static := r.topics.mappings[topic.Name]; static && x.flag("lo") {
		reply.Mapping = &m
	}
	return withBody(reply)
}

// topic4 is a topic as 4.9 writes it.
type topic4 struct {
	Name        string `json:"topicName"`
	ReadQueues  int32  `json:"readQueueNums"`
	WriteQueues int32  `json:"writeQueueNums"`
	Perm        int32  `json:"perm"`
	FilterType  string `json:"topicFilterType"`
	SysFlag     int32  `json:"topicSysFlag"`
	Order       bool   `json:"order"`
}

func topic4Of(t fsm.TopicConfig) topic4 {
	return topic4{t.Name, t.ReadQueues, t.WriteQueues, t.Perm, t.FilterType, t.SysFlag, t.Order}
}

// dataVersion4 is a table's version as 4.9 writes it.
type dataVersion4 struct {
	Counter    int64 `json:"counter"`
	UnixMillis int64 `json:"timestamp"`
}

func (r *Replica) allTopics(*exchange) *remoting.Command {
	t := r.topics
	if r.version == V5 {
		return withBody(struct {
			Version  body.DataVersion           `json:"dataVersion"`
			Topics   map[string]fsm.TopicConfig `json:"topicConfigTable"`
			Mappings map[string]mapping         `json:"topicQueueMappingDetailMap"`
		}{t.version, t.configs, t.mappings}, field("totalTopicNum", len(t.configs)))
	}
	topics := map[string]topic4{}
	for name, topic := range t.configs {
		topics[name] = topic4Of(topic)
	}
	return withBody(struct {
		Version dataVersion4      `json:"dataVersion"`
		Topics  map[string]topic4 `json:"topicConfigTable"`
	}{dataVersion4{t.version.Counter, t.version.UnixMillis}, topics})
}

func (r *Replica) systemTopicList(*exchange) *remoting.Command {
	return withBody(body.TopicList{Topics: r.reserved})
}
