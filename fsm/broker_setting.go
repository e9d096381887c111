package fsm

import (
	"cmp"
	"fmt"
	"strings"
)

// BrokerNamespace has the Settings that are no name server's key-value entries, but a BrokerSetting's.
const BrokerNamespace = "@gantry"

// BrokerSettingKind is what a BrokerSetting decides.
type BrokerSettingKind string

// The kinds of BrokerSetting.
const (
	// WritePerm is whether the name servers' routes let producers send to a broker name.
	WritePerm BrokerSettingKind = "writePerm"
	// ConsumeMode is a RequestMode: the broker's default, until one is set.
	ConsumeMode BrokerSettingKind = "consumeMode"
	// ForbiddenTopic is Forbidden, or absent.
	ForbiddenTopic BrokerSettingKind = "forbidden"
)

// The values of WritePerm and ForbiddenTopic.
const (
	Writable = "writable"
	Wiped    = "wiped"
	// PartlyWritable can only be found: no request leads to it.
	PartlyWritable = "partly writable"
	Forbidden      = "true"
)

// BrokerSetting names something that real servers keep about a broker name, outside its topics and groups.
// The state has only the value that Gantry wrote last.
type BrokerSetting struct {
	Kind   BrokerSettingKind
	Broker string
	// Topic and Group are blank for WritePerm.
	Topic, Group string
}

// Key is its key in BrokerNamespace, such as "forbidden:orders@billing:broker-a".
func (b BrokerSetting) Key() string {
	if b.Kind == WritePerm {
		return fmt.Sprintf("%s:%s", b.Kind, b.Broker)
	}
	return fmt.Sprintf("%s:%s@%s:%s", b.Kind, b.Topic, b.Group, b.Broker)
}

// ParseBrokerSetting is the reverse of Key. It is false for a name server's own entry.
func ParseBrokerSetting(namespace, key string) (BrokerSetting, bool) {
	kind, rest, _ := strings.Cut(key, ":")
	b := BrokerSetting{Kind: BrokerSettingKind(kind), Broker: rest}
	switch b.Kind {
	case WritePerm:
	case ConsumeMode, ForbiddenTopic:
		var names string
		names, b.Broker, _ = strings.Cut(rest, ":")
		b.Topic, b.Group, _ = strings.Cut(names, "@")
	default:
		return BrokerSetting{}, false
	}
	return b, namespace == BrokerNamespace && b.Validate() == nil
}

// Validate refuses names that Key could not tell apart.
func (b BrokerSetting) Validate() error {
	if b.Kind == WritePerm {
		return CheckText("brokerName", b.Broker)
	}
	return cmp.Or(CheckText("brokerName", b.Broker), CheckTopic("topic", b.Topic), CheckGroup("group", b.Group))
}

// RequestMode is how a broker tells a group's Java clients to read a topic, if they leave rebalancing to it.
type RequestMode struct {
	Pop          bool
	SharedQueues int32
}

const requestModeFormat = "%s popShareQueueNum=%d"

// Name is RocketMQ's.
func (m RequestMode) Name() string {
	if m.Pop {
		return "POP"
	}
	return "PULL"
}

// String is the value of a ConsumeMode.
func (m RequestMode) String() string { return fmt.Sprintf(requestModeFormat, m.Name(), m.SharedQueues) }

// NewRequestMode takes RocketMQ's name.
func NewRequestMode(name string, sharedQueues int32) (RequestMode, error) {
	m := RequestMode{Pop: name == "POP", SharedQueues: sharedQueues}
	if m.Name() != name {
		return m, Invalid("mode", "is %.40q; it must be PULL or POP", name)
	}
	return m, nil
}

// ParseRequestMode is the reverse of String.
func ParseRequestMode(value string) (RequestMode, error) {
	var name string
	var sharedQueues int32
	if _, err := fmt.Sscanf(value, requestModeFormat, &name, &sharedQueues); err != nil {
		return RequestMode{}, Invalid("mode", "%.40q cannot be read: %v", value, err)
	}
	return NewRequestMode(name, sharedQueues)
}
