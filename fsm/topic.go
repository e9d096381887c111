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

// WithWrites returns c with its write permission on or off.
func (c TopicConfig) WithWrites(on bool) TopicConfig {
	if c.Perm &^= permWrite; on {
		c.Perm |= permWrite
	}
	return c
}

// Ordered reports whether its producers keep each key to one queue.
func (c TopicConfig) Ordered() bool { return c.Order || c.Attributes["message.type"] == "FIFO" }

func (c TopicConfig) validate() error { return cmp.Or(CheckTopic("topic", c.Name), c.checkSettings()) }

func (c TopicConfig) checkSettings() error {
	if c.FilterType != "SINGLE_TAG" && c.FilterType != "MULTI_TAG" {
		return Invalid("topicFilterType", "is %.40q; it must be SINGLE_TAG or MULTI_TAG", c.FilterType)
	}
	return cmp.Or(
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

// IsGroupsOwn reports whether a topic holds some group's retries or dead letters.
func IsGroupsOwn(topic string) bool {
	return strings.HasPrefix(topic, retryPrefix) || strings.HasPrefix(topic, deadLetterPrefix)
}

// OwnTopics returns a group's retry and dead-letter topics on a broker name.
func (s *State) OwnTopics(broker, group string) (topics []Topic) {
	names := []string{RetryTopic(group), DeadLetterTopic(group)}
	for _, topic := range s.TopicsWithOffsets(group) {
		if names = append(names, s.RetryTopics(broker, group, topic)...); IsRetryOf(group, topic) {
			names = append(names, topic)
		}
	}
	for _, name := range sortedCopy(names) {
		// A POP retry topic's name can also be that of another group's plain one.
		other, _ := RetryGroup(name)
		if t, exists := s.Topic(broker, name); exists && (other == group || !s.HasOffsets(RowKey{Group: other, Broker: broker, Topic: name})) {
			topics = append(topics, t)
		}
	}
	return topics
}

// WritableTopics returns those to which producers are routed on a broker name.
func (s *State) WritableTopics(broker string) (names []string) {
	for t := range filter(s.Topics(), func(t Topic) bool { return t.Broker == broker && t.Writable() && !IsGroupsOwn(t.Name) }) {
		names = append(names, t.Name)
	}
	return names
}

// Readers returns, by topic, the sorted groups that have offsets on it on any broker name.
func (s *State) Readers() map[string][]string {
	readers := map[string][]string{}
	for r := range s.offsets.all() {
		if groups := readers[r.Topic]; len(groups) == 0 || groups[len(groups)-1] != r.Group {
			readers[r.Topic] = append(groups, r.Group)
		}
	}
	return readers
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
	AlsoOn  []string      `json:"alsoOn,omitempty"`
	Options ChangeOptions `json:"terms,omitzero"`
}

func (PutTopics) kind() kind   { return kindPutTopics }
func (c PutTopics) level() int { return c.Options.level() }

// Validate implements Command.
func (c PutTopics) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), checkEach(c.Topics, TopicConfig.validate))
}

func (c PutTopics) apply(s *State) Result { return s.applyConfig(c, c.Audit, c.Options) }

func (c PutTopics) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeTopics}
	for _, broker := range append([]string{c.Broker}, c.AlsoOn...) {
		for _, config := range lastOfEach(c.Topics, func(t TopicConfig) string { return t.Name }) {
			old, exists := s.Topic(broker, config.Name)
			if exists && c.MustBeNew {
				return change, Result{Refusal: refuse(AlreadyExists, "topic %s already exists", config.Name)}
			}
			refusal := s.checkNoPendingDelete(broker, config.Name)
			if refusal != nil {
				return change, Result{Refusal: refusal}
			}
			if config.Attributes, refusal = config.Attributes.applyTo(old.Attributes, exists); refusal != nil {
				return change, Result{Refusal: refusal}
			}
			change.setTopic(s, broker, config.Name, &config)
		}
	}
	return change, Result{}
}

// checkNoPendingDelete is for a put, which would take the delete's place, so that the old messages would stay.
func (s *State) checkNoPendingDelete(broker, topic string) *Refusal {
	if d, _ := s.Delivery(TopicSubject(broker, topic)); d.Delete && s.Undelivered(d.Subject) && s.Level() >= LineageLevel {
		return refuse(AlreadyExists, "broker %s still has topic %s, since its delete is pending; wait for that, or undo change %d", broker, topic, d.Change)
	}
	return nil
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
	AlsoOn  []string      `json:"alsoOn,omitempty"`
	Options ChangeOptions `json:"terms,omitzero"`
}

func (DeleteTopic) kind() kind   { return kindDeleteTopic }
func (c DeleteTopic) level() int { return max(c.Options.level(), levelToName("", c.Name)) }

// Validate implements Command.
func (c DeleteTopic) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckExistingTopic("topic", c.Name))
}

func (c DeleteTopic) apply(s *State) Result {
	result := s.applyConfig(c, c.Audit, c.Options)
	if !c.KeepOffsets && !result.Repeated && !Refused(result.Err(), StalePlan) {
		s.highest.delete(highestKey(c.Broker, c.Name))
	}
	return result
}

func (c DeleteTopic) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeDeleteTopic, Deletes: true}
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
