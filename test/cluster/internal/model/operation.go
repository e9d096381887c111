// Package model says what a single, faultless server would answer. It shares no
// code with the state machine, so that it cannot share a bug with it.
package model

import (
	"fmt"
	"time"
)

// A shard is a few groups on one topic, and one lock. No operation spans two
// shards, so each has a history of its own, short enough to search.
const (
	Groups = 2
	Queues = 2
)

const (
	// NoOffset is what a queue holds before its first commit and after a delete.
	NoOffset = -1
	// AllQueues makes a Reset move the whole group.
	AllQueues = -1
)

// Row is a group's offset in each queue.
type Row [Queues]int64

// Table is a shard's row for each group.
type Table [Groups]Row

// Kind is a type of request.
type Kind string

// The kinds of request.
const (
	Commit   Kind = "commit"
	Reset    Kind = "reset"
	Clone    Kind = "clone"
	Delete   Kind = "delete"
	Lock     Kind = "lock"
	Unlock   Kind = "unlock"
	Query    Kind = "query"    // one queue
	Progress Kind = "progress" // one group, with 0 in place of NoOffset
	Dump     Kind = "dump"     // every group
)

// Reads reports whether the kind changes nothing.
func (k Kind) Reads() bool { return k == Query || k == Progress || k == Dump }

// Request is what a client asked of a shard.
type Request struct {
	Kind   Kind
	Group  int // for a Clone, the target
	Source int
	Queue  int
	Offset int64
	Owner  string // who locks or unlocks
}

// Outcome is how a request ended.
type Outcome string

// The outcomes of a request.
const (
	Done Outcome = "done"
	// Refused means that the state forbade it: a lock was taken, or a group was empty.
	Refused Outcome = "refused"
	// NotDone is a promise that the request had no effect and never will.
	NotDone Outcome = "not done"
	// Unknown means that it may have taken effect, or may yet at any later time.
	Unknown Outcome = "unknown"
)

// Reply is what the client learned. A read fills the cells of Seen that it asked for.
type Reply struct {
	Outcome Outcome
	Seen    Table
}

// Operation is one request with its reply, timed from the start of the run.
type Operation struct {
	Shard      int
	Client     int
	Node       string
	Start, End time.Duration
	Request    Request
	Reply      Reply
}

func (o Operation) String() string {
	r, seen := o.Request, o.Reply.Seen
	var text string
	switch r.Kind {
	case Commit, Reset:
		text = fmt.Sprintf("g%d[%d]=%d", r.Group, r.Queue, r.Offset)
	case Clone:
		text = fmt.Sprintf("g%d to g%d", r.Source, r.Group)
	case Delete:
		text = fmt.Sprintf("g%d", r.Group)
	case Lock, Unlock:
		text = "by " + r.Owner
	case Query:
		text = fmt.Sprintf("g%d[%d] is %d", r.Group, r.Queue, seen[r.Group][r.Queue])
	case Progress:
		text = fmt.Sprintf("g%d is %d", r.Group, seen[r.Group])
	case Dump:
		text = fmt.Sprint(seen)
	}
	return fmt.Sprintf("%s: %s %s, %s", o.Node, r.Kind, text, o.Reply.Outcome)
}
