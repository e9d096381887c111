package raftsnap

import (
	"errors"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// position names a log entry.
type position struct{ index, term uint64 }

// Joined keeps the log in step with the newest snapshot, which Raft does
// not do for one that came from the leader.
type Joined struct {
	raft.SnapshotStore
	logs   raft.LogStore
	newest atomic.Pointer[position]
}

// Join first finishes what a crash during an installation left undone.
func Join(store raft.SnapshotStore, logs raft.LogStore) (*Joined, error) {
	s := &Joined{SnapshotStore: store, logs: logs}
	snapshots, err := s.List()
	if err == nil && len(snapshots) > 0 {
		err = s.join(position{snapshots[0].Index, snapshots[0].Term})
	}
	if err != nil {
		return nil, err
	}
	return s, nil
}

// join drops the entries that a snapshot covers, unless they lead up to it. Others may
// never have been committed, and this node would serve them if it came to lead.
func (s *Joined) join(end position) error {
	if newest := s.newest.Load(); newest == nil || newest.index < end.index {
		s.newest.Store(&end)
	}
	first, err := s.logs.FirstIndex()
	if err != nil || first == 0 || first > end.index {
		return err
	}
	var entry raft.Log
	if err := s.logs.GetLog(end.index, &entry); !errors.Is(err, raft.ErrLogNotFound) && (err != nil || entry.Term == end.term) {
		return err
	}
	return s.logs.DeleteRange(first, end.index)
}

// VouchFor spares an append that follows the newest snapshot Raft's check of the entry
// before it. Raft looks only in the log, so once one such append is stored, it would
// refuse a repeat and be sent the same snapshot for ever.
func (s *Joined) VouchFor(request *raft.AppendEntriesRequest) {
	newest := s.newest.Load()
	if newest != nil && len(request.Entries) > 0 && *newest == (position{request.PrevLogEntry, request.PrevLogTerm}) {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
}

// Create returns a sink that joins the log to its snapshot when it is closed.
func (s *Joined) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
	membersIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	sink, err := s.SnapshotStore.Create(version, index, term, members, membersIndex, transport)
	if err != nil {
		return nil, err
	}
	return joiningSink{SnapshotSink: sink, store: s, end: position{index, term}}, nil
}

type joiningSink struct {
	raft.SnapshotSink
	store *Joined
	end   position
}

func (s joiningSink) Close() error {
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	return s.store.join(s.end)
}
