package cluster

import (
	"errors"
	"sync/atomic"

	"github.com/hashicorp/raft"
)

// position names a log entry.
type position struct{ index, term uint64 }

// joinedSnapshots keeps the log in step with the newest snapshot, which Raft does
// not do for one that came from the leader.
type joinedSnapshots struct {
	raft.SnapshotStore
	logs   raft.LogStore
	newest atomic.Pointer[position]
}

// joinNewest finishes what a crash during an installation left undone.
func (s *joinedSnapshots) joinNewest() error {
	snapshots, err := s.List()
	if err != nil || len(snapshots) == 0 {
		return err
	}
	return s.join(position{snapshots[0].Index, snapshots[0].Term})
}

// join drops the entries that a snapshot covers, unless they lead up to it. Others may
// never have been committed, and this node would serve them if it came to lead.
func (s *joinedSnapshots) join(end position) error {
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

// vouchFor spares an append that follows the newest snapshot Raft's check of the entry
// before it. Raft looks only in the log, so once one such append is stored, it would
// refuse a repeat and be sent the same snapshot for ever.
func (s *joinedSnapshots) vouchFor(request *raft.AppendEntriesRequest) {
	newest := s.newest.Load()
	if newest != nil && len(request.Entries) > 0 && *newest == (position{request.PrevLogEntry, request.PrevLogTerm}) {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
}

func (s *joinedSnapshots) Create(version raft.SnapshotVersion, index, term uint64, members raft.Configuration,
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
	store *joinedSnapshots
	end   position
}

func (s joiningSink) Close() error {
	if err := s.SnapshotSink.Close(); err != nil {
		return err
	}
	return s.store.join(s.end)
}
