package fsm

import (
	"slices"
	"strings"
)

// mqadmin moves a group with one commit per queue. Commits that follow each other
// closely on its connection are therefore recorded, and undone, as one change.
const (
	toolPauseMillis = 5000
	toolLookBack    = 32
	maxToolRows     = 1024
)

// notable gathers the commits of one batch that belong in the history: an admin
// tool's, and a consumer's that lower its offset.
type notable struct {
	state  *State
	drafts []*draft
	byWho  map[committer]*draft
}

type committer struct{ client, address, group string }

// draft is a change being extended. Its rows are copied before their first change.
type draft struct {
	Change
	rows  map[RowKey]int
	owned map[int]bool
}

// consider is given the queue's offset and its highest before the commit.
func (n *notable) consider(commit Commit, before, highest int64) {
	by := commit.Sender
	if commit.Offset == before || !by.Tool && commit.Offset > before {
		return
	}
	who := committer{client: by.Client, group: commit.Group}
	if by.Tool {
		who = committer{address: by.Address}
	} else if n.state.Level() >= RewindLevel {
		who.address = by.Address
	}
	d := n.byWho[who]
	if d == nil {
		d = n.open(by)
		if n.byWho == nil {
			n.byWho = map[committer]*draft{}
		}
		n.byWho[who], n.drafts = d, append(n.drafts, d)
	}
	d.add(commit.QueueKey, before, commit.Offset)
	if n.state.raises(commit.Broker, highest, commit.Offset) && len(d.Raised) < maxRaised {
		d.Raised = append(slices.Clip(d.Raised), RaisedEnd{Queue: commit.OnBroker(), From: highest, To: commit.Offset})
	}
}

func (n *notable) open(by Sender) *draft {
	d := draftOf(Change{Kind: ChangeRewind})
	if by.Tool {
		d = draftOf(n.continued(by.Address))
	} else if i := strings.LastIndex(by.Address, " "); i > 0 && n.state.Level() >= RewindLevel {
		by.Client, by.Address = by.Address[:i], by.Address[i+1:]
	}
	d.Audit = Audit{UnixMillis: n.state.now, Actor: by.Client, Address: by.Address}
	return d
}

func draftOf(change Change) *draft {
	d := &draft{Change: change, rows: map[RowKey]int{}, owned: map[int]bool{}}
	d.Rows = slices.Clone(d.Rows)
	for i, r := range d.Rows {
		d.rows[r.RowKey] = i
	}
	return d
}

// continued returns the change that a tool's connection is in the middle of, or a new one.
func (n *notable) continued(address string) Change {
	seen := 0
	for change := range n.state.changes.Reverse {
		if seen++; change.Kind != ChangeToolCommit || seen > toolLookBack {
			break
		}
		if change.Audit.Address == address && n.state.now-change.Audit.UnixMillis <= toolPauseMillis && len(change.Rows) < maxToolRows {
			return change
		}
	}
	return Change{Kind: ChangeToolCommit}
}

// add keeps a queue's first value before and its last after.
func (d *draft) add(key QueueKey, before, after int64) {
	i, known := d.rows[key.RowKey]
	if !known {
		i, d.Rows = len(d.Rows), append(d.Rows, RowChange{RowKey: key.RowKey})
		d.rows[key.RowKey] = i
	}
	r := &d.Rows[i]
	if !d.owned[i] {
		r.Queues, r.Before, r.After, d.owned[i] = slices.Clone(r.Queues), slices.Clone(r.Before), slices.Clone(r.After), true
	}
	if at, listed := slices.BinarySearch(r.Queues, key.Queue); listed {
		r.After[at] = after
	} else {
		r.Queues, r.Before, r.After = slices.Insert(r.Queues, at, key.Queue), slices.Insert(r.Before, at, before), slices.Insert(r.After, at, after)
	}
}

func (n *notable) record() {
	for _, d := range n.drafts {
		n.state.recordUnasked(d.Change)
	}
}
