package fsm

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

const maxAttributes = 64

// Attributes are the named options of a RocketMQ 5 topic or group.
//
// In a command they are a change, as on the wire: "+key" or "key" sets a value,
// "-key" removes one, and keys not mentioned are kept.
type Attributes map[string]string

// isFixedAttribute names the topic attributes that shape its stored queues.
func isFixedAttribute(key string) bool { return key == "queue.type" || key == "cleanup.policy" }

// AttributeKey splits a key of a change into its name and its meaning.
func AttributeKey(signed string) (key string, remove bool) {
	if key, remove = strings.CutPrefix(signed, "-"); remove {
		return key, true
	}
	return strings.TrimPrefix(signed, "+"), false
}

func (a Attributes) validate() error {
	if len(a) > maxAttributes {
		return Invalid("attributes", "has %d keys; the limit is %d", len(a), maxAttributes)
	}
	seen := map[string]bool{}
	for signed, value := range a {
		key, remove := AttributeKey(signed)
		if seen[key] {
			return Invalid("attributes", "names %q twice", key)
		}
		seen[key] = true
		err := CheckText("attributes key", key)
		if !remove {
			err = cmp.Or(err, CheckText("attributes value", value))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Applied returns stored with the change made, as a command would.
func (a Attributes) Applied(stored Attributes, exists bool) (Attributes, error) {
	merged, refusal := a.applyTo(stored, exists)
	return merged, cmp.Or(a.validate(), Result{Refusal: refusal}.Err())
}

// applyTo returns stored with the change made. exists says whether the topic
// or group does.
func (a Attributes) applyTo(stored Attributes, exists bool) (Attributes, *Refusal) {
	merged := Attributes{}
	maps.Copy(merged, stored)
	for _, signed := range slices.Sorted(maps.Keys(a)) {
		key, remove := AttributeKey(signed)
		old, isSet := stored[key]
		switch {
		case remove && !isSet:
			return nil, refuse(BadAttribute, "attributes removes %q, which is not set", key)
		case exists && isFixedAttribute(key) && (remove || old != a[signed]):
			return nil, refuse(BadAttribute, "attributes changes %q, which is fixed at creation", key)
		case remove:
			delete(merged, key)
		default:
			merged[key] = a[signed]
		}
	}
	return merged.orNil(), nil
}

// orNil gives "no attributes" one stored form.
func (a Attributes) orNil() Attributes {
	if len(a) == 0 {
		return nil
	}
	return a
}
