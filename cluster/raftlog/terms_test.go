package raftlog

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAVoteThatWasHalfStoredNamesNoCandidate(t *testing.T) {
	stored, err := Open(filepath.Join(t.TempDir(), "raft.db"))
	require.NoError(t, err)
	defer stored.Close()
	store := termStore{Store: stored, log: &overlappedLog{}}
	require.NoError(t, store.SetUint64([]byte(voteTermKey), 1))
	require.NoError(t, store.Set([]byte(voteCandidateKey), []byte("n2")))
	require.NoError(t, store.SetUint64([]byte(voteTermKey), 2))
	candidate, err := store.Get([]byte(voteCandidateKey))
	require.NoError(t, err)
	require.Empty(t, candidate)
}
