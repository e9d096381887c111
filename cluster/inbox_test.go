package cluster

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAFollowerLearnsOfACommitOnlyForTheEntryThatTheLeaderHolds(t *testing.T) {
	f := newLoneFollower(t)
	committedAfter := func(point readPoint) uint64 {
		f.transport.node.learnCommit(t.Context(), f.logs, f.leader, point)
		f.append(0, position{}) // Raft takes calls in turn, so it has dealt with the news.
		return f.CommitIndex()
	}
	require.True(t, f.append(2, position{}, 1, 2))
	require.EqualValues(t, 1, committedAfter(readPoint{Committed: 1, Term: 2}))
	require.EqualValues(t, 1, committedAfter(readPoint{Committed: 2, Term: 3}), "a later leader has another entry 2")
	require.EqualValues(t, 1, committedAfter(readPoint{Committed: 3, Term: 2}), "entry 3 has yet to arrive")
	require.EqualValues(t, 2, committedAfter(readPoint{Committed: 2, Term: 2}))
}
