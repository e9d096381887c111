package lag

import (
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

const (
	// Interval is how often a Watch is to be shown the state.
	Interval = 2 * time.Second
	// Rates are taken over a minute, or over as little as sampleGap after a start or a reset.
	sampleGap  = 10 * time.Second
	rateWindow = time.Minute
	// GrowthWindow is how far back new dead letters count.
	GrowthWindow = 5 * time.Minute
)

// Watch is one node's memory of how offsets and ends have moved. Every node keeps one, so that a
// change of leader restarts no clock.
type Watch struct {
	mu   sync.Mutex
	past Past
}

// Past is what a Watch knew at one moment. Nothing in it is changed afterwards.
type Past struct {
	began    time.Time
	index    uint64
	samples  []sample // oldest first
	standing map[fsm.RowKey]standing
	online   map[string]time.Time
}

type sample struct {
	at time.Time
	// state is nil once the sample is too old for rates.
	state *fsm.State
	// deadLetters holds the ends of the dead-letter queues, by broker name and then group.
	deadLetters map[string]map[string]int64
}

// standing has, for each queue of a row, since when its offset has stood before a message, or 0.
type standing struct {
	master      fsm.Master
	offsets     []int64
	sinceMillis []int64
}

// Past returns what the watch knows now.
func (w *Watch) Past() Past {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.past
}

// Note takes in a frozen state, with the groups that have members. One goroutine calls it.
func (w *Watch) Note(state *fsm.State, online []string, now time.Time) {
	old := w.Past()
	next := Past{began: old.began, index: state.Index(), standing: old.standing, samples: old.sampled(state, now), online: map[string]time.Time{}}
	if next.began.IsZero() {
		next.began = now
	}
	if next.index != old.index {
		next.standing = old.stillStanding(state, now)
	}
	for _, group := range online {
		if next.online[group] = old.online[group]; next.online[group].IsZero() {
			next.online[group] = now
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.past = next
}

func (p Past) stillStanding(state *fsm.State, now time.Time) map[fsm.RowKey]standing {
	rows := make(map[fsm.RowKey]standing, len(p.standing))
	for b := range state.Brokers() {
		for row := range state.RowsOn(b.Name) {
			ends, before := state.KnownEnds(b.Name, row.Topic), p.standing[row.RowKey]
			next := standing{master: b.Master, offsets: row.Offsets}
			for id, offset := range row.Offsets {
				if offset == fsm.NoOffset || offset >= ends.At(int32(id)) {
					continue
				}
				if next.sinceMillis == nil {
					next.sinceMillis = make([]int64, len(row.Offsets))
				}
				if next.sinceMillis[id] = before.since(int32(id), offset); next.sinceMillis[id] == 0 || before.master != b.Master {
					next.sinceMillis[id] = now.UnixMilli()
				}
			}
			if next.sinceMillis != nil {
				rows[row.RowKey] = next
			}
		}
	}
	return rows
}

func (s standing) since(queue int32, offset int64) int64 {
	if int(queue) >= len(s.sinceMillis) || s.offsets[queue] != offset {
		return 0
	}
	return s.sinceMillis[queue]
}

func (p Past) sampled(state *fsm.State, now time.Time) []sample {
	if len(p.samples) > 0 && p.samples[len(p.samples)-1].suffices(state, now) {
		return p.samples
	}
	samples := slices.DeleteFunc(slices.Clone(p.samples), func(s sample) bool { return now.Sub(s.at) > GrowthWindow })
	for i, s := range samples {
		if now.Sub(s.at) > rateWindow {
			samples[i].state = nil
		}
	}
	newest := sample{at: now, state: state, deadLetters: map[string]map[string]int64{}}
	for b := range state.Brokers() {
		if !b.Unchecked {
			newest.deadLetters[b.Name] = map[string]int64{}
		}
	}
	for topic := range state.Topics() {
		if group, dead := fsm.DeadLetterGroup(topic.Name); dead && newest.deadLetters[topic.Broker] != nil {
			newest.deadLetters[topic.Broker][group] = state.QueueEnd(topic.Broker, topic.Name, 0)
		}
	}
	return append(samples, newest)
}

// suffices is false if a broker has been read since, for the first time or after a restart.
func (s sample) suffices(state *fsm.State, now time.Time) bool {
	for b := range state.Brokers() {
		if !b.Unchecked && s.deadLetters[b.Name] == nil {
			return false
		}
	}
	return now.Sub(s.at) < sampleGap
}

// Watched returns how long there has been a watch.
func (p Past) Watched(now time.Time) time.Duration { return elapsed(p.began, now) }

// Online returns how long a group has been seen to have members.
func (p Past) Online(group string, now time.Time) time.Duration { return elapsed(p.online[group], now) }

// Standing returns how long a queue's offset has been seen to stand while messages wait.
func (p Past) Standing(q Queue, now time.Time) time.Duration {
	since := p.standing[q.RowKey].since(q.Queue, q.Offset)
	if since == 0 || !q.Known() || q.Lag() == 0 {
		return 0
	}
	return elapsed(time.UnixMilli(since), now)
}

// Stalled is Standing, for as long as the group has had members.
func (p Past) Stalled(q Queue, now time.Time) time.Duration {
	return min(p.Standing(q, now), p.Online(q.Group, now))
}

func elapsed(since, now time.Time) time.Duration {
	if since.IsZero() {
		return 0
	}
	return max(0, now.Sub(since))
}

// NewDeadLetters counts those that a group has gained within GrowthWindow.
func (p Past) NewDeadLetters(state *fsm.State, group string) (count int64) {
	for topic := range state.TopicsNamed(fsm.DeadLetterTopic(group)) {
		if i := slices.IndexFunc(p.samples, func(s sample) bool { return s.deadLetters[topic.Broker] != nil }); i >= 0 {
			count += max(0, state.QueueEnd(topic.Broker, topic.Name, 0)-p.samples[i].deadLetters[topic.Broker][group])
		}
	}
	return count
}
