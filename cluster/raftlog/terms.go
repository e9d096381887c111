package raftlog

import (
	"runtime"
)

// Raft's names for the two halves of a vote.
const (
	voteTermKey      = "LastVoteTerm"
	voteCandidateKey = "LastVoteCand"
)

// termStore is the Store as a running Raft uses it for terms and votes.
type termStore struct {
	*Store
	log     *overlappedLog
	started func() bool
}

// SetUint64 ends its goroutine if the write fails. Raft would panic, and bury
// the message that names the file and the remedy.
func (s termStore) SetUint64(key []byte, value uint64) error {
	if stored, err := s.GetUint64(key); err == nil && stored == value {
		return nil // Raft rewrites its term when it starts, which a full disk may refuse.
	}
	err := s.log.awaitAll()
	if err == nil && string(key) == voteTermKey {
		// Raft stores the candidate next. After a crash between, the last one would seem to have this vote.
		err = s.Set([]byte(voteCandidateKey), nil)
	}
	if err == nil {
		err = s.Store.SetUint64(key, value)
	}
	if err != nil && s.started() {
		runtime.Goexit()
	}
	return err
}
