package brokerfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/files/textfile"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// maxPerm has all of RocketMQ's permission bits.
const maxPerm = 15

func readTopic(e entry) (fsm.TopicConfig, error) {
	topic, err := decodeConfig[fsm.TopicConfig](e, topicTable, "topic")
	if err != nil {
		return topic, err
	}
	topic.Name = cmp.Or(topic.Name, strings.Clone(e.key.Text()))
	if len(topic.Attributes) == 0 {
		topic.Attributes = nil
	}
	var badFilter error
	topic.FilterType, badFilter = filterType(topic.FilterType)
	return topic, e.locate("topic", cmp.Or(
		e.checkName("topicName", topic.Name),
		checkRange("readQueueNums", topic.ReadQueues, fsm.MaxQueues),
		checkRange("writeQueueNums", topic.WriteQueues, fsm.MaxQueues),
		checkRange("perm", topic.Perm, maxPerm),
		badFilter,
	))
}

func readGroup(e entry) (fsm.GroupConfig, error) {
	group, err := decodeConfig[fsm.GroupConfig](e, groupTable, "group")
	if err != nil {
		return group, err
	}
	group.Name = cmp.Or(group.Name, strings.Clone(e.key.Text()))
	if len(group.Attributes) == 0 {
		group.Attributes = nil
	}
	if len(group.Subscriptions) == 0 {
		group.Subscriptions = nil
	}
	if custom := group.RetryPolicy.Customized; custom != nil && len(custom.NextMillis) == 0 {
		custom.NextMillis = nil
	}
	var badPolicy error
	group.RetryPolicy.Type, badPolicy = policyType(group.RetryPolicy.Type)
	return group, e.locate("group", cmp.Or(
		e.checkName("groupName", group.Name),
		checkRange("retryQueueNums", group.RetryQueues, fsm.MaxQueues),
		badPolicy,
	))
}

// config is a pointer to a record that has RocketMQ's defaults.
type config[T any] interface {
	*T
	SetDefaults()
}

func decodeConfig[T any, P config[T]](e entry, k kind, noun string) (T, error) {
	var record T
	P(&record).SetDefaults()
	if err := checkRepeats(e.value); err != nil {
		return record, err
	}
	source, err := e.source(k)
	if err != nil {
		return record, err
	}
	if err = fastjson.Unmarshal(source, &record); err == nil {
		return record, nil
	}
	// The decoder knows no lines, so find the field that fails on its own.
	place := e.value
	for key, value := range e.value.Members() {
		field := fmt.Appendf(nil, "{%s:%s}", key.Compact(), value.Compact())
		if !e.hasReference() && fastjson.Unmarshal(field, new(T)) != nil {
			place = value
			break
		}
	}
	return record, place.Errorf("%s %.300s: %s", noun, e.key.Text(), cause(err))
}

// checkRepeats refuses an object that gives one property two values, at any depth.
func checkRepeats(object textfile.Value) error {
	seen := map[string]textfile.Value{}
	for key, value := range object.Members() {
		if first, repeated := seen[key.Text()]; repeated && !bytes.Equal(first.Compact(), value.Compact()) {
			return key.Errorf("%.300s is ambiguous: it is given as both %.40s and %.40s", key.Text(), first.Compact(), value.Compact())
		}
		seen[key.Text()] = value
		if !value.IsObject() {
			continue
		}
		if err := checkRepeats(value); err != nil {
			return err
		}
	}
	return nil
}

// filterType reads an enum as fastjson does: in any case, or by its ordinal.
func filterType(text string) (string, error) {
	switch strings.ToUpper(text) {
	case "SINGLE_TAG", "0", "":
		return "SINGLE_TAG", nil
	case "MULTI_TAG", "1":
		return "MULTI_TAG", nil
	}
	return "", fsm.Invalid("topicFilterType", "is %.40q; it must be SINGLE_TAG or MULTI_TAG", text)
}

// policyType does the same for a group's retry policy.
func policyType(text string) (string, error) {
	switch strings.ToUpper(text) {
	case "EXPONENTIAL", "0":
		return "EXPONENTIAL", nil
	case "CUSTOMIZED", "1", "":
		return "CUSTOMIZED", nil
	}
	return "", fsm.Invalid("groupRetryPolicy", "has the type %.40q; it must be CUSTOMIZED or EXPONENTIAL", text)
}

// checkName is laxer than a create request: brokers make topics named after hosts.
func (e entry) checkName(field, name string) error {
	if name != e.key.Text() {
		return fsm.Invalid(field, "is %.300q, which makes the name ambiguous; it must equal the key", name)
	}
	return fsm.CheckText(field, name)
}

func checkRange(field string, value, limit int32) error {
	if value < 0 || value > limit {
		return fsm.Invalid(field, "is %d; it must be from 0 to %d", value, limit)
	}
	return nil
}

// locate points an error at the field that it names, or else at the entry.
func (e entry) locate(noun string, err error) error {
	invalid, ok := errors.AsType[*fsm.InvalidError](err)
	if !ok {
		return err
	}
	place := e.key
	for key, value := range e.value.Members() {
		if strings.EqualFold(key.Text(), invalid.Field) {
			place = value
		}
	}
	return place.Errorf("%s %.300s: %w", noun, e.key.Text(), err)
}
