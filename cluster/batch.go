package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// applyTimePerChunk is allowed to the last entry of a staged change, which applies them all.
const applyTimePerChunk = 500 * time.Millisecond

// batcher turns queued writes into entries. One entry is in flight, and holds
// whatever queued during the one before, so no timer is needed.
type batcher struct {
	node  *Node
	stamp fsm.Stamp
	// stray is set while an entry that was given up on might still apply. The
	// next entry to apply supersedes it.
	stray bool
}

func (n *Node) newBatcher(session string) *batcher {
	return &batcher{node: n, stamp: fsm.Stamp{Node: session, Boot: uint64(time.Now().UnixNano())}}
}

func (n *Node) runWrites() {
	b := n.newBatcher(n.cfg.Self.ID)
	defer func() { finishAll(n.writes.close(), fmt.Errorf("%w: %w", ErrUnavailable, context.Cause(n.ctx))) }()
	for n.ctx.Err() == nil {
		var again <-chan time.Time
		left := n.writes.admit()
		if deadline, waiting := n.writes.oldest(); waiting {
			b.step(deadline)
			continue
		} else if left { // Those just let on may have nothing to write.
			again = time.After(time.Millisecond)
		}
		select {
		case <-again:
		case <-n.writes.wake:
		case <-n.ctx.Done():
		}
	}
}

// step finishes at least the oldest write. While there is no leader, writes stay
// in the queue, so that their failure is certain rather than unknown.
func (b *batcher) step(oldest time.Time) {
	n := b.node
	if markers := n.writes.take(func(_ int, w write) bool { return w.isMarker() }); len(markers) > 0 {
		finishAll(markers, nil)
		return
	}
	ctx, cancel := context.WithDeadline(n.ctx, oldest)
	_, err := n.awaitLeader(ctx)
	cancel()
	if now := time.Now(); err != nil || now.After(oldest) {
		expired := n.writes.take(func(_ int, w write) bool { return !w.deadline.After(now) })
		finishAll(expired, fmt.Errorf("%w: %w", ErrUnavailable, n.explain(ctx)))
		return
	}
	batch := b.gatherIdle(n.writes.takeBatch())
	n.writes.admit()
	b.send(batch)
	n.writes.recycle(batch)
}

func (b *batcher) send(batch []write) {
	ctx, cancel := context.WithDeadline(b.node.ctx, batch[len(batch)-1].deadline)
	defer cancel()
	var markers []write
	defer func() { finishAll(markers, nil) }()
	batch = slices.DeleteFunc(batch, func(w write) bool {
		if w.isMarker() {
			markers = append(markers, w)
			return true
		}
		return w.proposal != nil && !w.proposal.claimed.CompareAndSwap(false, true)
	})
	batch, err := b.dropIdleCommits(ctx, dropSuperseded(batch))
	if err != nil || len(batch) == 0 {
		finishAll(batch, err)
		return
	}
	commands := commandsOf(batch)
	results, err := b.apply(ctx, commands)
	if err != nil {
		finishAll(batch, err)
		return
	}
	for i, command := range commands {
		batch = finishCommand(batch, command, results[i])
	}
}

// commandsOf joins each run of commits into one command.
func commandsOf(batch []write) []fsm.Command {
	var commands []fsm.Command
	for len(batch) > 0 {
		run := slices.IndexFunc(batch, func(w write) bool { return w.proposal != nil })
		if run == 0 {
			commands, batch = append(commands, batch[0].proposal.command), batch[1:]
			continue
		}
		if run < 0 {
			run = len(batch)
		}
		commits := make(fsm.Commits, run)
		for i := range commits {
			commits[i] = batch[i].commit
		}
		commands, batch = append(commands, commits), batch[run:]
	}
	return commands
}

// finishCommand finishes the writes that make up command, and returns the rest.
func finishCommand(batch []write, command fsm.Command, result fsm.Result) []write {
	if p := batch[0].proposal; p != nil {
		p.result = result
		batch[0].finish(nil)
		return batch[1:]
	}
	count, denied := len(command.(fsm.Commits)), result.Denied
	for i, w := range batch[:count] {
		if len(denied) > 0 && denied[0] == i {
			denied = denied[1:]
			w.finish(ErrFenced)
		} else {
			w.finish(nil)
		}
	}
	return batch[count:]
}

// apply replicates commands, staged over several entries if they are large.
func (b *batcher) apply(ctx context.Context, commands []fsm.Command) ([]fsm.Result, error) {
	entries, err := fsm.Split(commands, maxEntryBytes)
	if err != nil {
		return nil, err
	}
	return b.applyEntries(ctx, entries, len(commands))
}

// applyEntries returns the results of so many commands.
func (b *batcher) applyEntries(ctx context.Context, entries [][]fsm.Command, commands int) (results []fsm.Result, err error) {
	for i, entry := range entries {
		if fsm.OnlyEnacts(entry) {
			b.node.awaitDecoding(b.stamp)
		}
		if i > 0 { // Each chunk that gets through earns the next its own time.
			timeout := WriteTimeout
			if i == len(entries)-1 {
				timeout += time.Duration(len(entries)) * applyTimePerChunk
			}
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(b.node.ctx, timeout)
			defer cancel()
		}
		if results, err = b.applyEntry(ctx, entry); err != nil {
			return nil, err
		}
	}
	if len(results) != commands || fsm.Refused(results[0].Err(), fsm.BrokenStaging) {
		return nil, fmt.Errorf("%w: the staged change was interrupted", ErrUnavailable)
	}
	return results, nil
}

func (b *batcher) applyEntry(ctx context.Context, commands []fsm.Command) ([]fsm.Result, error) {
	for {
		b.stamp.Sequence++
		entry := fsm.Entry{Stamp: b.stamp, UnixMillis: time.Now().UnixMilli(), Commands: commands}
		outcome, uncertain, err := b.node.replicate(ctx, entry.Encode())
		if err != nil {
			b.stray = b.stray || errors.Is(err, ErrOutcomeUnknown)
			return nil, err
		}
		if outcome.Superseded == nil {
			b.stray = false
			return outcome.Results, nil
		}
		// The clock was set back since this node's last start.
		b.stamp.Boot = outcome.Superseded.Boot + 1
		if uncertain {
			return nil, fmt.Errorf("%w: another run of node %s is writing", ErrOutcomeUnknown, b.stamp.Node)
		}
	}
}
