package simulator

import (
	"cmp"
	"slices"
)

// store is a commit log, and the consume queues that index it. Replicas share their records,
// so two logs agree wherever they hold the same pointer.
type store struct {
	log    []*Message
	queues map[queueKey]*queue
	// lastFile is the physical offset at which the log's last file begins.
	lastFile int64
	// waiting are the deferrals that the log opens and does not close, oldest first.
	waiting []*deferral
}

type queueKey struct {
	topic string
	id    int32
}

type queue struct {
	// entries is indexed by offset.
	entries []*Message
	// expired counts the entries whose records are gone.
	expired int64
	// min is the start that the broker reports. 4.9 can leave it below expired.
	min int64
}

func (q *queue) max() int64 { return int64(len(q.entries)) }

// at returns nil unless the record is there.
func (q *queue) at(offset int64) *Message {
	if offset < q.expired || offset >= q.max() {
		return nil
	}
	return q.entries[offset]
}

// storeMillis returns -1 unless the record is there.
func (q *queue) storeMillis(offset int64) int64 {
	if m := q.at(offset); m != nil {
		return m.StoreMillis
	}
	return -1
}

// queue returns an empty one, which is not kept, for a key that has none.
func (s *store) queue(key queueKey) *queue {
	if q := s.queues[key]; q != nil {
		return q
	}
	return &queue{}
}

// end returns the physical offset of the next record.
func (s *store) end() int64 {
	if len(s.log) == 0 {
		return 0
	}
	last := s.log[len(s.log)-1]
	return last.PhysicalOffset + last.size()
}

// find returns the record at a physical offset, or nil.
func (s *store) find(physical int64) *Message {
	i, found := slices.BinarySearchFunc(s.log, physical, func(m *Message, at int64) int { return cmp.Compare(m.PhysicalOffset, at) })
	if !found || s.log[i].Topic == "" {
		return nil
	}
	m := s.log[i]
	if q := s.queue(queueKey{m.Topic, m.Queue}); m.Offset < q.expired && q.entries[m.Offset] == m {
		return nil
	}
	return m
}

// put gives a message its offsets, and stores it.
func (s *store) put(m *Message) {
	m.Offset, m.PhysicalOffset = s.queue(queueKey{m.Topic, m.Queue}).max(), s.end()
	s.add(m)
}

func (s *store) add(m *Message) {
	s.log = append(s.log, m)
	s.index(m)
	s.track(m)
}

// index follows RocketMQ's rules. They matter on a slave that has kept a deleted topic's
// queue: it appends the new message 0, and takes the next for repeats.
func (s *store) index(m *Message) {
	if m.Topic == "" { // The record of a deferral is in no queue.
		return
	}
	key := queueKey{m.Topic, m.Queue}
	q := s.queue(key)
	switch s.queues[key] = q; {
	case q.max() == 0 && m.Offset > 0:
		q.entries, q.expired, q.min = make([]*Message, m.Offset), m.Offset, m.Offset
	case 0 < m.Offset && m.Offset < q.max(), q.at(q.max()-1) != nil && q.at(q.max()-1).PhysicalOffset >= m.PhysicalOffset:
		return
	}
	q.entries = append(q.entries, m)
}

func (s *store) catchUp(master *store) {
	for _, m := range master.log[len(s.log):] {
		s.add(m)
	}
}

func (s *store) dropWhatDiffers(master *store) {
	shared := min(len(s.log), len(master.log))
	for shared > 0 && s.log[shared-1] != master.log[shared-1] {
		shared--
	}
	s.truncate(shared)
}

// truncate keeps so many records.
func (s *store) truncate(records int) {
	if records == len(s.log) {
		return
	}
	s.log, s.waiting = s.log[:records], nil
	for _, m := range s.log {
		s.track(m)
	}
	s.lastFile = min(s.lastFile, s.end())
	for _, q := range s.queues {
		kept := len(q.entries)
		for kept > 0 && q.entries[kept-1] != nil && q.entries[kept-1].PhysicalOffset >= s.end() {
			kept--
		}
		q.entries = q.entries[:kept]
		q.expired, q.min = min(q.expired, q.max()), min(q.min, q.max())
	}
}

// recover is the part of a boot that shows. After a crash the last file is indexed again,
// which brings deleted queues back. And 4.9 forgets where a wholly expired queue starts.
func (s *store) recover(version Version, crashed bool) {
	for _, m := range s.log {
		if crashed && m.PhysicalOffset >= s.lastFile {
			s.index(m)
		}
	}
	for _, q := range s.queues {
		if version == V4 && q.expired == q.max() {
			q.min = 0
		}
		q.correctMin(version)
	}
}

// correctMin moves the start to the first record that is left. 4.9 leaves it if there is none.
func (q *queue) correctMin(version Version) {
	if version == V5 || q.expired < q.max() {
		q.min = q.expired
	}
}

// search returns the offset for a time.
func (q *queue) search(version Version, unixMillis int64) int64 {
	if version == V4 {
		return q.nearest(unixMillis)
	}
	skipped, _ := slices.BinarySearchFunc(q.entries[q.expired:], unixMillis, func(m *Message, at int64) int { return cmp.Compare(m.StoreMillis, at) })
	return q.expired + int64(skipped)
}

// nearest bisects as 4.9 does, so among messages of one millisecond it stops at the same one.
func (q *queue) nearest(unixMillis int64) int64 {
	var before, after *Message
	var left, right int64
	for low, high := q.min, q.max()-1; low <= high; {
		middle := (low + high) / 2
		switch m := q.at(middle); {
		case m == nil:
			low = middle + 1
		case m.StoreMillis == unixMillis:
			return middle
		case m.StoreMillis > unixMillis:
			high, right, after = middle-1, middle, m
		default:
			low, left, before = middle+1, middle, m
		}
	}
	if before == nil || after != nil && unixMillis-before.StoreMillis > after.StoreMillis-unixMillis {
		return right
	}
	return left
}
