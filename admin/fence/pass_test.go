package fence

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

// A lite-pull consumer fetches ahead of its application, and commits its old
// offset until the application has polled.
func TestFetchingPastAResetDoesNotLetTheOldOffsetBack(t *testing.T) {
	const old, target = 41, 7
	for name, c := range map[string]struct {
		fetched, commit int64
		passes          bool
	}{
		"the old offset, before any message":     {target, old, false},
		"the old offset, with a message fetched": {target + 1, old, false},
		"a consumed message":                     {target + 1, target + 1, true},
		"the old offset, reached again":          {old, old, true},
	} {
		t.Run(name, func(t *testing.T) {
			passes, key := Passes{Report: func(fsm.QueueKey, uint64, bool) {}}, fsm.NewQueueKey("broker-a", "billing", "orders", 0)
			f := fsm.Fence{Epoch: 5, Replaced: []int64{old}, Blocks: true}
			for _, offset := range []int64{target, c.fetched} {
				require.True(t, passes.Admits(Pull{Key: key, Offset: offset, Commit: fsm.NoOffset}, f, target))
			}
			passes.Committing(key, c.commit)
			require.Equal(t, c.passes, passes.Passed(key) == f.Epoch)
		})
	}
}
