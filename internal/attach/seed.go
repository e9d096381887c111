package attach

import (
	"context"

	"github.com/gantrymq/gantry/fsm"
)

// seeds returns the offsets that must be 0 before a topic is put. A group that finds none in a new
// queue may start at its end, and so skip what came while it was stopped.
func (c *deliveryPlanner) seeds(topic fsm.Topic) (keys []fsm.QueueKey) {
	if fsm.IsGroupsOwn(topic.Name) || c.poll.IsStatic(topic.Name) {
		return nil
	}
	theirs, ranges := c.poll.Topics[topic.Name], c.poll.ranges[topic.Name]
	for id := range topic.Queues() {
		opens := topic.Writable() && id < topic.WriteQueues && (!theirs.Writable() || id >= theirs.WriteQueues)
		wasRead := id < theirs.ReadQueues && int(id) < len(ranges) && ranges[id].Max > 0
		wasOnlyWritten := id >= theirs.ReadQueues && id < min(theirs.WriteQueues, topic.ReadQueues)
		if (!opens || wasRead) && !wasOnlyWritten {
			continue
		}
		if c.readers == nil {
			c.readers = c.state.Readers()
		}
		for _, group := range c.readers[topic.Name] {
			key := fsm.NewQueueKey(topic.Broker, group, topic.Name, id)
			if c.state.IsConfigured(group) && c.state.Offset(key) <= 0 && c.poll.Offsets[key.RowKey].At(id) == fsm.NoOffset {
				keys = append(keys, key)
			}
		}
	}
	return keys
}

// putTopic can be repeated from any point. A 5.x broker takes no offset for a topic or a group that it lacks.
func (c *deliveryPlanner) putTopic(ctx context.Context, topic fsm.Topic, seeds []fsm.QueueKey) error {
	theirs, exists := c.poll.Topics[topic.Name]
	if !exists && len(seeds) > 0 {
		if err := c.poll.client.PutTopic(ctx, topic.WithWrites(false), nil); err != nil {
			return err
		}
		theirs = topic.TopicConfig
	}
	for _, key := range seeds {
		if err := c.commit(ctx, key, 0); err != nil {
			return err
		}
	}
	return c.poll.client.PutTopic(ctx, topic.TopicConfig, theirs.Attributes)
}

// strands reports whether putting a topic would take queues that have messages away from their readers.
func (p *poll) strands(topic fsm.TopicConfig) bool {
	for id, r := range p.ranges[topic.Name] {
		if int32(id) >= topic.ReadQueues && int32(id) < p.Topics[topic.Name].ReadQueues && r.Min < r.Max {
			return true
		}
	}
	return false
}
