package fsm

import (
	"cmp"
	"math"
)

// TruncationPoints say where queues stop being the ones that the stored offsets refer to. Later
// offsets may since have gone to new messages.
type TruncationPoints struct {
	Topics []TopicPoints `json:"topics,omitempty"`
	// Members are each group's relayed clients.
	Members map[string][]string `json:"members,omitempty"`
	// Doubt is how far beyond each point consumers are presumed to have got unseen.
	Doubt int64 `json:"doubt,omitempty"`
	// Cause is for the history.
	Cause string `json:"cause,omitempty"`
}

// TopicPoints is one topic of TruncationPoints.
type TopicPoints struct {
	Topic string `json:"topic"`
	// Ends go by queue id. A queue beyond them is truncated at 0, and one at Unbounded was not checked.
	Ends []int64 `json:"ends,omitempty"`
	// Shorter means that messages may have been lost. A consumer may then have fetched
	// beyond the point even though its stored offset is not.
	Shorter bool `json:"shorter,omitempty"`
	// Reach goes by queue id, and is for each Truncation.
	Reach []int64 `json:"reach,omitempty"`
	// StoreMillis goes by queue id, and unless 0 makes an end an Anchor. The next master may come before the next poll.
	StoreMillis []int64 `json:"storeMillis,omitempty"`
}

func (c TopicPoints) point(queue int32) int64 { return max(0, row{offsets: c.Ends}.at(queue)) }

func (c TruncationPoints) validate() error {
	return checkEach(c.Topics, func(topic TopicPoints) error { return cmp.Or(checkOffsets(topic.Ends), checkOffsets(topic.Reach)) })
}

func checkOffsets(offsets []int64) error {
	return cmp.Or(
		checkRange("queues", int64(len(offsets)), 0, MaxQueues),
		checkEach(offsets, func(offset int64) error { return checkRange("offset", offset, NoOffset, math.MaxInt64) }),
	)
}

// postpone marks the queues that could not be checked against a new master.
func (s *State) postpone(broker string, points TruncationPoints, before Master) {
	for _, topic := range points.Topics {
		for id, end := range topic.Ends {
			if end == Unbounded {
				l := s.Lineage(Queue{Broker: broker, Topic: topic.Topic, ID: int32(id)})
				l.Unverified = cmp.Or(l.Unverified, before)
				s.putLineage(l)
			}
		}
	}
}

// clamp moves every offset beyond a truncation point back to it, and records that.
func (s *State) clamp(broker string, points TruncationPoints, by Audit, inPlace bool) {
	if len(points.Topics) == 0 {
		return
	}
	byTopic := map[string]TopicPoints{}
	for _, topic := range points.Topics {
		byTopic[topic.Topic] = topic
	}
	var fenced Change
	reach := map[Queue]int64{}
	lowered := Change{Kind: ChangeClamp, Audit: by, Note: points.Cause}
	for r := range s.offsets.all() {
		topic, listed := byTopic[r.Topic]
		if !listed || r.Broker != broker {
			continue
		}
		for o := range r.stored {
			end := topic.point(o.Queue)
			if o.Offset > end {
				reach[o.OnBroker()] = max(reach[o.OnBroker()], o.Offset)
				lowered.move(o.QueueKey, o.Offset, end)
				s.losses.Set(Loss{RecordKey: o.Record(), Seen: o.Offset})
			}
			if o.Offset > end || topic.Shorter && end != Unbounded && len(points.Members[r.Group]) > 0 {
				fenced.move(o.QueueKey, o.Offset, min(o.Offset, end))
			}
		}
	}
	if b, _ := s.Broker(broker); b.Held != "" && s.Level() >= LineageLevel { // Its consumers are not where the state is.
		for _, r := range fenced.Rows {
			s.enactRow(r, nil, false)
		}
	} else {
		s.enactRows(fenced.Rows, points.Members)
	}
	if !lowered.empty() {
		s.record(lowered)
	}
	if s.Level() >= LineageLevel {
		s.truncateAll(broker, points, reach, inPlace)
	}
}

// truncateAll is given the highest offset that each queue's groups had above its point.
func (s *State) truncateAll(broker string, points TruncationPoints, reach map[Queue]int64, inPlace bool) {
	queues := map[string]int32{}
	for queue := range reach {
		queues[queue.Topic] = max(queues[queue.Topic], queue.ID+1)
	}
	for _, topic := range points.Topics {
		count := max(queues[topic.Topic], int32(len(topic.Ends)))
		for l := range s.topicLineages(broker, topic.Topic) {
			count = max(count, l.ID+1)
		}
		for id := range count {
			queue, point := Queue{Broker: broker, Topic: topic.Topic, ID: id}, topic.point(id)
			if point != Unbounded {
				s.truncate(s.Lineage(queue), Truncation{Point: point, Reach: max(reach[queue], row{offsets: topic.Reach}.at(id)), InPlace: inPlace}, points.Doubt)
			}
			if millis := (row{offsets: topic.StoreMillis}).at(id); millis > 0 {
				s.anchorAt(queue, Anchor{Offset: point, StoreMillis: millis})
			}
		}
	}
}

// clampReborn is for topics that are about to appear on an attached broker. Offsets
// that outlived a topic belong to queues that are gone.
func (s *State) clampReborn(topics []ConfigChange[TopicConfig], members map[string][]string, by Audit) {
	points := map[string][]TopicPoints{}
	for _, t := range topics {
		if t.Before == nil && s.startsAfresh(t.Scope, t.Name) {
			points[t.Scope] = append(points[t.Scope], TopicPoints{Topic: t.Name})
		}
	}
	for b := range s.Brokers() {
		s.clamp(b.Name, TruncationPoints{Topics: points[b.Name], Members: members, Doubt: UnseenReach, Cause: "a topic was recreated on " + b.Name}, by, true)
	}
}

// startsAfresh reports whether creating a topic on an attached broker gives empty queues.
func (s *State) startsAfresh(broker, topic string) bool {
	_, exists := s.Topic(broker, topic)
	d, _ := s.Delivery(TopicSubject(broker, topic))
	return !exists && s.attached(broker) && (!d.Delete || d.Stage != Waiting)
}
