package doctor

import (
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

const (
	// stallAfter is well over the 30 s that a pull may wait, and over the likely
	// difference between a client's clock and this node's.
	stallAfter = 2 * time.Minute
	// suspectAfter is longer than a commit takes to be made and polled.
	suspectAfter = 10 * time.Second
)

// checkPlace looks at where an offset lies in its queue.
func (e *Examination) checkPlace(q queueFacts, topic fsm.Topic) {
	note := func(kind api.FindingKind, advice, format string, args ...any) {
		e.report(kind, advice, format, args...).queue = q.queue
	}
	if q.queue.ID >= topic.ReadQueues && (q.queue.ID < topic.WriteQueues || q.Lag() > 0) {
		note(api.FindingUnreadableQueue, "Raise readQueueNums to writeQueueNums with `gantryctl topic update --read-queues`.",
			"messages are written there, but consumers read only the first %d queues", topic.ReadQueues)
	}
	switch {
	case q.BeyondEnd():
		note(api.FindingBeyondEnd, fmt.Sprintf("Preview a move to the end with `gantryctl offset reset %s --topic %s --broker %s --queue %d --to-latest --dry-run`. "+
			"If messages have arrived since the offset went wrong, go back to that time with --to-time.", q.Group, q.Topic, q.Broker, q.queue.ID),
			"the offset is %d, but the queue ends at %d, so new messages would be skipped", q.Offset, q.End)
	case q.Expired() > 0:
		note(api.FindingExpiring, "Those are gone. Start or speed up the consumers, and raise the broker's fileReservedTime.", "messages have expired unread")
	case q.Expiring():
		note(api.FindingExpiring, "Start or speed up the consumers, or raise the broker's fileReservedTime. `gantryctl group describe` says how long is left.",
			"unread messages have used up three quarters of the %s for which the broker keeps them", q.Retention.Round(time.Minute))
	}
}

// standing returns how long a queue is known to have had a consumer, a message waiting and no progress.
func (q queueFacts) standing(facts Facts, owner Claim) time.Duration {
	standing := min(facts.Past.Standing(q.Queue, facts.Now), max(facts.Past.Online(facts.Group, facts.Now), owner.Uptime))
	// The client's own clock reaches back further than a node that has just started.
	if _, holds := owner.Held(); holds && q.Age != nil && owner.LastConsumeMillis > 0 {
		standing = max(standing, min(*q.Age, owner.idle()))
	}
	return standing
}

// idle is how long ago a client last finished a message, or if it is orderly Java last began one.
func (c Claim) idle() time.Duration {
	return time.Duration(c.LastPullMillis-c.LastConsumeMillis) * time.Millisecond
}

// checkProgress is given a blank owner if the members do not say who it is.
func (e *Examination) checkProgress(q queueFacts, owner Claim, facts Facts) {
	var s *symptom
	switch _, holds := owner.Held(); {
	case owner.ClientID != "" && owner.Offset >= 0 && owner.Offset != q.Offset:
		s = e.suspect(q, api.FindingNotStored, "If the group was just reset or skipped, the client has yet to move: one whose buffer is full may need a restart. Otherwise its commits are not arriving: check its log.",
			"the offset of client %s differs from the stored one, and neither is moving", owner.ClientID)
		s.looks = q.rebalanceLooks(facts)
	case q.Known() && q.Lag() > 0 && (holds || !owner.Detailed):
		s = e.checkBlocked(q, owner, facts)
	case owner.LastPullMillis > 0 && facts.Now.Sub(time.UnixMilli(owner.LastPullMillis)) > stallAfter:
		s = e.suspect(q, api.FindingStalled, "The client is paused or its buffer is full: resume it, or restart it.",
			"client %s has not pulled for over %s", owner.ClientID, stallAfter)
	case q.standing(facts, owner) >= max(facts.BlockedAfter, time.Minute): // A filter leaves the offset behind for as long as a pull waits.
		s = e.suspect(q, api.FindingStalled, "Look in its log for failed pulls. An orderly consumer needs the queue's lock, which another process may hold.",
			"messages have waited for over a minute, and client %s has fetched none of them", owner.ClientID)
	// Without messages, a client that is pulling is only waiting, wherever the end may be.
	case !e.attached && owner.ClientID != "" && owner.LastPullMillis == 0 && q.Offset != fsm.NoOffset && q.Offset < q.End:
		s = e.suspect(q, api.FindingStalled, "Check that the application is polling and committing.",
			"client %s is behind the end and is not moving", owner.ClientID)
	}
	if owner.ClientID == "" || owner.Offset < 0 { // To miss one answer must not pass for progress.
		owner.Offset = q.Offset
	}
	if s != nil {
		s.evidence = [2]int64{owner.Offset, q.Offset}
	}
}

// checkBlocked returns nil for a queue that has moved lately.
func (e *Examination) checkBlocked(q queueFacts, owner Claim, facts Facts) (s *symptom) {
	offset, holds := owner.Held()
	if !holds {
		offset = q.Next()
	}
	standing := q.standing(facts, owner)
	unwatched := facts.Past.Watched(facts.Now) < suspectAfter && (q.Age == nil || *q.Age >= suspectAfter)
	who := "client " + owner.ClientID
	if owner.ClientID == "" {
		who = "its consumer"
	}
	switch {
	case standing < min(suspectAfter, facts.BlockedAfter) && !unwatched:
		return nil
	case standing < facts.BlockedAfter:
		s = e.suspect(q, api.FindingCannotTell, fmt.Sprintf("Run the doctor again: a queue counts as blocked after %s.", facts.BlockedAfter),
			"cannot tell yet whether %s is blocked or only slow: it made no progress there while it was examined", who)
	case owner.Orderly && owner.Working == 0 && owner.idle() >= facts.BlockedAfter && owner.Language != "GO": // Go looks so between two attempts.
		s = e.suspect(q, api.FindingStalled, "Its threads are all busy, or one is still inside an earlier message of that queue. A skip would not help: take a stack dump with `mqadmin consumerStatus -s`, and restart it.",
			"%s has fetched messages, and has not started on them", who)
	default:
		where := fmt.Sprintf("--broker %s --queue %d", q.Broker, q.queue.ID)
		s = e.suspect(q, api.FindingBlocked,
			fmt.Sprintf("See it with `gantryctl message show %s %s --offset %d`. Park it with `gantryctl group skip %s --topic %s %s --offset %d`.", q.Topic, where, offset, q.Group, q.Topic, where, offset),
			"%s has been stuck on message %d for at least %s, and the lag is %d", who, offset, standing.Truncate(time.Second), q.Lag())
		s.finding.Blocked = &api.Blockage{QueueOffset: api.QueueOffset{Queue: q.queue, Offset: offset}, ClientID: owner.ClientID, Seconds: int64(standing.Seconds())}
	}
	s.what = "standing" // Which of these it is may change from one look to the next.
	return s
}

// checkPOP has only the offset to go by. That of a FIFO group waits for an acknowledgement, and any other moves with each delivery.
func (e *Examination) checkPOP(q queueFacts, facts Facts) {
	var s *symptom
	switch standing := q.standing(facts, Claim{}); {
	case !q.Known() || q.Lag() == 0:
	case facts.State.PopsInOrder(q.Broker, q.Group):
		s = e.checkBlocked(q, Claim{}, facts)
	case standing >= facts.BlockedAfter:
		s = e.suspect(q, api.FindingStalled, "Check that its consumers are receiving, and look in their logs and the proxy's. A push consumer stops while its cache is full.",
			"messages have waited for over %s, and no client has fetched them", facts.BlockedAfter)
	case standing >= suspectAfter:
		s = e.suspect(q, api.FindingCannotTell, fmt.Sprintf("Run the doctor again: a queue counts as stalled after %s.", facts.BlockedAfter),
			"cannot tell yet whether its clients have stopped receiving: none fetched a message there while it was examined")
	}
	if s != nil {
		s.evidence = [2]int64{q.Offset}
	}
}

// checkBroadcast has no stored offset to go by, and so no record of how long a client has stood.
func (e *Examination) checkBroadcast(q queueFacts) {
	for _, owner := range q.owners {
		if offset, holds := owner.Held(); holds {
			e.suspect(q, api.FindingCannotTell, "Run the doctor again in a minute. If the offset is the same, take a stack dump with `mqadmin consumerStatus -s`.",
				"cannot tell whether broadcasting client %s is blocked or only slow: it stayed on message %d", owner.ClientID, offset)
		}
	}
}

// rebalanceLooks is for what a rebalance can cause, unless the queue has stood for longer than one takes.
func (q queueFacts) rebalanceLooks(facts Facts) int {
	if facts.Past.Stalled(q.Queue, facts.Now) >= time.Minute {
		return 2
	}
	return looksPastRebalance
}
