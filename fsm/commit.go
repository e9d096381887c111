package fsm

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Commit is a consumer's or a tool's report of its place in a queue.
type Commit struct {
	QueueKey
	// Offset is the next offset to consume. NoOffset stores nothing, and only
	// records that the sender has passed the queue's fence.
	Offset int64
	Sender Sender
	// Basis, unless 0, is a log index at which Offset was known to count the messages of the
	// attached broker's registered master. Under a later master it is fenced.
	Basis uint64
	// Got, which needs a Basis, identifies the last message that the sender got from the queue.
	Got Anchor
	// Advance means that Offset lowered nothing when it arrived. If it would now, it has been
	// overtaken on its way, and is not stored.
	Advance bool
}

// AdvanceLevel is the first Level that knows Commit.Advance.
const AdvanceLevel = 3

func (c *Commit) moves(stored int64) bool {
	return c.Offset != NoOffset && (c.Offset > stored || c.Offset < stored && !c.Advance)
}

func (s *State) outdated(c Commit) bool {
	if c.Basis == 0 {
		return false
	}
	b, _ := s.Broker(c.Broker)
	return c.Basis < b.Since
}

// Validate reports a commit that cannot be stored.
func (c Commit) Validate() error {
	if err := c.RowKey.validate(); err != nil {
		return err
	}
	for _, text := range [...]string{c.Sender.Client, c.Sender.Address} {
		if text == "" {
			continue
		}
		if err := CheckText("client", text); err != nil {
			return err
		}
	}
	return c.validateNumbers()
}

func (c *Commit) validateNumbers() error {
	if err := CheckQueueID("queue", int64(c.Queue)); err != nil {
		return err
	}
	return checkRange("offset", c.Offset, NoOffset, math.MaxInt64)
}

// Effect is what a Commit does to a State.
type Effect int

// The effects of a commit.
const (
	Changes Effect = iota
	Unchanged
	Fenced
)

// EffectOf returns what c would do if it were applied to s.
func (s *State) EffectOf(c Commit) Effect {
	f := s.Fence(c.QueueKey, c.Sender)
	moves := c.moves(s.Offset(c.QueueKey))
	switch {
	case moves && (f.Blocks || s.outdated(c)):
		return Fenced
	case f.Unrecorded || moves:
		return Changes
	default:
		return Unchanged
	}
}

// Commits stores offsets in order. Lower offsets are legal, and neither the
// topic nor the group needs a configuration.
type Commits []Commit

func (Commits) kind() kind { return kindCommits }
func (Commits) level() int { return 0 }

// Validate implements Command.
func (c Commits) Validate() error {
	for i := range c {
		commit := &c[i]
		// Checking names is most of the work, and they come in runs.
		if i > 0 && commit.RowKey == c[i-1].RowKey && commit.Sender == c[i-1].Sender && commit.validateNumbers() == nil {
			continue
		}
		if err := commit.Validate(); err != nil {
			return err
		}
	}
	return nil
}

func (c Commits) apply(s *State) (result Result) {
	writer, notable := offsetWriter{state: s}, notable{state: s}
	for i, commit := range c {
		f := s.Fence(commit.QueueKey, commit.Sender)
		if (f.Blocks || s.outdated(commit)) && s.EffectOf(commit) == Fenced {
			result.Denied = append(result.Denied, i)
			continue
		}
		if f.Unrecorded {
			s.recordPass(commit.QueueKey, commit.Sender)
		}
		if commit.Offset == NoOffset {
			continue
		}
		if stored := writer.get(commit.QueueKey); commit.Offset == stored || commit.moves(stored) {
			notable.consider(commit, stored, writer.end.at(commit.Queue))
			writer.put(commit.QueueKey, commit.Offset)
			s.noteGot(commit)
		}
	}
	notable.record()
	return result
}

// A commit is stored as these flags, the names that differ from the previous
// commit's, the queue id, the offset and, if flagged, the epoch it has passed, its basis and what it got.
const (
	newGroup = 1 << iota
	newBroker
	newTopic
	newClient
	newAddress
	hasPassed
	fromTool
	provisional
	hasBasis
	advances
	hasGot
	allCommitFlags = 1<<iota - 1
)

// names lists a commit's strings in the order of their flags.
func (c *Commit) names() [5]*string {
	return [5]*string{&c.Group, &c.Broker, &c.Topic, &c.Sender.Client, &c.Sender.Address}
}

func (c Commits) encode() []byte {
	data := binary.AppendUvarint(make([]byte, 0, 64+8*len(c)), uint64(len(c)))
	previous := new(Commit).names()
	for i := range c {
		commit, names := &c[i], c[i].names()
		flags := flagIf(commit.Sender.Passed != 0, hasPassed) | flagIf(commit.Sender.Tool, fromTool) | flagIf(commit.Sender.Provisional, provisional)
		flags |= flagIf(commit.Basis != 0, hasBasis) | flagIf(commit.Advance, advances) | flagIf(commit.Got != Anchor{}, hasGot)
		for n, name := range names {
			flags |= flagIf(*name != *previous[n], newGroup<<n)
		}
		data = binary.AppendUvarint(data, flags)
		for n, name := range names {
			if flags&(newGroup<<n) != 0 {
				data = appendBytes(data, *name)
			}
		}
		data = appendOffset(binary.AppendUvarint(data, uint64(commit.Queue)), commit.Offset)
		if flags&hasPassed != 0 {
			data = binary.AppendUvarint(data, commit.Sender.Passed)
		}
		if flags&hasBasis != 0 {
			data = binary.AppendUvarint(data, commit.Basis)
		}
		if flags&hasGot != 0 {
			data = appendOffset(appendOffset(data, commit.Got.Offset), commit.Got.StoreMillis)
		}
		previous = names
	}
	return data
}

func flagIf(set bool, flag uint64) uint64 {
	if set {
		return flag
	}
	return 0
}

func decodeCommits(payload []byte) (Command, error) {
	in := cursor{rest: payload}
	commits := make(Commits, in.count())
	var commit Commit
	for i := range commits {
		flags := in.uint()
		if flags > allCommitFlags {
			return nil, fmt.Errorf("commit flags %#x: %w", flags, ErrNewerFormat)
		}
		for n, name := range commit.names() {
			if flags&(newGroup<<n) != 0 {
				*name = in.string()
			}
		}
		commit.Queue, commit.Offset = int32(min(in.uint(), MaxQueues)), in.offset()
		commit.Sender.Passed, commit.Sender.Tool, commit.Sender.Provisional = 0, flags&fromTool != 0, flags&provisional != 0
		if flags&hasPassed != 0 {
			commit.Sender.Passed = in.uint()
		}
		if commit.Basis, commit.Advance = 0, flags&advances != 0; flags&hasBasis != 0 {
			commit.Basis = in.uint()
		}
		if commit.Got = (Anchor{}); flags&hasGot != 0 {
			commit.Got = Anchor{Offset: in.offset(), StoreMillis: in.offset()}
		}
		commits[i] = commit
	}
	return commits, in.err
}
