package fsm

import (
	"cmp"
	"iter"
	"strings"
)

// GroupConfig is RocketMQ's record of a subscription group, under RocketMQ's names.
type GroupConfig struct {
	Name                  string              `json:"groupName"`
	ConsumeEnable         bool                `json:"consumeEnable"`
	ConsumeFromMinEnable  bool                `json:"consumeFromMinEnable"`
	BroadcastEnable       bool                `json:"consumeBroadcastEnable"`
	Orderly               bool                `json:"consumeMessageOrderly"`
	RetryQueues           int32               `json:"retryQueueNums"`
	RetryMaxTimes         int32               `json:"retryMaxTimes"`
	RetryPolicy           RetryPolicy         `json:"groupRetryPolicy"`
	BrokerID              int64               `json:"brokerId"`
	BrokerIDWhenSlow      int64               `json:"whichBrokerWhenConsumeSlowly"`
	NotifyMembersChanged  bool                `json:"notifyConsumerIdsChangedEnable"`
	SysFlag               int32               `json:"groupSysFlag"`
	ConsumeTimeoutMinutes int32               `json:"consumeTimeoutMinute"`
	Subscriptions         []GroupSubscription `json:"subscriptionDataSet,omitempty"`
	Attributes            Attributes          `json:"attributes"`
}

// RetryPolicy says how long a group's failed messages wait.
type RetryPolicy struct {
	Type        string              `json:"type"`
	Exponential *ExponentialRetries `json:"exponentialRetryPolicy,omitempty"`
	Customized  *CustomizedRetries  `json:"customizedRetryPolicy,omitempty"`
}

// ExponentialRetries multiplies the wait after each failure.
type ExponentialRetries struct {
	InitialMillis *int64 `json:"initial,omitempty"`
	MaxMillis     *int64 `json:"max,omitempty"`
	Multiplier    *int64 `json:"multiplier,omitempty"`
}

// CustomizedRetries lists the wait after each failure.
type CustomizedRetries struct {
	NextMillis []int64 `json:"next,omitempty"`
}

// GroupSubscription is a subscription that an operator declared for a group.
type GroupSubscription struct {
	Topic          string `json:"topic"`
	ExpressionType string `json:"expressionType,omitempty"`
	Expression     string `json:"expression,omitempty"`
	Version        int64  `json:"version"`
}

// NewGroupConfig returns a group as a broker would create it.
func NewGroupConfig(name string) GroupConfig {
	return GroupConfig{
		Name: name, ConsumeEnable: true, ConsumeFromMinEnable: true, BroadcastEnable: true,
		RetryQueues: 1, RetryMaxTimes: 16, RetryPolicy: RetryPolicy{Type: "CUSTOMIZED"},
		BrokerIDWhenSlow: 1, NotifyMembersChanged: true, ConsumeTimeoutMinutes: 15,
	}
}

// SetDefaults gives c the values that RocketMQ assumes for omitted fields.
func (c *GroupConfig) SetDefaults() { *c = NewGroupConfig("") }

// RetryTopicConfig returns the topic that a broker would create for c's retries.
func (c GroupConfig) RetryTopicConfig() TopicConfig {
	return NewTopicConfig(RetryTopic(c.Name), c.RetryQueues)
}

// As4 returns c as a 4.x broker keeps it.
func (c GroupConfig) As4() GroupConfig {
	d := NewGroupConfig(c.Name)
	c.Orderly, c.RetryPolicy, c.SysFlag, c.ConsumeTimeoutMinutes, c.Subscriptions, c.Attributes = d.Orderly, d.RetryPolicy, d.SysFlag, d.ConsumeTimeoutMinutes, nil, nil
	return c
}

// LiteTopic returns the parent of the lite topics that the group is bound to, or "".
func (c GroupConfig) LiteTopic() string { return c.Attributes["lite.bind.topic"] }

func (c GroupConfig) validate() error {
	return cmp.Or(CheckGroup("groupName", c.Name), c.checkSettings())
}

func (c GroupConfig) checkSettings() error {
	return cmp.Or(
		checkRange("retryQueueNums", int64(c.RetryQueues), 0, MaxQueues),
		c.Attributes.validate(),
	)
}

// Group is a subscription group on one broker name.
type Group struct {
	Broker string `json:"broker"`
	GroupConfig
}

func compareGroups(a, b Group) int {
	return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Broker, b.Broker))
}

func groupKey(broker, name string) Group {
	return Group{Broker: broker, GroupConfig: GroupConfig{Name: name}}
}

// Group returns a group on one broker name.
func (s *State) Group(broker, name string) (Group, bool) { return s.groups.Get(groupKey(broker, name)) }

// GroupOrDefaults returns a group's config, or the defaults for one that has none.
func (s *State) GroupOrDefaults(broker, name string) GroupConfig {
	if group, ok := s.Group(broker, name); ok {
		return group.GroupConfig
	}
	return NewGroupConfig(name)
}

// IsConfigured reports whether a group has a config on any broker name.
func (s *State) IsConfigured(name string) bool {
	for range s.GroupsNamed(name) {
		return true
	}
	return false
}

// HasGroup reports whether a group has a config or offsets on any broker name.
func (s *State) HasGroup(name string) bool { return s.IsConfigured(name) || len(s.Rows(name)) > 0 }

// createLike creates a group on each broker name that has another and lacks it. It gets the
// settings that it has elsewhere, or else the other's, but never the other's pause.
func (c *Change) createLike(s *State, name, like string, enabled bool) {
	for model := range s.GroupsNamed(like) {
		config := model.GroupConfig
		for own := range s.GroupsNamed(name) {
			config = own.GroupConfig
		}
		if _, exists := s.Group(model.Broker, name); !exists {
			config.Name, config.ConsumeEnable = name, enabled
			c.setGroup(s, model.Broker, name, &config)
		}
	}
}

// Groups yields all configured groups, by name and then broker name.
func (s *State) Groups() iter.Seq[Group] { return s.groups.all() }

// GroupsNamed yields a group on each broker name that has it.
func (s *State) GroupsNamed(name string) iter.Seq[Group] {
	return s.groups.span(groupKey("", name), func(g Group) bool { return g.Name == name })
}

// GroupsVersion changes whenever a group does.
func (s *State) GroupsVersion() ConfigVersion { return s.meta.GroupsVersion }

// PutGroups creates or replaces groups.
type PutGroups struct {
	Audit  Audit         `json:"audit"`
	Broker string        `json:"broker"`
	Groups []GroupConfig `json:"groups"`
}

func (PutGroups) kind() kind { return kindPutGroups }
func (PutGroups) level() int { return 1 }

// Validate implements Command.
func (c PutGroups) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), checkEach(c.Groups, GroupConfig.validate))
}

func (c PutGroups) apply(s *State) Result { return s.applyConfig(c, c.Audit, ChangeOptions{}) }

func (c PutGroups) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeGroups}
	for _, config := range lastOfEach(c.Groups, func(g GroupConfig) string { return g.Name }) {
		old, exists := s.Group(c.Broker, config.Name)
		var refusal *Refusal
		if config.Attributes, refusal = config.Attributes.applyTo(old.Attributes, exists); refusal != nil {
			return change, Result{Refusal: refusal}
		}
		change.setGroup(s, c.Broker, config.Name, &config)
	}
	return change, Result{}
}

// EnsureGroup creates a group and its retry topic where they are missing, as a
// broker does on a consumer's heartbeat.
type EnsureGroup struct {
	Audit  Audit  `json:"audit"`
	Broker string `json:"broker"`
	Name   string `json:"name"`
}

func (EnsureGroup) kind() kind { return kindEnsureGroup }
func (EnsureGroup) level() int { return 1 }

// Validate implements Command.
func (c EnsureGroup) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckGroup("groupName", c.Name))
}

// Needed reports whether c would change s.
func (c EnsureGroup) Needed(s *State) bool {
	_, hasGroup := s.Group(c.Broker, c.Name)
	_, hasTopic := s.Topic(c.Broker, RetryTopic(c.Name))
	return !hasGroup || !hasTopic
}

func (c EnsureGroup) apply(s *State) Result {
	group, exists := s.Group(c.Broker, c.Name)
	if !exists {
		group = Group{Broker: c.Broker, GroupConfig: NewGroupConfig(c.Name)}
		s.groups.Set(group)
		s.meta.GroupsVersion.advance(c.Audit)
	}
	if _, exists := s.Topic(c.Broker, RetryTopic(c.Name)); !exists {
		s.topics.Set(Topic{Broker: c.Broker, TopicConfig: group.RetryTopicConfig()})
		s.meta.TopicsVersion.advance(c.Audit)
	}
	return Result{}
}

// DeleteGroup removes a group. An unknown group is no error.
type DeleteGroup struct {
	Audit         Audit  `json:"audit"`
	Broker        string `json:"broker"`
	Name          string `json:"name"`
	DeleteOffsets bool   `json:"deleteOffsets,omitempty"`
	// Settings are as in Configure.
	Settings []ConfigChange[string] `json:"settings,omitempty"`
}

func (DeleteGroup) kind() kind { return kindDeleteGroup }

func (c DeleteGroup) level() int {
	if len(c.Settings) > 0 {
		return JobLevel
	}
	return levelToName(c.Name, "")
}

// Validate implements Command.
func (c DeleteGroup) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckExistingGroup("groupName", c.Name))
}

func (c DeleteGroup) apply(s *State) Result {
	var options ChangeOptions
	if c.DeleteOffsets {
		options.dropOffsetsOn = []string{c.Broker}
	}
	return s.applyConfig(c, c.Audit, options)
}

func (c DeleteGroup) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeDeleteGroup, Settings: c.Settings, Deletes: true}
	change.setGroup(s, c.Broker, c.Name, nil)
	for _, key := range s.Rows(c.Name) {
		if c.DeleteOffsets && key.Broker == c.Broker {
			change.replaceRow(s, key, nil, false)
		}
	}
	return change, Result{}
}
