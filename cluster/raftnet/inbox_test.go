package raftnet

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFollowerLearnsOfACommitOnlyForTheEntryThatTheLeaderHolds(t *testing.T) {
	f := newLoneFollower(t)
	committedAfter := func(index, term uint64) uint64 {
		f.transport.LearnCommit(t.Context(), Commit{Leader: "leader", Address: f.sender.LocalAddr(), Index: index, Term: term}, 50*time.Millisecond)
		f.append(0, position{}) // Raft takes calls in turn, so it has dealt with the news.
		return f.CommitIndex()
	}
	require.True(t, f.append(2, position{}, 1, 2))
	require.EqualValues(t, 1, committedAfter(1, 2))
	require.EqualValues(t, 1, committedAfter(2, 3), "a later leader has another entry 2")
	require.EqualValues(t, 1, committedAfter(3, 2), "entry 3 has yet to arrive")
	require.EqualValues(t, 2, committedAfter(2, 2))
}

func TestTheFirstAppendAfterASnapshotMayBeRepeated(t *testing.T) {
	f, end := newLoneFollower(t), position{index: 9, term: 2}
	f.install(end)
	require.True(t, f.append(2, end, 10, 11))
	require.True(t, f.append(2, end, 10, 11), "the first reply was lost")
	require.False(t, f.append(3, position{index: 9, term: 3}, 10), "another entry 9 is no match")
}
