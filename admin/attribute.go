package admin

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/fsm"
)

// attributeRule returns what a value must be, or "" if it is acceptable.
type attributeRule func(value string) string

// These are RocketMQ 5.5's attributes. A broker refuses any other, and so would
// refuse a table that Gantry exported.

func topicAttributeRules() map[string]attributeRule {
	return map[string]attributeRule{
		"message.type":          oneOf("UNSPECIFIED", "NORMAL", "FIFO", "DELAY", "TRANSACTION", "PRIORITY", "LITE", "MIXED"),
		"queue.type":            oneOf("SimpleCQ", "BatchCQ"),
		"cleanup.policy":        oneOf("DELETE", "COMPACTION"),
		"reserve.time":          between(-1, math.MaxInt64),
		"lite.topic.expiration": between(-1, 43200),
	}
}

func groupAttributeRules() map[string]attributeRule {
	anything := func(string) string { return "" }
	return map[string]attributeRule{
		"priority.factor":                   between(0, 100),
		"lite.bind.topic":                   anything,
		"lite.sub.wildcard":                 anything,
		"lite.sub.model":                    oneOf("Shared", "Exclusive"),
		"lite.sub.client.quota":             between(-1, math.MaxInt64),
		"lite.sub.client.max.event.cnt":     between(10, math.MaxInt64),
		"lite.sub.reset.offset.exclusive":   oneOf("true", "false"),
		"lite.sub.reset.offset.unsubscribe": oneOf("true", "false"),
	}
}

func oneOf(words ...string) attributeRule {
	return func(value string) string {
		if slices.Contains(words, value) {
			return ""
		}
		return "one of " + strings.Join(words, ", ")
	}
}

func between(low, high int64) attributeRule {
	return func(value string) string {
		if n, err := strconv.ParseInt(value, 10, 64); err == nil && low <= n && n <= high {
			return ""
		}
		return fmt.Sprintf("a whole number from %d to %d", low, high)
	}
}

func checkAttributes(change fsm.Attributes, rules map[string]attributeRule) error {
	for signed, value := range change {
		key, remove := fsm.AttributeKey(signed)
		if remove {
			continue
		}
		rule := rules[key]
		if rule == nil {
			known := strings.Join(slices.Sorted(maps.Keys(rules)), ", ")
			return BadAttribute("attributes has the unknown key %.64q; the keys are %s", key, known)
		}
		if wanted := rule(value); wanted != "" {
			return BadAttribute("attributes sets %s to %.64q; it must be %s", key, value, wanted)
		}
	}
	return nil
}

// BadAttribute is the refusal of one, to which a broker gives no code of its own.
func BadAttribute(format string, args ...any) error {
	return &fsm.Refusal{Reason: fsm.BadAttribute, Message: fmt.Sprintf(format, args...)}
}
