package attach

import (
	"context"
	"errors"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

// firstMessages anchors the topics that are about to be deleted. Of all their messages, a slave
// is the most sure to have these.
func firstMessages(ctx context.Context, state *fsm.State, p *poll) []fsm.QueueAnchor {
	var firsts []fsm.QueueAnchor
	for d := range state.Deliveries(p.listing.Broker) {
		if d.Delete && d.Stage == fsm.Waiting && state.Level() >= fsm.LineageLevel {
			firsts = append(firsts, firstsOf(d.Broker, d.Topic, p.ranges[d.Topic])...)
		}
	}
	return readFirsts(ctx, p.client, slices.DeleteFunc(firsts, func(first fsm.QueueAnchor) bool {
		known := state.Lineage(first.Queue).Anchors
		return len(known) > 0 && known[0].Offset <= first.Offset
	}))
}

// firstsOf leaves their times to readFirsts.
func firstsOf(broker, topic string, ranges []body.QueueRange) (firsts []fsm.QueueAnchor) {
	for id, r := range ranges {
		if r.Min < r.Max {
			firsts = append(firsts, fsm.QueueAnchor{Queue: fsm.Queue{Broker: broker, Topic: topic, ID: int32(id)}, Anchor: fsm.Anchor{Offset: r.Min + 1}})
		}
	}
	return firsts
}

func readFirsts(ctx context.Context, client *rocketmq.Client, firsts []fsm.QueueAnchor) []fsm.QueueAnchor {
	firsts, _ = forEach(ctx, firsts, func(ctx context.Context, first fsm.QueueAnchor) (fsm.QueueAnchor, error) {
		m, _ := client.Message(ctx, first.Topic, first.ID, first.Offset-1) // Failing that, a later anchor must do.
		first.StoreMillis = m.StoreMillis
		return first, nil
	})
	return slices.DeleteFunc(firsts, func(first fsm.QueueAnchor) bool { return first.StoreMillis == 0 })
}

// findRemains returns the queues in which a replica has messages from before their topic was
// deleted. A slave that missed or refused the delete keeps them, and a failover brings them back.
func findRemains(ctx context.Context, client *rocketmq.Client, state *fsm.State, name string, wanted func(topic string) bool) ([]fsm.QueueAnchor, error) {
	reborn := slices.DeleteFunc(slices.Collect(state.Lineages(name)), func(l fsm.Lineage) bool { return len(l.Deleted) == 0 || !wanted(l.Topic) })
	kept, err := forEach(ctx, reborn, func(ctx context.Context, l fsm.Lineage) (fsm.QueueAnchor, error) {
		a, found, err := lineage.Held(ctx, client, l.Queue, l.Deleted)
		switch {
		case found:
			return fsm.QueueAnchor{Queue: l.Queue, Anchor: a}, nil
		case rocketmq.Refused(err): // Nor can a consumer read it there.
			return fsm.QueueAnchor{}, nil
		default:
			return fsm.QueueAnchor{}, err
		}
	})
	return slices.DeleteFunc(kept, func(a fsm.QueueAnchor) bool { return a == fsm.QueueAnchor{} }), err
}

// returnedMessages anchors those that a new master has kept past a delete. The next master may
// have others in their place, and the same ones after them.
func returnedMessages(ctx context.Context, state *fsm.State, p *poll) ([]fsm.QueueAnchor, error) {
	if b, _ := state.Broker(p.listing.Broker); !b.Unchecked {
		return nil, nil
	}
	return findRemains(ctx, p.client, state, p.listing.Broker, func(string) bool { return true })
}

// deleteRemains removes what outlives a topic's delete on the master: its route, and its
// queues on the slaves, which would return with a failover. It is tried once, since the name
// may soon be another topic's.
func (c *deliveryPlanner) deleteRemains(ctx context.Context, topic string) {
	_, _ = forEach(ctx, c.poll.listing.Slaves, func(ctx context.Context, address string) (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, slaveTimeout)
		defer cancel()
		slave, err := c.reconciler.Pool.Get(ctx, address)
		if err == nil {
			err = slave.DeleteTopic(ctx, topic)
		}
		if rocketmq.Refused(err) {
			err = errors.Join(err, c.noteRemains(ctx, slave, topic))
		}
		if err != nil {
			c.log.Warn("a slave keeps the queues of a deleted topic", "slave", address, "topic", topic, "error", err)
		}
		return struct{}{}, nil
	})
	if c.routedElsewhere(topic) {
		return
	}
	if err := c.reconciler.Directory.DeleteRoute(ctx, c.poll.listing.Cluster, topic); err != nil {
		c.log.Warn("a name server keeps the route of a deleted topic", "topic", topic, "error", err)
	}
}

// routedElsewhere reports whether another broker of the cluster is to keep a topic.
func (c *deliveryPlanner) routedElsewhere(topic string) bool {
	for t := range c.state.TopicsNamed(topic) {
		if b, _ := c.state.Broker(t.Broker); b.Cluster == c.poll.listing.Cluster {
			return true
		}
	}
	return false
}

// noteRemains records what a slave has refused to delete. It may be unlike anything that a poll
// saw, since a master that kept a deleted topic's queues hides its successor's first messages.
func (c *deliveryPlanner) noteRemains(ctx context.Context, slave *rocketmq.Client, topic string) error {
	if c.state.Level() < fsm.LineageLevel {
		return nil
	}
	ranges, err := slave.Ranges(ctx, topic, 0)
	if err != nil {
		return err
	}
	firsts := readFirsts(ctx, slave, firstsOf(c.poll.listing.Broker, topic, ranges))
	firsts = slices.DeleteFunc(firsts, func(first fsm.QueueAnchor) bool { // A producer may have created it again already.
		_, successors, _ := lineage.Held(ctx, c.poll.client, first.Queue, []fsm.Anchor{first.Anchor})
		return successors
	})
	if len(firsts) > 0 {
		_, err = c.reconciler.cfg.Node.Propose(ctx, fsm.NoteRemains{Firsts: firsts})
	}
	return err
}
