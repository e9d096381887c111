package stall

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAStallShowsFromItsEndUntilItsBacklogIsRead(t *testing.T) {
	w := NewWatch()
	w.beatAt(beat)
	require.LessOrEqual(t, w.recentAt(2*beat), beat)
	thaw := beat + 5*time.Second
	require.Equal(t, 5*time.Second, w.recentAt(thaw), "before the watch itself has woken")
	for now := thaw; now < thaw+aftermath; now += 3 * beat {
		w.beatAt(now)
		require.Equal(t, 5*time.Second, w.recentAt(now))
	}
	require.Less(t, w.recentAt(thaw+aftermath), time.Second)
}
