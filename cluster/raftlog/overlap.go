package raftlog

import (
	"slices"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// overlappedLog lets a leader send entries while it still writes them, which halves
// the syncs that a commit waits for in series (Ongaro's thesis, 10.2.1).
//
// Raft counts the leader's copy as soon as StoreLogs returns. That is harmless because:
//   - with several voters a commit also needs a follower's reply, and the transport
//     holds that back until Log.AwaitSent returns;
//   - the node acknowledges nothing as a follower before it has stored a new term,
//     and that waits for the write too.
type overlappedLog struct {
	raft.LogStore
	// mayOverlap reports whether this node leads, and is not the only voter.
	mayOverlap func() bool
	spawn      func(func())
	latest     atomic.Pointer[logWrite] // Every earlier write has succeeded.
}

type logWrite struct {
	first uint64
	done  chan struct{}
	err   error
}

// awaitStored returns once no entry up to index is on its way to the disk.
func (l *overlappedLog) awaitStored(index uint64) error {
	write := l.latest.Load()
	if write == nil || index < write.first {
		return nil
	}
	<-write.done
	return write.err
}

func (l *overlappedLog) awaitAll() error { return l.awaitStored(^uint64(0)) }

func (l *overlappedLog) StoreLog(entry *raft.Log) error { return l.StoreLogs([]*raft.Log{entry}) }

func (l *overlappedLog) StoreLogs(entries []*raft.Log) error {
	if err := l.awaitAll(); err != nil {
		return err
	}
	// A change of members may leave this node the only voter.
	changesMembers := slices.ContainsFunc(entries, func(e *raft.Log) bool { return e.Type == raft.LogConfiguration })
	if changesMembers || !l.mayOverlap() {
		return l.LogStore.StoreLogs(entries)
	}
	write := &logWrite{first: entries[0].Index, done: make(chan struct{})}
	l.latest.Store(write)
	l.spawn(func() {
		defer close(write.done)
		write.err = l.LogStore.StoreLogs(entries)
	})
	return nil
}

func (l *overlappedLog) GetLog(index uint64, entry *raft.Log) error {
	if err := l.awaitStored(index); err != nil {
		return err
	}
	return l.LogStore.GetLog(index, entry)
}

func (l *overlappedLog) LastIndex() (uint64, error) {
	if err := l.awaitAll(); err != nil {
		return 0, err
	}
	return l.LogStore.LastIndex()
}

func (l *overlappedLog) DeleteRange(first, last uint64) error {
	if err := l.awaitStored(last); err != nil {
		return err
	}
	return l.LogStore.DeleteRange(first, last)
}
