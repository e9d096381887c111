package attach

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

// verifier checks the stored offsets of one broker name against the messages of its master.
type verifier struct {
	state *fsm.State
	poll  *poll
	known fsm.Broker
	// before are the master's ranges at the last poll, if that succeeded.
	before map[string][]body.QueueRange
	// doubted means that a node cannot tell what it relayed from the last master.
	doubted bool
	// widths is countQueues, which most rounds do without.
	widths func() map[string]int32
}

// suspect is a queue to check.
type suspect struct {
	lineage.Evidence
	// onlyAnchors means that the master has kept running, so only a message that it lacks shows a truncation.
	onlyAnchors bool
}

// verify returns the truncations of a master's queues. It reads messages only where the master
// has changed, or its table of topics has, or a queue contradicts what is known of it.
func (w *watcher) verify(ctx context.Context, state *fsm.State, p *poll) (fsm.TruncationPoints, error) {
	v := verifier{state: state, poll: p, before: w.verified}
	v.known, _ = state.Broker(w.name)
	v.widths = sync.OnceValue(v.countQueues)
	suspects := v.suspects()
	if p.newRun || v.known.Unchecked || w.verified == nil || slices.ContainsFunc(suspects, func(s suspect) bool { return !s.onlyAnchors }) {
		p.relayedReport = w.reconciler.collectRelayed(ctx, w.name)
		lastPoll := max(v.known.SeenMillis, w.status().LastPoll.UnixMilli())
		v.doubted = p.newRun && w.reconciler.cfg.Manage && state.Level() >= fsm.LineageLevel && p.relayedReport.span < time.Since(time.UnixMilli(lastPoll))
		v.addUse(suspects)
	}
	findings, err := forEach(ctx, suspects, v.check)
	if err != nil {
		return fsm.TruncationPoints{}, err
	}
	return v.points(suspects, findings), nil
}

func (v *verifier) rangeOf(queue fsm.Queue) body.QueueRange {
	if ranges := v.poll.ranges[queue.Topic]; int(queue.ID) < len(ranges) {
		return ranges[queue.ID]
	}
	return body.QueueRange{Max: -1}
}

func (v *verifier) suspects() (suspects []suspect) {
	queues := map[string]int32{}
	for topic, ranges := range v.poll.ranges {
		if _, stored := v.state.Topic(v.known.Name, topic); stored {
			queues[topic] = int32(len(ranges))
		}
	}
	if v.poll.newRun { // A promoted slave may have a topic's messages without its config.
		maps.Copy(queues, v.widths())
	}
	for l := range v.state.Lineages(v.known.Name) {
		if _, stored := v.state.Topic(l.Broker, l.Topic); l.Unverified != (fsm.Master{}) && stored {
			queues[l.Topic] = max(queues[l.Topic], l.ID+1)
		}
	}
	for _, topic := range slices.Sorted(maps.Keys(queues)) {
		for id := range queues[topic] {
			if s, suspected := v.suspect(fsm.Queue{Broker: v.known.Name, Topic: topic, ID: id}); suspected {
				suspects = append(suspects, s)
			}
		}
	}
	return suspects
}

func (v *verifier) suspect(queue fsm.Queue) (_ suspect, suspected bool) {
	l := v.state.Lineage(queue)
	s := suspect{Evidence: lineage.Evidence{
		Queue: queue, Anchors: l.Anchors, Got: l.Got, Deleted: l.Deleted, Unanchored: v.state.Unanchored(queue), Before: v.known.Master, Now: v.poll.master,
	}}
	if len(s.Anchors) == 0 && v.state.Level() < fsm.LineageLevel {
		s.Anchors = v.anchorInMemory(queue)
	}
	switch {
	case l.Unverified != fsm.Master{}:
		s.Before = l.Unverified
		return s, true
	case v.poll.newRun:
		s.Reelected = v.poll.reelected
		return s, true
	}
	// While it went unwatched, it may have been a slave for a time.
	if s.onlyAnchors = true; v.before == nil || len(s.Anchors) == 0 {
		return s, v.before == nil || s.Got.Offset > 0
	}
	r, newest := v.rangeOf(queue), s.Anchors[len(s.Anchors)-1]
	if r.Max <= newest.Offset {
		return s, r.Max < newest.Offset || min(r.UpdatedMillis, newest.StoreMillis) > 0 && r.UpdatedMillis != newest.StoreMillis
	}
	// A queue that had expired can be destroyed and filled again with no change to the table.
	before := v.before[queue.Topic]
	steady := int(queue.ID) < len(before) && before[queue.ID].UpdatedMillis >= 0 && before[queue.ID].Min <= r.Min
	return s, !steady || v.poll.Version != v.known.Version
}

// anchorInMemory stands in for the state's while nodes of the last release are members.
func (v *verifier) anchorInMemory(queue fsm.Queue) []fsm.Anchor {
	end := v.state.KnownEnd(queue.Broker, queue.Topic, queue.ID)
	if before := v.before[queue.Topic]; int(queue.ID) < len(before) && before[queue.ID].Max == end {
		return []fsm.Anchor{{Offset: end, StoreMillis: max(0, before[queue.ID].UpdatedMillis)}}
	}
	return []fsm.Anchor{{Offset: max(0, end)}}
}

// addUse tells each suspect how far it has been read.
func (v *verifier) addUse(suspects []suspect) {
	byQueue := map[fsm.Queue]*suspect{}
	for i := range suspects {
		byQueue[suspects[i].Queue] = &suspects[i]
	}
	for _, d := range v.poll.relayedReport.deliveries {
		switch s := byQueue[d.Queue]; {
		case s == nil || !d.Stands(v.known, v.state.Lineage(d.Queue)):
		case d.Run == s.Before && s.Reelected && v.doubted: // It may be from after the election, above a loss that no node can tell of.
			s.UpTo = max(s.UpTo, d.Offset)
		case d.Run == s.Before:
			s.Delivered, s.UpTo = append(s.Delivered, d.Last), max(s.UpTo, d.Offset)
		case d.Early && d.Since == v.known.Since && d.Run != s.Now:
			s.Interim = append(s.Interim, d.Last)
		}
	}
	maps.DeleteFunc(byQueue, func(_ fsm.Queue, s *suspect) bool { return s.onlyAnchors })
	each := func(row fsm.Row, use func(*suspect, fsm.QueueKey, int64)) {
		for id, offset := range row.Offsets {
			key := fsm.QueueKey{RowKey: row.RowKey, Queue: int32(id)}
			if s := byQueue[key.OnBroker()]; s != nil {
				use(s, key, offset)
			}
		}
	}
	for row := range v.state.RowsOn(v.known.Name) {
		each(row, func(s *suspect, _ fsm.QueueKey, offset int64) { s.UpTo = max(s.UpTo, offset) })
	}
	for _, row := range v.poll.Offsets {
		each(row, func(s *suspect, key fsm.QueueKey, offset int64) {
			if f := v.poll.facts(v.state, key, offset); f.Ours && offset > f.Vouched {
				s.UpTo = max(s.UpTo, offset)
			}
		})
	}
}

func (v *verifier) check(ctx context.Context, s suspect) (found lineage.Finding, err error) {
	r := v.rangeOf(s.Queue)
	if r.Max < 0 || s.Reelected || s.onlyAnchors && max(s.UpTo, s.Got.Offset) > r.Max { // Its consumers have gone on since the ranges were read.
		if r, err = v.poll.client.Range(ctx, s.Queue.Topic, s.Queue.ID); err != nil {
			return found, err
		}
	}
	s.Exact = v.doubted
	found, err = lineage.Check(ctx, v.poll.client, r, s.Evidence)
	switch {
	case rocketmq.Refused(err) && v.state.Level() >= fsm.LineageLevel: // It is checked once it can be read.
		return lineage.Finding{Point: fsm.Unbounded}, nil
	case rocketmq.Refused(err):
		return lineage.Finding{Point: min(found.Reach, r.Max), Reach: found.Reach}, nil
	case errors.Is(err, rocketmq.ErrBeyondEnd):
		return found, fmt.Errorf("queue %d of topic %s got shorter while it was checked", s.Queue.ID, s.Queue.Topic)
	case err == nil && s.onlyAnchors && !found.Truncated():
		return lineage.Finding{Point: fsm.Unbounded}, nil
	case err == nil && s.Reelected && !v.doubted && !found.Truncated(): // Commits do not wait for this check.
		return lineage.Finding{Point: fsm.Intact}, nil
	default:
		return found, err
	}
}

func (v *verifier) points(suspects []suspect, findings []lineage.Finding) fsm.TruncationPoints {
	points := fsm.TruncationPoints{Cause: v.cause()}
	if v.doubted {
		points.Doubt = fsm.UnseenReach
	}
	keepsLineages := v.state.Level() >= fsm.LineageLevel
	for i, s := range suspects {
		found := findings[i]
		if found.Point == fsm.Unbounded && !v.poll.newRun {
			continue
		}
		if len(points.Topics) == 0 || points.Topics[len(points.Topics)-1].Topic != s.Queue.Topic {
			// It covers all of the topic's queues, since one that it left out would be truncated at 0.
			points.Topics = append(points.Topics, fsm.TopicPoints{Topic: s.Queue.Topic, Ends: slices.Repeat([]int64{fsm.Unbounded}, int(v.widths()[s.Queue.Topic]))})
		}
		topic := &points.Topics[len(points.Topics)-1]
		topic.Ends[s.Queue.ID] = found.Point
		if keepsLineages && found.StoreMillis != 0 && !slices.Contains(s.Anchors, fsm.Anchor{Offset: found.Point, StoreMillis: found.StoreMillis}) {
			topic.StoreMillis = setAt(topic.StoreMillis, s.Queue.ID, found.StoreMillis)
		}
		if !found.Truncated() {
			continue
		}
		v.poll.truncated[s.Queue] = found
		// A node of the last release checks no consumer itself. Nor does any for a running master.
		if topic.Shorter = !keepsLineages || s.onlyAnchors; keepsLineages {
			topic.Reach = setAt(topic.Reach, s.Queue.ID, found.Reach)
		}
	}
	return points
}

// setAt is given rising ids, and leaves 0 for those that it is not given.
func setAt(byQueue []int64, id int32, value int64) []int64 {
	return append(append(byQueue, make([]int64, int(id)-len(byQueue))...), value)
}

// countQueues returns how many queues of each stored topic anything is known of.
func (v *verifier) countQueues() map[string]int32 {
	counts := map[string]int32{}
	count := func(name string, queues int32) {
		if topic, stored := v.state.Topic(v.known.Name, name); stored {
			counts[name] = max(counts[name], topic.Queues(), queues)
		}
	}
	for topic, ranges := range v.poll.ranges {
		count(topic, int32(len(ranges)))
	}
	for row := range v.state.RowsOn(v.known.Name) {
		count(row.Topic, int32(len(row.Offsets)))
	}
	for l := range v.state.Lineages(v.known.Name) {
		count(l.Topic, l.ID+1)
	}
	return counts
}

func (v *verifier) cause() string {
	switch before, now := v.known.Master, v.poll.master; {
	case before.Address != now.Address:
		return fmt.Sprintf("%s failed over from %s to %s", v.known.Name, before.Address, now.Address)
	case before != now:
		return v.known.Name + " restarted"
	case v.poll.reelected:
		return v.known.Name + " was elected again, or went back to older tables"
	default:
		return "a topic was recreated on " + v.known.Name
	}
}
