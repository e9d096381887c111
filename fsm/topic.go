package fsm

import (
	"cmp"
	"iter"
	"strings"
)

// Bits of a topic's permission.
const (
	permWrite = 2
	permRead  = 4
)

// TopicConfig is RocketMQ's record of a topic, under RocketMQ's names.
type TopicConfig struct {
	Name        string     `json:"topicName"`
	ReadQueues  int32      `json:"readQueueNums"`
	WriteQueues int32      `json:"writeQueueNums"`
	Perm        int32      `json:"perm"`
	FilterType  string     `json:"topicFilterType"`
	SysFlag     int32      `json:"topicSysFlag"`
	Order       bool       `json:"order"`
	Attributes  Attributes `json:"attributes"`
}

// NewTopicConfig returns an ordinary topic with that many queues.
func NewTopicConfig(name string, queues int32) TopicConfig {
	return TopicConfig{Name: name, ReadQueues: queues, WriteQueues: queues, Perm: permRead | permWrite, FilterType: "SINGLE_TAG"}
}

// SetDefaults gives c the values that RocketMQ assumes for omitted fields.
func (c *TopicConfig) SetDefaults() { *c = NewTopicConfig("", 16) }

// Queues returns how many queue ids are in use, for reading or writing.
func (c TopicConfig) Queues() int32 { return max(c.ReadQueues, c.WriteQueues) }

// Readable reports whether consumers may pull from the topic.
func (c TopicConfig) Readable() bool { return c.Perm&permRead != 0 }

// Writable reports whether producers are routed to the topic.
func (c TopicConfig) Writable() bool { return c.Perm&permWrite != 0 }

func (c TopicConfig) validate() error {
	if c.FilterType != "SINGLE_TAG" && c.FilterType != "MULTI_TAG" {
		return Invalid("topicFilterType", "is %.40q; it must be SINGLE_TAG or MULTI_TAG", c.FilterType)
	}
	return cmp.Or(
		CheckTopic("topic", c.Name),
		c.checkQueues(),
		checkRange("perm", int64(c.Perm), 0, 15),
		c.Attributes.validate(),
	)
}

func (c TopicConfig) checkQueues() error {
	return cmp.Or(
		checkRange("readQueueNums", int64(c.ReadQueues), 0, MaxQueues),
		checkRange("writeQueueNums", int64(c.WriteQueues), 0, MaxQueues),
	)
}

// Topic is a topic on one broker name.
type Topic struct {
	Broker string `json:"broker"`
	TopicConfig
}

func compareTopics(a, b Topic) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Broker, b.Broker))
}

func topicKey(broker, name string) Topic {
	return Topic{Broker: broker, TopicConfig: TopicConfig{Name: name}}
}

// Topic returns a topic on one broker name.
func (s *State) Topic(broker, name string) (Topic, bool) { return s.topics.Get(topicKey(broker, name)) }

// Topics yields all topics, by name and then broker name.
func (s *State) Topics() iter.Seq[Topic] { return s.topics.all() }

// TopicsNamed yields a topic on each broker name that has it.
func (s *State) TopicsNamed(name string) iter.Seq[Topic] {
	return s.topics.span(topicKey("", name), func(t Topic) bool { return t.Name == name })
}

// TopicsVersion changes whenever a topic does.
func (s *State) TopicsVersion() ConfigVersion { return s.meta.TopicsVersion }

// PutTopics creates or replaces topics.
type PutTopics struct {
	Audit  Audit         `json:"audit"`
	Broker string        `json:"broker"`
	Topics []TopicConfig `json:"topics"`
	// MustBeNew refuses the command if one of the topics exists.
	MustBeNew bool `json:"mustBeNew,omitempty"`
	// AlsoOn names further attached brokers.
	AlsoOn []string `json:"alsoOn,omitempty"`
}

func (PutTopics) kind() kind { return kindPutTopics }
func (PutTopics) level() int { return 1 }

// Validate implements Command.
func (c PutTopics) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), checkEach(c.Topics, TopicConfig.validate))
}

func (c PutTopics) apply(s *State) Result { return s.applyConfig(c, c.Audit, ChangeOptions{}) }

func (c PutTopics) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeTopics}
	for _, broker := range append([]string{c.Broker}, c.AlsoOn...) {
		for _, config := range lastOfEach(c.Topics, func(t TopicConfig) string { return t.Name }) {
			old, exists := s.Topic(broker, config.Name)
			if exists && c.MustBeNew {
				return change, Result{Refusal: refuse(AlreadyExists, "topic %s already exists", config.Name)}
			}
			// It would take the delete's place, and the old messages would stay.
			if d, _ := s.Delivery(TopicSubject(broker, config.Name)); d.Delete && s.Undelivered(d.Subject) && s.Level() >= LineageLevel {
				return change, Result{Refusal: refuse(AlreadyExists, "broker %s still has topic %s, since its delete is pending; wait for that, or undo change %d", broker, config.Name, d.Change)}
			}
			var refusal *Refusal
			if config.Attributes, refusal = config.Attributes.applyTo(old.Attributes, exists); refusal != nil {
				return change, Result{Refusal: refusal}
			}
			change.setTopic(s, broker, config.Name, &config)
		}
	}
	return change, Result{}
}

// DeleteTopic removes a topic with every group's offsets on it. A topic of the
// same name would start again at 0, and old offsets would skip its messages.
type DeleteTopic struct {
	Audit  Audit  `json:"audit"`
	Broker string `json:"broker"`
	Name   string `json:"name"`
	// KeepOffsets removes the configuration alone.
	KeepOffsets bool `json:"keepOffsets,omitempty"`
	// AlsoOn names further attached brokers.
	AlsoOn []string `json:"alsoOn,omitempty"`
}

func (DeleteTopic) kind() kind { return kindDeleteTopic }
func (DeleteTopic) level() int { return 1 }

// Validate implements Command.
func (c DeleteTopic) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckTopic("topic", c.Name))
}

func (c DeleteTopic) apply(s *State) Result {
	result := s.applyConfig(c, c.Audit, ChangeOptions{})
	if !c.KeepOffsets {
		s.highest.delete(highestKey(c.Broker, c.Name))
	}
	return result
}

func (c DeleteTopic) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeDeleteTopic}
	for _, broker := range append([]string{c.Broker}, c.AlsoOn...) {
		if change.setTopic(s, broker, c.Name, nil); c.KeepOffsets {
			continue
		}
		for _, group := range s.GroupsWithOffsets() {
			change.replaceRow(s, RowKey{Group: group, Broker: broker, Topic: c.Name}, nil, false)
		}
	}
	if change.empty() {
		return change, Result{Refusal: NoTopic(c.Name)}
	}
	return change, Result{}
}

// NoTopic returns the refusal for a topic that has no configuration.
func NoTopic(name string) *Refusal { return refuse(NoSuchTopic, "topic %s does not exist", name) }
