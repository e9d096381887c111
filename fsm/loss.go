package fsm

import (
	"cmp"
	"iter"
	"math"
)

// TopicSubject names a topic where a RowKey may stand for a topic, a group or a row.
func TopicSubject(broker, topic string) RowKey { return RowKey{Broker: broker, Topic: topic} }

// GroupSubject names a group in the same way.
func GroupSubject(broker, group string) RowKey { return RowKey{Broker: broker, Group: group} }

// Loss marks an offset, or with queue 0 a topic or a group, for which the state holds
// the good value and the master does not.
type Loss struct {
	QueueKey
	// Seen is the master's bad offset.
	Seen int64 `json:"seen"`
}

func compareLosses(a, b Loss) int { return a.compare(b.QueueKey) }

// Loss returns the mark on a queue, a topic or a group.
func (s *State) Loss(key QueueKey) (Loss, bool) { return s.losses.Get(Loss{QueueKey: key}) }

// Losses yields what a broker has lost.
func (s *State) Losses(broker string) iter.Seq[Loss] {
	return filter(s.losses.all(), func(l Loss) bool { return l.Broker == broker })
}

// Cuts say where queues stop being the ones that the stored offsets refer to. Later
// offsets may since have gone to new messages.
type Cuts struct {
	Topics []Cut `json:"topics,omitempty"`
	// Members are each group's relayed clients.
	Members map[string][]string `json:"members,omitempty"`
	// Doubt is how far beyond each cut consumers are presumed to have got unseen.
	Doubt int64 `json:"doubt,omitempty"`
	// Cause is for the history.
	Cause string `json:"cause,omitempty"`
}

// Cut is one topic of Cuts.
type Cut struct {
	Topic string `json:"topic"`
	// Ends go by queue id. A queue beyond them is cut at 0, and one at Unbounded was not checked.
	Ends []int64 `json:"ends,omitempty"`
	// Shorter means that messages may have been lost. A consumer may then have fetched
	// beyond the cut even though its stored offset is not.
	Shorter bool `json:"shorter,omitempty"`
	// Reach goes by queue id, and is for each Truncation.
	Reach []int64 `json:"reach,omitempty"`
	// StoreMillis goes by queue id, and unless 0 makes an end an Anchor. The next master may come before the next poll.
	StoreMillis []int64 `json:"storeMillis,omitempty"`
}

func (c Cut) point(queue int32) int64 { return max(0, row{offsets: c.Ends}.at(queue)) }

func (c Cuts) validate() error {
	return checkEach(c.Topics, func(cut Cut) error { return cmp.Or(checkOffsets(cut.Ends), checkOffsets(cut.Reach)) })
}

func checkOffsets(offsets []int64) error {
	return cmp.Or(
		checkRange("queues", int64(len(offsets)), 0, MaxQueues),
		checkEach(offsets, func(offset int64) error { return checkRange("offset", offset, NoOffset, math.MaxInt64) }),
	)
}

// postpone marks the queues that could not be checked against a new master.
func (s *State) postpone(broker string, cuts Cuts, before Master) {
	for _, cut := range cuts.Topics {
		for id, end := range cut.Ends {
			if end == Unbounded {
				l := s.Lineage(Queue{Broker: broker, Topic: cut.Topic, ID: int32(id)})
				l.Unverified = cmp.Or(l.Unverified, before)
				s.putLineage(l)
			}
		}
	}
}

// clamp moves every offset beyond a cut back to it, and records that.
func (s *State) clamp(broker string, cuts Cuts, by Audit, inPlace bool) {
	if len(cuts.Topics) == 0 {
		return
	}
	byTopic := map[string]Cut{}
	for _, cut := range cuts.Topics {
		byTopic[cut.Topic] = cut
	}
	var fenced Change
	reach := map[Queue]int64{}
	lowered := Change{Kind: ChangeClamp, Audit: by, Note: cuts.Cause}
	for r := range s.offsets.all() {
		cut, isCut := byTopic[r.Topic]
		if !isCut || r.Broker != broker {
			continue
		}
		for o := range r.stored {
			end := cut.point(o.Queue)
			if o.Offset > end {
				reach[o.OnBroker()] = max(reach[o.OnBroker()], o.Offset)
				lowered.move(o.QueueKey, o.Offset, end)
				s.losses.Set(Loss{QueueKey: o.QueueKey, Seen: o.Offset})
			}
			if o.Offset > end || cut.Shorter && end != Unbounded && len(cuts.Members[r.Group]) > 0 {
				fenced.move(o.QueueKey, o.Offset, min(o.Offset, end))
			}
		}
	}
	if b, _ := s.Broker(broker); b.Held != "" && s.Level() >= LineageLevel { // Its consumers are not where the state is.
		for _, r := range fenced.Rows {
			s.enactRow(r, nil, false)
		}
	} else {
		s.enactRows(fenced.Rows, cuts.Members)
	}
	if !lowered.Empty() {
		s.record(lowered)
	}
	if s.Level() >= LineageLevel {
		s.truncateAll(broker, cuts, reach, inPlace)
	}
}

// truncateAll is given the highest offset that each queue's groups had above its cut.
func (s *State) truncateAll(broker string, cuts Cuts, reach map[Queue]int64, inPlace bool) {
	queues := map[string]int32{}
	for queue := range reach {
		queues[queue.Topic] = max(queues[queue.Topic], queue.ID+1)
	}
	for _, cut := range cuts.Topics {
		count := max(queues[cut.Topic], int32(len(cut.Ends)))
		for l := range s.topicLineages(broker, cut.Topic) {
			count = max(count, l.ID+1)
		}
		for id := range count {
			queue, point := Queue{Broker: broker, Topic: cut.Topic, ID: id}, cut.point(id)
			if point != Unbounded {
				s.truncate(s.Lineage(queue), Truncation{Point: point, Reach: max(reach[queue], row{offsets: cut.Reach}.at(id)), InPlace: inPlace}, cuts.Doubt)
			}
			if millis := (row{offsets: cut.StoreMillis}).at(id); millis > 0 {
				s.anchorAt(queue, Anchor{Offset: point, StoreMillis: millis})
			}
		}
	}
}

// clampReborn is for topics that are about to appear on an attached broker. Offsets
// that outlived a topic belong to queues that are gone.
func (s *State) clampReborn(topics []ConfigChange[TopicConfig], members map[string][]string, by Audit) {
	cuts := map[string][]Cut{}
	for _, t := range topics {
		if t.Before == nil && s.startsAfresh(t.Scope, t.Name) {
			cuts[t.Scope] = append(cuts[t.Scope], Cut{Topic: t.Name})
		}
	}
	for b := range s.Brokers() {
		s.clamp(b.Name, Cuts{Topics: cuts[b.Name], Members: members, Doubt: UnseenReach, Cause: "a topic was recreated on " + b.Name}, by, true)
	}
}

// startsAfresh reports whether creating a topic on an attached broker gives empty queues.
func (s *State) startsAfresh(broker, topic string) bool {
	_, exists := s.Topic(broker, topic)
	d, _ := s.Delivery(TopicSubject(broker, topic))
	return !exists && s.attached(broker) && (!d.Delete || d.Stage != Waiting)
}
