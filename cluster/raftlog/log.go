package raftlog

import (
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/internal/wait"
)

// cacheEntries spares replication most reads from disk.
const cacheEntries = 128

// Config is what a Log needs of its node.
type Config struct {
	// Applied returns the index of the last entry that the state holds.
	Applied func() uint64
	// LeadsOthers reports whether this node leads, and is not the only voter.
	LeadsOthers func() bool
	// Started reports whether raft.NewRaft has returned.
	Started func() bool
	// Spawn runs a write in a goroutine that ends before the Store is closed.
	Spawn func(func())
}

// Log is a Store as a running Raft uses it. From the top, it signals appends, caches
// them, overlaps them with sending, and compacts in steps.
type Log struct {
	raft.LogStore
	overlap *overlappedLog
	terms   termStore
	stored  chan struct{}
}

// New stacks a Log on store. Raft must also be given its Terms, and a transport that
// calls AwaitSent: without either, an entry could commit before a quorum has it on disk.
func New(store *Store, cfg Config) (*Log, error) {
	overlap := &overlappedLog{LogStore: compactingLog{store, cfg.Applied}, mayOverlap: cfg.LeadsOthers, spawn: cfg.Spawn}
	cache, err := raft.NewLogCache(cacheEntries, overlap)
	if err != nil {
		return nil, err
	}
	terms := termStore{Store: store, log: overlap, started: cfg.Started}
	return &Log{LogStore: cache, overlap: overlap, terms: terms, stored: make(chan struct{}, 1)}, nil
}

// Terms returns the store for Raft's term and vote.
func (l *Log) Terms() raft.StableStore { return l.terms }

// StoreLogs wakes AwaitEntry.
func (l *Log) StoreLogs(entries []*raft.Log) error {
	defer wait.Nudge(l.stored)
	return l.LogStore.StoreLogs(entries)
}

// AwaitSent returns once no entry of an append is on its way to this node's disk.
func (l *Log) AwaitSent(request *raft.AppendEntriesRequest) error {
	if len(request.Entries) == 0 {
		return nil
	}
	return l.overlap.awaitStored(request.Entries[len(request.Entries)-1].Index)
}

// AwaitEntry reports whether the log has an entry, or gets it within patience. Only
// one goroutine may call it.
func (l *Log) AwaitEntry(index, term uint64, patience time.Duration) bool {
	for late := time.After(patience); !l.has(index, term); {
		select {
		case <-l.stored:
		case <-late:
			return false
		}
	}
	return true
}

func (l *Log) has(index, term uint64) bool {
	var entry raft.Log
	return l.GetLog(index, &entry) == nil && entry.Term == term
}
