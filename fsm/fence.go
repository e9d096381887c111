package fsm

import (
	"iter"
	"slices"
)

// This is the replicated half of a fence. Package admin/fence judges connections and time.

// maxOfflineFences bounds the queues that one change fences for groups with no
// members. Those fences only catch a consumer that starts during the change, and
// an import should not pay for a million of them.
const maxOfflineFences = 2 * MaxQueues

// maxReplaced bounds the earlier offsets that a fence remembers.
const maxReplaced = 8

// Sender is what a node knows of the connection behind a commit or a pull.
type Sender struct {
	// Client is the id under which the connection joined the group, if it has.
	Client string
	// Passed is the epoch of the latest fence on this queue whose position the
	// connection has taken.
	Passed uint64
	// Provisional means that it has only pulled at that position. That is reported
	// as having moved, but lets no commit through.
	Provisional bool
	// Tool marks an admin tool, which no fence holds back.
	Tool bool
	// Address is the peer's. In front of it, with a space, may stand a tool's account, or the client
	// id of a connection that is not in the group.
	Address string
}

// Reset records that a row's offsets were moved while consumers may still hold
// the old ones. It lasts until its window has closed and its members are gone.
type Reset struct {
	RowKey
	// Epoch is the log index of the latest move.
	Epoch uint64 `json:"epoch"`
	// Members were online then, and are fenced until they pass. Sorted.
	Members []string `json:"members,omitempty"`
	// Moved are the members that have passed at least one queue.
	Moved []string `json:"moved,omitempty"`
	// Open is the window in which other connections are fenced too: they may be
	// a member that reconnected, or one that joined just before the move.
	Open bool `json:"open,omitempty"`
}

func compareResets(a, b Reset) int { return a.compare(b.RowKey) }

// fence guards one queue of a Reset.
type fence struct {
	QueueKey
	Epoch    uint64   `json:"epoch"`
	Replaced []int64  `json:"replaced,omitempty"`
	Passed   []string `json:"passed,omitempty"`
}

func compareFences(a, b fence) int { return a.compare(b.QueueKey) }

// Fence is how a queue's fence treats one Sender. It is zero without a fence.
type Fence struct {
	Epoch uint64
	// Replaced holds the offsets that recent moves overwrote, which a client may
	// still have in memory.
	Replaced []int64
	// Blocks is set if the sender's commits are dropped and its pulls redirected.
	Blocks bool
	// Unrecorded is set if the connection has passed, but the state does not yet
	// know that of its client.
	Unrecorded bool
}

// Fence returns how a queue's fence treats a sender.
func (s *State) Fence(key QueueKey, by Sender) Fence {
	if s.fences.Len() == 0 {
		return Fence{}
	}
	f, fenced := s.fences.Get(fence{QueueKey: key})
	if !fenced {
		return Fence{}
	}
	reset := s.Reset(key.RowKey)
	_, earlier := slices.BinarySearch(reset.Members, by.Client)
	var suspect bool
	if by.Client == "" {
		awaited := len(reset.Members) > 0 && (len(f.Passed) == 0 || len(reset.Moved) < len(reset.Members))
		suspect = reset.Open && awaited && !by.Tool
	} else {
		suspect = (earlier || reset.Open) && !slices.Contains(f.Passed, by.Client)
	}
	passed := by.Passed >= f.Epoch
	if by.Provisional {
		return Fence{Epoch: f.Epoch, Blocks: suspect, Unrecorded: passed && earlier && !slices.Contains(reset.Moved, by.Client)}
	}
	return Fence{
		Epoch: f.Epoch, Replaced: f.Replaced,
		Blocks: suspect && !passed, Unrecorded: suspect && passed && by.Client != "",
	}
}

// Resets yields the moves whose fences still stand.
func (s *State) Resets() iter.Seq[Reset] { return s.resets.all() }

// Reset returns a row's latest move. Its Epoch is 0 if no fence stands.
func (s *State) Reset(key RowKey) Reset {
	reset, _ := s.resets.Get(Reset{RowKey: key})
	return reset
}

// enactRows moves offsets, and fences those that a consumer may have in memory.
func (s *State) enactRows(rows []RowChange, online map[string][]string) {
	queues := 0
	for _, r := range rows {
		queues += len(r.Queues)
	}
	for _, r := range rows {
		members := sortedCopy(online[r.Group])
		// An earlier fence must not go on pointing at an offset that is gone.
		fenced := len(members) > 0 || queues <= maxOfflineFences || s.Reset(r.RowKey).Epoch != 0
		s.enactRow(r, members, fenced)
	}
}

// raiseFence guards a queue whose offset this entry replaces.
func (s *State) raiseFence(key QueueKey, replaced int64, members []string) {
	old, _ := s.fences.Get(fence{QueueKey: key})
	history := old.Replaced
	if replaced != NoOffset {
		history = with(history, replaced)
	}
	epoch := s.meta.Index
	s.fences.Set(fence{QueueKey: key, Epoch: epoch, Replaced: last(history, maxReplaced)})
	s.resets.Set(Reset{RowKey: key.RowKey, Epoch: epoch, Members: members, Open: true})
	s.meta.LastReset = epoch
}

// recordPass keeps a client from being moved a second time after it reconnects.
func (s *State) recordPass(key QueueKey, by Sender) {
	client := by.Client
	if !by.Provisional {
		f, _ := s.fences.Get(fence{QueueKey: key})
		f.Passed = with(f.Passed, client)
		s.fences.Set(f)
	}
	reset := s.Reset(key.RowKey)
	if _, earlier := slices.BinarySearch(reset.Members, client); earlier {
		reset.Moved = with(reset.Moved, client)
		s.resets.Set(reset)
	}
}

func (s *State) liftReset(key RowKey) {
	if _, existed := s.resets.Delete(Reset{RowKey: key}); existed {
		first := fence{QueueKey: QueueKey{RowKey: key}}
		s.fences.deleteAll(s.fences.span(first, func(f fence) bool { return f.RowKey == key }))
	}
}

// ResetEpoch names one Reset as it stood at an epoch.
type ResetEpoch struct {
	RowKey
	Epoch uint64 `json:"epoch"`
}

// AgeResets is the leader's verdict that time has run out for some resets.
// A row that was moved again since is left alone.
type AgeResets struct {
	Close []ResetEpoch `json:"close,omitempty"` // only earlier members stay fenced
	Lift  []ResetEpoch `json:"lift,omitempty"`  // nobody does
}

func (AgeResets) kind() kind { return kindAgeResets }
func (AgeResets) level() int { return 1 }

// Validate implements Command.
func (AgeResets) Validate() error { return nil }

func (c AgeResets) apply(s *State) Result {
	for _, aged := range c.Close {
		if reset, ok := s.resets.Get(Reset{RowKey: aged.RowKey}); ok && reset.Epoch == aged.Epoch {
			reset.Open = false
			s.resets.Set(reset)
		}
	}
	for _, aged := range c.Lift {
		if reset, ok := s.resets.Get(Reset{RowKey: aged.RowKey}); ok && reset.Epoch == aged.Epoch {
			s.liftReset(aged.RowKey)
		}
	}
	return Result{}
}
