package attach

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// settleTime is by when a broker has flushed an offset and its slaves have copied it.
const settleTime = 75 * time.Second

// maxPushes bounds the attempts to outrun the commits of live consumers.
const maxPushes = 5

// toolPause gathers a tool's commits, so that live consumers are moved once and not for each queue.
const toolPause = 500 * time.Millisecond

const replacedMeanwhile = "the master restarted or changed while the consumers were being moved; check the group, and reset it again if need be"

func (c *deliveryPlanner) age(d fsm.Delivery) time.Duration {
	return c.poll.at.Sub(time.UnixMilli(d.StageMillis))
}

func (c *deliveryPlanner) row(ctx context.Context, d fsm.Delivery) (attempt, error) {
	switch {
	case d.Stage == fsm.Waiting:
		return c.waitingRow(ctx, d)
	case d.Stage == fsm.Sent:
		if err := c.askHowItResets(ctx); err != nil || !c.mayBeUntold(d) {
			return c.doubtfulRow(d), err
		}
		return moveTo(d, fsm.Unconfirmed, "the broker has the offsets, but may not have told the consumers; check the group, and reset it again if need be"), nil
	case d.Stage == fsm.Delivered && untaken(c.state, d) && c.poll.replacedMillis != 0:
		return moveTo(d, fsm.Waiting, ""), nil
	case d.Stage == fsm.Delivered && untaken(c.state, d):
		return attempt{from: d, to: d}, nil
	case d.Stage == fsm.Delivered && c.goneWithMaster(d):
		return moveTo(d, fsm.Unconfirmed, replacedMeanwhile), nil
	case d.Stage == fsm.Delivered && c.overtaken(d):
		return moveTo(d, fsm.Unconfirmed, "the master lost the rewind, and the group may have read on without it; check the group, and reset it again if need be"), nil
	case d.Stage == fsm.Delivered && c.age(d) > settleTime && !c.anyLost(d):
		return moveTo(d, fsm.Finished, ""), nil
	default:
		return attempt{from: d, to: d}, nil
	}
}

// goneWithMaster reports whether direct consumers may have missed a delivery to a master that went soon after.
func (c *deliveryPlanner) goneWithMaster(d fsm.Delivery) bool {
	if c.poll.replacedMillis == 0 || c.poll.replacedMillis >= d.StageMillis+moveTime.Milliseconds() {
		return false
	}
	// A broker keeps an online reset in memory until a consumer takes it.
	return d.Online || c.poll.ownership(c.state, d.Group).Bypassed() && slices.ContainsFunc(d.Queues, func(q fsm.DeliveredQueue) bool {
		return c.poll.Offsets[d.Row()].At(q.ID) > q.Sent && c.rewinds(d, q)
	})
}

func (c *deliveryPlanner) overtaken(d fsm.Delivery) bool {
	return slices.ContainsFunc(d.Queues, func(q fsm.DeliveredQueue) bool {
		return c.poll.facts(c.state, fsm.QueueKey{RowKey: d.Row(), Queue: q.ID}, c.poll.Offsets[d.Row()].At(q.ID)).overtaken()
	})
}

func (c *deliveryPlanner) anyLost(d fsm.Delivery) bool {
	return slices.ContainsFunc(d.Queues, func(q fsm.DeliveredQueue) bool {
		_, lost := c.state.Loss(fsm.RecordKey{Subject: d.Subject, Queue: q.ID})
		return lost
	})
}

func (c *deliveryPlanner) waitingRow(ctx context.Context, d fsm.Delivery) (attempt, error) {
	a, asked := c.poll.owners[d.Group]
	// It was queued during this round, or more of a tool's commits may follow.
	if age := c.age(d); !asked || d.Index != 0 && age.Abs() < toolPause {
		return attempt{from: d, to: d}, nil
	}
	to := staged(d, fsm.Delivered, "")
	// Only the broker can turn a static topic's offset into the one that its consumers know.
	to.Online, to.Queues = a.Bypassed() || c.poll.IsStatic(d.Topic) && len(c.poll.relayed[d.Group]) > 0, nil
	for _, q := range d.Queues {
		rewound := q.RaiseOnly && c.poll.replacedMillis != 0 && c.rewinds(d, q)
		q.From, q.Sent = c.poll.Offsets[d.Row()].At(q.ID), c.state.Offset(fsm.QueueKey{RowKey: d.Row(), Queue: q.ID})
		if rewound && q.From > q.Sent { // It arrived, but at the last master.
			if a.Bypassed() {
				return moveTo(d, fsm.Unconfirmed, replacedMeanwhile), nil
			}
			q.RaiseOnly = false
		}
		if q.Sent != fsm.NoOffset && (!q.RaiseOnly || q.From <= q.Sent) {
			to.Queues = append(to.Queues, q)
		}
	}
	return c.writeRow(ctx, d, to, a)
}

// writeRow chooses how the queues of to reach the broker.
func (c *deliveryPlanner) writeRow(ctx context.Context, d, to fsm.Delivery, a fsm.Ownership) (attempt, error) {
	if err := c.askHowItResets(ctx); err != nil {
		return attempt{}, err
	}
	to.Online = to.Online || c.settings.ResetsOnServer && untaken(c.state, d) // They may have yet to find the new master.
	next, started := attempt{from: d, to: to, once: true}, len(c.poll.Offsets[d.Row()].Offsets) > 0
	switch obstacle := obstacleToUnlisted(*c.settings, c.poll.runtime, a, c.state.GroupOrDefaults(d.Broker, d.Group), started); {
	case len(to.Queues) == 0:
		return moveTo(d, fsm.Finished, ""), nil
	case obstacle != "":
		return moveTo(d, fsm.Waiting, obstacle), nil
	case !to.Online && (a.Owner != fsm.OwnerPOP || !started): // Once it has popped, the broker has positions beside the offsets.
		next.write = c.eachQueue(to, c.store)
	case c.settings.ResetsOnServer:
		next.write = c.eachQueue(to, c.poll.client.ResetQueue)
	default:
		members, err := c.poll.client.Consumers(ctx, d.Group)
		if err != nil {
			return attempt{}, err
		}
		if obstacle := c.obstacleToPush(to, members.ConsumeMode); obstacle != "" {
			return moveTo(d, fsm.Waiting, obstacle), nil
		}
		next.write = func(ctx context.Context) error { return c.push(ctx, to) }
	}
	return next, nil
}

func (c *deliveryPlanner) askHowItResets(ctx context.Context) error {
	if c.settings != nil {
		return nil
	}
	settings, err := c.poll.client.Settings(ctx)
	if err == nil {
		c.settings = &settings
	}
	return err
}

// mayBeUntold reports whether a push may have ended between its two halves.
func (c *deliveryPlanner) mayBeUntold(d fsm.Delivery) bool {
	return d.Online && !c.settings.ResetsOnServer && slices.ContainsFunc(d.Queues, func(q fsm.DeliveredQueue) bool {
		return q.Sent != q.From && c.poll.Offsets[d.Row()].At(q.ID) == q.Sent
	})
}

// obstacleToPush says why a broker that resets in its clients cannot move them now, or is blank.
func (c *deliveryPlanner) obstacleToPush(d fsm.Delivery, mode body.ConsumeMode) string {
	if mode.ConsumeType == body.Pulling {
		return "this broker cannot move direct pull consumers; it is delivered once they have all stopped"
	}
	written := c.poll.Topics[d.Topic].WriteQueues
	if last := d.Queues[len(d.Queues)-1].ID; last >= written {
		return fmt.Sprintf("this broker cannot move direct consumers in queue %d, which is no longer written; it is delivered once they have all stopped", last)
	}
	for id := range written {
		if _, listed := d.Queue(id); !listed && c.poll.Offsets[d.Row()].At(id) == fsm.NoOffset {
			return fmt.Sprintf("this broker moves direct consumers only once they have an offset in every queue, and queue %d has none yet", id)
		}
	}
	return ""
}

// push stores the offsets, and has the broker tell the live consumers what it has stored. One of
// them may commit in between. It stops pulling once it is told, so the next attempt gets through.
func (c *deliveryPlanner) push(ctx context.Context, d fsm.Delivery) error {
	if !slices.ContainsFunc(d.Queues, moves) {
		return nil
	}
	for pushes := range maxPushes {
		if err := c.eachQueue(d, c.commit)(ctx); err != nil && pushes == 0 {
			return err
		} else if err != nil {
			return fmt.Errorf("%w: %w", errPartial, err)
		}
		told, err := c.poll.client.PushOffsets(ctx, d.Row())
		if rocketmq.Refused(err, remoting.ConsumerNotOnline) { // They have left, perhaps with a last commit.
			return c.eachQueue(d, c.commit)(ctx)
		} else if err != nil {
			return fmt.Errorf("%w: %w", errPartial, err)
		}
		if !slices.ContainsFunc(d.Queues, func(q fsm.DeliveredQueue) bool { return moves(q) && told[q.ID] != q.Sent }) {
			return nil
		}
	}
	return fmt.Errorf("%w: the consumers kept committing over it", errPartial)
}

// moves is false for a queue that is listed only so that the next master must have it too.
func moves(q fsm.DeliveredQueue) bool { return !q.RaiseOnly || q.From != q.Sent }

func (c *deliveryPlanner) eachQueue(d fsm.Delivery, write func(context.Context, fsm.QueueKey, int64) error) func(context.Context) error {
	return func(ctx context.Context) error {
		for i, q := range d.Queues {
			if !moves(q) {
				continue
			}
			if err := write(ctx, fsm.QueueKey{RowKey: d.Row(), Queue: q.ID}, q.Sent); err != nil && i > 0 {
				return fmt.Errorf("%w: %w", errPartial, err)
			} else if err != nil {
				return err
			}
		}
		return nil
	}
}

// store writes an offline group's offset. A 5.x broker drops a commit while it has an
// earlier reset for the queue that no consumer has taken; only another reset replaces that.
// A relayed member has taken any, and may have committed again by now.
func (c *deliveryPlanner) store(ctx context.Context, key fsm.QueueKey, offset int64) error {
	if err := c.commit(ctx, key, offset); err != nil || !c.settings.ResetsOnServer || len(c.poll.relayed[key.Group]) > 0 {
		return err
	}
	if stored, err := c.poll.client.Committed(ctx, key); err != nil || stored == offset {
		return err
	}
	return c.poll.client.ResetQueue(ctx, key, offset)
}

// commit sees to the group for a 5.x broker, which takes no offset without one.
func (c *deliveryPlanner) commit(ctx context.Context, key fsm.QueueKey, offset int64) error {
	client := c.poll.client
	missing := client.Commit(ctx, key, offset)
	if !rocketmq.Refused(missing, remoting.GroupNotExist) {
		return missing
	}
	group, stored := c.state.Group(key.Broker, key.Group)
	for elsewhere := range c.state.GroupsNamed(key.Group) {
		if !stored {
			group, stored = elsewhere, true
		}
	}
	if stored {
		if err := client.PutGroup(ctx, group.GroupConfig, nil); err != nil {
			return err
		}
	} else if client.OfferGroup(ctx, key.Group) != nil {
		return fmt.Errorf("the broker does not create groups by itself, so create %s first: %w", key.Group, missing)
	}
	return client.Commit(ctx, key, offset)
}

// doubtfulRow judges a write whose outcome nobody saw. A consumer that was rewound and has
// caught up looks just like one that never was, so a rewind is sent again only where no
// consumer can have used it.
func (c *deliveryPlanner) doubtfulRow(d fsm.Delivery) attempt {
	a, now := c.poll.ownership(c.state, d.Group), c.poll.Offsets[d.Row()]
	// Relayed consumers cannot come and go unnoticed, and a direct one would have moved what did arrive.
	untouched := slices.ContainsFunc(d.Queues, func(q fsm.DeliveredQueue) bool { return q.Sent < q.From && now.At(q.ID) == q.Sent })
	unused := !d.Online && !a.Bypassed() && (a.Owner == fsm.OwnerGantry || untouched)
	again := staged(d, fsm.Waiting, d.Problem)
	again.Queues = slices.Clone(d.Queues)
	b, _ := c.state.Broker(d.Broker)
	change, _ := c.state.Change(d.Change)
	arrived, replaced := 0, b.Since > change.Index // An earlier leader may have made the first poll of this master.
	for i, q := range d.Queues {
		// From is what one master had, and another may still be beyond a rewind.
		switch beyond := now.At(q.ID) > q.Sent && (c.poll.newRun || (replaced || q.Sent >= q.From) && c.rewinds(d, q)); {
		case q.Sent > q.From && !beyond:
			again.Queues[i].RaiseOnly = true
		case now.At(q.ID) == q.Sent, q.Sent == q.From && !beyond, q.Sent < now.At(q.ID) && now.At(q.ID) < q.From && !beyond:
			// It arrived, or there was nothing to move. It stays listed, since the master may yet lose it.
			again.Queues[i].RaiseOnly = true
			arrived++
		case unused:
			again.Queues[i].RaiseOnly = q.RaiseOnly && !c.rewinds(d, q)
		default:
			return moveTo(d, fsm.Unconfirmed, "the rewind may have arrived and been consumed since, so it is not repeated; check the group, and reset it again if need be")
		}
	}
	if arrived == len(d.Queues) {
		return moveTo(d, fsm.Delivered, "")
	}
	return attempt{from: d, to: again}
}

// rewinds reports whether a delivery's change lowered a queue's stored offset, or the broker's, which may have been ahead of that.
func (c *deliveryPlanner) rewinds(d fsm.Delivery, q fsm.DeliveredQueue) bool {
	if q.Sent != fsm.NoOffset && q.Sent < q.From {
		return true
	}
	change, _ := c.state.Change(d.Change)
	for m := range change.Moves() {
		if m.QueueKey == (fsm.QueueKey{RowKey: d.Row(), Queue: q.ID}) {
			return m.After < m.Before
		}
	}
	return false
}
