package verdict

import (
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
)

// Restraint requires that Gantry creates and deletes nothing that nobody asked for, and that a
// direct group is never worse off than without Gantry. Gantry can reach such a group only by
// writing to its broker, so each of those writes must be one that an operator would have made.
func Restraint(h history.History) (found []Violation) {
	for i, w := range h.Writes {
		if kind, asked := judgeWrite(h, w, h.Writes[:i]); !asked {
			found = append(found, violation(kind, "at %s nobody had asked for %v", history.Clock(w.At), w))
		}
	}
	// A broker also creates what a mere read names.
	strangers := map[string]bool{}
	for _, c := range h.Checks {
		for topic := range c.After.Topics {
			strangers["topic "+topic.Name] = strangers["topic "+topic.Name] || !topicAsked(h, topic, c.To)
		}
		for _, group := range c.After.Groups {
			strangers["group "+group] = strangers["group "+group] || !groupAsked(h, group, c.To)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(strangers)) {
		if strangers[name] {
			found = append(found, violation(Created, "a master has %s, which nobody had asked for", name))
		}
	}
	return found
}

func judgeWrite(h history.History, w history.Write, earlier []history.Write) (_ Kind, asked bool) {
	topic := history.Topic{Broker: w.Queue.BrokerName, Name: w.Queue.Topic}
	switch w.Code {
	case remoting.UpdateTopic:
		return Created, topicAsked(h, topic, w.At) && !deletedForGood(h, topic, w, earlier)
	case remoting.UpdateGroup:
		return Created, groupAsked(h, w.Group, w.At)
	case remoting.DeleteTopicInBroker:
		done := count(earlier, func(e history.Write) bool {
			return e.Code == w.Code && e.Server == w.Server && e.Queue == w.Queue && e.Accepted
		})
		// A new leader cannot know which slaves have had it.
		return Deleted, done < deletesAsked(h, topic.Name, w.At) || !w.Master && lastWasDelete(w, earlier)
	case remoting.DeleteTopicInNameServer:
		return Deleted, deletesAsked(h, topic.Name, w.At) > 0
	case remoting.DeleteGroup:
		return Deleted, removalAsked(h, w)
	case remoting.UpdateConsumerOffset, remoting.ResetOffset:
		return DirectMoved, groupNamed(h, w.Group).Relayed || moveAsked(h, w, earlier)
	default:
		return Created, false
	}
}

func count[T any](list []T, match func(T) bool) int {
	return len(slices.DeleteFunc(slices.Clone(list), func(item T) bool { return !match(item) }))
}

func topicAsked(h history.History, topic history.Topic, by time.Time) bool {
	if group, retry := fsm.RetryGroup(topic.Name); retry {
		return groupAsked(h, group, by)
	}
	return slices.Contains(h.Topics, topic.Name) ||
		slices.ContainsFunc(h.Changes, func(c history.Change) bool { return c.From.Before(by) && slices.Contains(c.Created, topic) })
}

// deletedForGood reports whether a server has carried out every delete of a topic, and no create follows the last.
func deletedForGood(h history.History, topic history.Topic, w history.Write, earlier []history.Write) bool {
	var deleted time.Time
	for _, c := range h.Changes {
		if c.From.Before(w.At) && slices.Contains(c.Created, topic) {
			deleted = time.Time{}
		} else if c.From.Before(w.At) && slices.Contains(c.Deleted, topic) {
			deleted = c.From
		}
	}
	return !deleted.IsZero() && slices.ContainsFunc(earlier, func(e history.Write) bool {
		return e.Code == remoting.DeleteTopicInBroker && e.Queue == w.Queue && e.Accepted && e.At.After(deleted)
	})
}

// lastWasDelete reports whether a topic has been deleted on a broker name, and not created since.
func lastWasDelete(w history.Write, earlier []history.Write) bool {
	for _, e := range slices.Backward(earlier) {
		if e.Queue == w.Queue && e.Accepted && (e.Code == remoting.DeleteTopicInBroker || e.Code == remoting.UpdateTopic) {
			return e.Code == remoting.DeleteTopicInBroker
		}
	}
	return false
}

// groupAsked reports whether a group has had a member, or has been given offsets.
func groupAsked(h history.History, group string, by time.Time) bool {
	return slices.ContainsFunc(groupNamed(h, group).Online, func(s history.Span) bool { return s.From.Before(by) }) ||
		slices.ContainsFunc(h.Changes, func(c history.Change) bool {
			return c.From.Before(by) && slices.ContainsFunc(c.Moves, func(m history.Move) bool { return m.Group == group })
		})
}

func deletesAsked(h history.History, topic string, by time.Time) int {
	return count(h.Changes, func(c history.Change) bool {
		return c.From.Before(by) && slices.ContainsFunc(c.Deleted, func(t history.Topic) bool { return t.Name == topic })
	})
}

// removalAsked reports whether an undo has taken a group's offsets away on a broker name, which only its deletion does.
func removalAsked(h history.History, w history.Write) bool {
	return slices.ContainsFunc(h.Changes, func(c history.Change) bool {
		return c.Kind == history.Undo && c.From.Before(w.At) && slices.ContainsFunc(c.Moves, func(m history.Move) bool {
			return m.Group == w.Group && m.Queue.BrokerName == w.Queue.BrokerName && m.New == client.None
		})
	})
}

// moveAsked reports whether a write carries out a change that the group has not had already,
// or that a master which is further back has lost.
func moveAsked(h history.History, w history.Write, earlier []history.Write) bool {
	same := slices.DeleteFunc(slices.Clone(earlier), func(e history.Write) bool {
		return !e.Master || !e.Accepted || e.Code != w.Code || e.Position != w.Position || e.Offset != w.Offset
	})
	for _, c := range h.Changes {
		if !c.From.Before(w.At) || !slices.ContainsFunc(c.Moves, func(m history.Move) bool { return carriesOut(h, w, m) }) {
			continue
		}
		first := slices.IndexFunc(same, func(e history.Write) bool { return e.At.After(c.From) })
		if first < 0 || w.Raised || !consumedBetween(h, same[first], w) {
			return true
		}
		same = slices.Delete(same, first, first+1) // One write carries out one change.
	}
	return false
}

func carriesOut(h history.History, w history.Write, move history.Move) bool {
	if w.Offset == client.None { // A push of the stored offsets covers the whole topic.
		move.Queue.QueueID = w.Queue.QueueID
		return move.Position == w.Position
	}
	return move.Position == w.Position &&
		(w.Offset == move.New || w.Offset < move.New && truncatedBelow(h, w.Queue, move.New, history.Span{To: w.At}))
}

// consumedBetween reports whether the group went where a write sent it, and read on, before the
// same write came again. That makes it repeat those messages.
func consumedBetween(h history.History, first, w history.Write) bool {
	return slices.ContainsFunc(groupNamed(h, w.Group).Events, func(e client.Event) bool {
		return e.Kind == client.Got && e.Queue == w.Queue && e.Offset == w.Offset && e.Asked.After(first.At) && e.At.Before(w.At) &&
			!lostUnseen(h, w, e.At)
	})
}

// lostUnseen reports whether the master changed before a write, and so soon after a group began
// to read that no poll need have seen it. The group then looks like one that never came.
func lostUnseen(h history.History, w history.Write, began time.Time) bool {
	return slices.ContainsFunc(h.MasterChanges, func(m history.MasterChange) bool {
		return m.Broker == w.Queue.BrokerName && m.At.After(began) && m.At.Before(w.At) && m.At.Sub(began) < pollTime
	})
}

// pollTime is the scene's --attach-interval with the time that a poll takes on a busy machine.
const pollTime = 500 * time.Millisecond
