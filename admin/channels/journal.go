package channels

import (
	"crypto/rand"
	"time"

	"github.com/tidwall/btree"
)

const (
	// removalMemory is how long a peer may lag before it has to start over.
	removalMemory = time.Minute
	pageBytes     = 1 << 20
)

// change is the latest word on a channel. Channel is nil if it was removed.
type change struct {
	Key     Key      `json:"key"`
	Channel *Channel `json:"channel,omitempty"`
}

// position is a place in one run of a node's journal.
type position struct {
	Run      string `json:"run"`
	Revision uint64 `json:"revision"`
	// Floor is the latest forgotten removal that cannot concern the follower.
	Floor uint64 `json:"floor"`
}

type page struct {
	// Fresh means that the follower must drop what it knew: this page starts over.
	Fresh   bool     `json:"fresh,omitempty"`
	Changes []change `json:"changes,omitempty"`
	Next    position `json:"next"`
}

// journal holds this node's channels in the order that they last changed.
type journal struct {
	run       string
	revision  uint64
	forgotten uint64 // the latest removal that is no longer held
	changes   btree.Map[uint64, change]
	revisions map[Key]uint64
	removals  []removal
	grown     chan struct{} // closed and replaced on each change
}

type removal struct {
	revision uint64
	at       time.Time
}

func newJournal() journal {
	return journal{run: rand.Text(), revisions: map[Key]uint64{}, grown: make(chan struct{})}
}

func (j *journal) record(c change) {
	j.changes.Delete(j.revisions[c.Key])
	j.revision++
	j.changes.Set(j.revision, c)
	j.revisions[c.Key] = j.revision
	if c.Channel == nil {
		j.removals = append(j.removals, removal{revision: j.revision, at: time.Now()})
	}
	close(j.grown)
	j.grown = make(chan struct{})
}

func (j *journal) forgetRemovals(now time.Time) {
	for ; len(j.removals) > 0 && now.Sub(j.removals[0].at) > removalMemory; j.removals = j.removals[1:] {
		if c, held := j.changes.Delete(j.removals[0].revision); held {
			delete(j.revisions, c.Key)
			j.forgotten = j.removals[0].revision
		}
	}
}

func (j *journal) after(from position) page {
	p := page{Next: from}
	if from.Run != j.run || max(from.Revision, from.Floor) < j.forgotten {
		p = page{Fresh: true, Next: position{Run: j.run, Floor: j.revision}}
	}
	size, complete := 0, true
	j.changes.Ascend(p.Next.Revision+1, func(revision uint64, c change) bool {
		if complete = size < pageBytes; complete {
			p.Changes, p.Next.Revision, size = append(p.Changes, c), revision, size+c.size()
		}
		return complete
	})
	if complete {
		p.Next.Revision = j.revision
	}
	return p
}

// size estimates a change on the wire.
func (c change) size() int {
	size := 1024
	if c.Channel != nil {
		for _, s := range c.Channel.Subscriptions {
			size += 256 + len(s.Topic) + 2*len(s.Expression) + 16*(len(s.Tags)+len(s.TagHashes))
		}
	}
	return size
}
