package fsm

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strings"
)

// LineageLevel is the first Level that keeps lineages, table versions and the Basis of commits.
const LineageLevel = 3

const (
	maxAnchors     = 8
	maxTruncations = 4
	// orphanMillis is how long a lineage outlives its topic, for consumers that outlive it too: a week.
	orphanMillis = 7 * 24 * 3600 * 1000
)

// Unbounded is the truncation point of a queue about which nothing is said.
const Unbounded int64 = math.MaxInt64

// UnseenReach is how many messages a consumer is presumed to have got since a queue's last poll,
// where no node can tell. It bounds what that consumer may repeat.
const UnseenReach = 10000

// Intact is that of a queue which was checked, and has lost nothing however long it gets.
const Intact = Unbounded - 1

// Queue is one queue of an attached broker, for all groups.
type Queue struct {
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
	ID     int32  `json:"id"`
}

// OnBroker returns the queue without the group.
func (k QueueKey) OnBroker() Queue { return Queue{Broker: k.Broker, Topic: k.Topic, ID: k.Queue} }

// Anchor is an offset with the identity of the message before it. A broker that has that
// message there has the same ones below it.
type Anchor struct {
	Offset int64 `json:"offset"`
	// StoreMillis is 0 if it could not be had. The anchor then shows only the queue's length.
	StoreMillis int64 `json:"storeMillis,omitempty"`
}

// Truncation records that a queue's offsets above Point went to other messages.
type Truncation struct {
	Point int64 `json:"point"`
	// Reach is the highest offset that a consumer is known to have had before.
	Reach int64 `json:"reach"`
	Moment
	// InPlace means that the master kept running, and so kept its connections.
	InPlace bool `json:"inPlace,omitempty"`
	// Doubted means that no loss is known, but a node that could have told of one did not.
	Doubted bool `json:"doubted,omitempty"`
	// Unproved is how far below Point the last anchor lay, if a node could not be asked. Start
	// times do not show a run between two polls, and only that node would have known of one.
	Unproved int64 `json:"unproved,omitempty"`
	// Passed lists the latest consumers that keep their own offsets, and have shown new ones.
	Passed []string `json:"passed,omitempty"`
}

func (t Truncation) proved() int64 { return t.Point - t.Unproved }

// Moment is when an entry was applied.
type Moment struct {
	Index      uint64 `json:"index"`
	UnixMillis int64  `json:"unixMillis"`
}

// notAfter goes by time only if m has no index.
func (m Moment) notAfter(other Moment) bool {
	if m.Index == 0 {
		return m.UnixMillis <= other.UnixMillis
	}
	return m.Index <= other.Index
}

// Lineage tells the messages that a queue's stored offsets count from any others.
type Lineage struct {
	Queue
	// Anchors rise, and are ever closer together.
	Anchors []Anchor `json:"anchors,omitempty"`
	// Got is the highest that came with a commit, while it is above the polled ones. It may be from
	// a history that no poll has seen, so it can show a loss but cannot rule one out.
	Got Anchor `json:"got,omitzero"`
	// Truncations are oldest first. None has a higher Point than a later one.
	Truncations []Truncation `json:"truncations,omitempty"`
	// Deleted has the first and the last anchor of each of the latest topics that had this name before.
	Deleted []Anchor `json:"deleted,omitempty"`
	// Stale lists the latest consumers that keep their own offsets, and still have one from before a truncation.
	Stale []StaleOffset `json:"stale,omitempty"`
	// Unverified is the master that the offsets still refer to, if the queue has yet to be
	// checked against the present one.
	Unverified Master `json:"unverified,omitzero"`
}

func compareLineages(a, b Lineage) int {
	return cmp.Or(strings.Compare(a.Broker, b.Broker), strings.Compare(a.Topic, b.Topic), cmp.Compare(a.ID, b.ID))
}

// Lineage returns a queue's, which may be blank.
func (s *State) Lineage(queue Queue) Lineage {
	if l, found := s.lineages.Get(Lineage{Queue: queue}); found {
		return l
	}
	return Lineage{Queue: queue}
}

// Lineages yields those of one broker name.
func (s *State) Lineages(broker string) iter.Seq[Lineage] {
	return s.lineages.span(Lineage{Queue: Queue{Broker: broker}}, func(l Lineage) bool { return l.Broker == broker })
}

func (s *State) topicLineages(broker, topic string) iter.Seq[Lineage] {
	return s.lineages.span(Lineage{Queue: Queue{Broker: broker, Topic: topic}}, func(l Lineage) bool { return l.Broker == broker && l.Topic == topic })
}

func (s *State) putLineage(l Lineage) {
	if len(l.Anchors)+len(l.Truncations)+len(l.Deleted)+len(l.Stale) == 0 && l.Unverified == (Master{}) && l.Got == (Anchor{}) {
		s.lineages.Delete(l)
	} else {
		s.lineages.Set(l)
	}
}

// Newest returns the highest anchor, or a zero one.
func (l Lineage) Newest() Anchor {
	if len(l.Anchors) == 0 {
		return Anchor{}
	}
	return l.Anchors[len(l.Anchors)-1]
}

// Unanchored reports whether a queue was last seen with messages beyond those that its anchors identify.
func (s *State) Unanchored(queue Queue) bool {
	return s.Lineage(queue).UnanchoredAt(s.KnownEnd(queue.Broker, queue.Topic, queue.ID))
}

// UnanchoredAt is that for a queue of a given end.
func (l Lineage) UnanchoredAt(end int64) bool {
	return end > 0 && !slices.ContainsFunc(l.Anchors, func(a Anchor) bool { return a.Offset >= end && a.StoreMillis != 0 })
}

// Orphaned reports whether a queue had messages in a topic that the state no longer has. What a
// master has under that name is then another topic's.
func (s *State) Orphaned(queue Queue) bool {
	if l := s.Lineage(queue); len(l.Anchors) == 0 && l.Got == (Anchor{}) {
		return false
	}
	_, stored := s.Topic(queue.Broker, queue.Topic)
	return !stored
}

// Trusted returns the highest offset, up to one of unknown age, that cannot count lost
// messages. consumer is blank unless the offset is that one's own.
func (l Lineage) Trusted(offset int64, consumer string) int64 {
	trusted := offset
	for _, t := range l.Truncations {
		if offset <= t.Reach && !slices.Contains(t.Passed, consumer) {
			trusted = min(trusted, t.proved())
		}
	}
	return trusted
}

// Kept returns what is left of an offset after the truncations in place that followed a log index.
func (l Lineage) Kept(offset int64, after uint64) int64 {
	for _, t := range l.Truncations {
		if t.InPlace && t.Index > after {
			offset = min(offset, t.Point)
		}
	}
	return offset
}

// anchorAt makes room by dropping the anchor that tells least, for how far back it is.
func (s *State) anchorAt(queue Queue, newest Anchor) {
	l := s.Lineage(queue)
	if newest.Offset <= l.Newest().Offset || l.Unverified != (Master{}) {
		return
	}
	if newest.Offset >= l.Got.Offset || newest.StoreMillis > l.Got.StoreMillis {
		l.Got = Anchor{}
	}
	l.Anchors = append(slices.Clip(l.Anchors), newest)
	if len(l.Anchors) > maxAnchors {
		gap := func(i int) float64 {
			return float64(l.Anchors[i+1].Offset-l.Anchors[i-1].Offset) / float64(newest.Offset-l.Anchors[i].Offset)
		}
		least := 1
		for i := 2; i < maxAnchors; i++ {
			if gap(i) < gap(least) {
				least = i
			}
		}
		l.Anchors = slices.Delete(l.Anchors, least, least+1)
	}
	s.lineages.Set(l)
}

// noteGot keeps a commit's evidence, which outlives the node that relayed it.
func (s *State) noteGot(c Commit) {
	if c.Got == (Anchor{}) || s.outdated(c) {
		return
	}
	l := s.Lineage(c.OnBroker())
	overtaken := slices.ContainsFunc(l.Truncations, func(t Truncation) bool { return t.Index > c.Basis })
	if !overtaken && c.Got.Offset > max(l.Got.Offset, l.Newest().Offset) && l.Unverified == (Master{}) {
		l.Got = c.Got
		s.lineages.Set(l)
	}
}

// truncate forgets what lay above a point, and records it if that was anything.
func (s *State) truncate(l Lineage, t Truncation, doubt int64) {
	t.Reach, t.Moment, l.Unverified = max(t.Reach, l.Newest().Offset), Moment{Index: s.meta.Index, UnixMillis: s.now}, Master{}
	if t.Doubted = doubt > 0 && t.Reach <= t.Point; doubt > 0 {
		t.Reach = max(t.Reach, t.Point)
		t.Reach += min(doubt, Unbounded-t.Reach)
	}
	// A master that kept a deleted topic's queue hides the next one's messages, which can come back in turn.
	if (t.InPlace || len(l.Deleted) > 0 && !l.Spliced()) && t.Point == 0 && len(l.Anchors) > 0 {
		// Such a master has the first message of one topic and the last of the next.
		l.Deleted = last(with(with(l.Deleted, l.Anchors[0]), l.Newest()), maxAnchors)
	}
	s.truncateRedrives(l.Queue, t.Point)
	s.truncateParts(l.Queue, t.Point)
	if l.Got.Offset > t.Point {
		l.Got = Anchor{}
	}
	if t.Reach > t.Point {
		l.Anchors = slices.Collect(filter(slices.Values(l.Anchors), func(a Anchor) bool { return a.Offset <= t.Point }))
		if doubt > 0 {
			t.Unproved = t.Point - l.Newest().Offset
		}
		l.Truncations = append(slices.Clone(l.Truncations), t)
		for i, earlier := range l.Truncations {
			point := min(earlier.Point, t.Point)
			l.Truncations[i].Point, l.Truncations[i].Unproved = point, max(0, point-earlier.proved())
		}
		l.Truncations = fewer(l.Truncations)
	}
	s.putLineage(l)
}

// fewer keeps to maxTruncations. It forgets only a doubt, and otherwise joins the oldest two.
func fewer(all []Truncation) []Truncation {
	if len(all) <= maxTruncations {
		return all
	}
	if i := slices.IndexFunc(all[:maxTruncations], func(t Truncation) bool { return t.Doubted }); i >= 0 {
		return slices.Delete(all, i, i+1)
	}
	all[1].Unproved = all[0].Point - min(all[0].proved(), all[1].proved())
	all[1].Point, all[1].Reach = all[0].Point, max(all[0].Reach, all[1].Reach)
	return all[1:]
}

// dropOrphans removes the lineages of topics that are long gone.
func (s *State) dropOrphans(broker string, nowMillis int64) {
	s.lineages.deleteAll(filter(s.Lineages(broker), func(l Lineage) bool {
		_, exists := s.Topic(broker, l.Topic)
		lastUsed := max(l.Newest().StoreMillis, l.Got.StoreMillis)
		for _, a := range l.Deleted {
			lastUsed = max(lastUsed, a.StoreMillis)
		}
		for _, t := range l.Truncations {
			lastUsed = max(lastUsed, t.UnixMillis)
		}
		return !exists && nowMillis-lastUsed > orphanMillis
	}))
}

// adoptLineages has the offsets of a backup checked against the masters of today.
func (s *State) adoptLineages(backup *State) {
	for theirs := range backup.lineages.all() {
		b, _ := backup.Broker(theirs.Broker)
		l := s.Lineage(theirs.Queue)
		l.Anchors, l.Got, l.Unverified = theirs.Anchors, theirs.Got, cmp.Or(theirs.Unverified, b.Master)
		s.putLineage(l)
	}
}

// Surviving returns what offsets that were valid at a moment are worth now: none counts
// messages that have been lost since.
func (s *State) Surviving(then Moment) func(QueueKey, int64) int64 {
	// The history has the truncations from before LineageLevel, and may have another cluster's.
	points := map[Queue]int64{}
	for change := range s.History() {
		if change.Kind != ChangeClamp || !then.notAfter(Moment{Index: change.Index, UnixMillis: change.Audit.UnixMillis}) || change.Index > s.meta.Index {
			continue
		}
		for m := range change.Moves() {
			if point, listed := points[m.OnBroker()]; !listed || m.After < point {
				points[m.OnBroker()] = m.After
			}
		}
	}
	return func(key QueueKey, offset int64) int64 {
		if point, listed := points[key.OnBroker()]; listed {
			offset = min(offset, point)
		}
		for _, t := range s.Lineage(key.OnBroker()).Truncations {
			if then.notAfter(t.Moment) {
				offset = min(offset, t.Point)
			}
		}
		return offset
	}
}
