package channels

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAFollowerStartsOverOnlyIfItMissedAForgottenRemoval(t *testing.T) {
	j := newJournal()
	kept, removed := change{Key: Key{Conn: 1}, Channel: &Channel{}}, change{Key: Key{Conn: 2}, Channel: &Channel{}}
	j.record(kept)
	j.record(removed)
	behind := j.after(position{}).Next
	j.record(change{Key: removed.Key})
	caughtUp := j.after(behind)
	require.False(t, caughtUp.Fresh)
	require.Equal(t, []change{{Key: removed.Key}}, caughtUp.Changes)

	j.forgetRemovals(time.Now().Add(2 * removalMemory))
	require.Equal(t, page{Next: caughtUp.Next}, j.after(caughtUp.Next))
	again := j.after(behind)
	require.True(t, again.Fresh)
	require.Equal(t, []change{kept}, again.Changes)
	require.False(t, j.after(again.Next).Fresh)
}

func TestTheJournalHoldsOneChangePerChannel(t *testing.T) {
	j := newJournal()
	for conn := range uint64(100) {
		j.record(change{Channel: &Channel{}})
		j.record(change{Key: Key{Conn: conn + 1}})
	}
	j.forgetRemovals(time.Now().Add(2 * removalMemory))
	require.Equal(t, 1, j.changes.Len())
	require.Len(t, j.revisions, 1)
	require.Empty(t, j.removals)
}
