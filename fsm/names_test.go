package fsm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// A member of level 2 stops at an entry that it cannot read.
func TestWhatTheLastReleaseCannotReadWaitsForTheUpgrade(t *testing.T) {
	reset := func(group, topic string) Command {
		return ResetOffsets{Offsets: []QueueOffset{{key(group, topic, 0), 1}}}
	}
	for _, c := range []struct {
		Command
		want int
	}{
		{CloneOffsets{Source: "a", Target: "b", Topic: "t"}, 1},
		{CloneOffsets{Source: "a.b", Target: "b"}, 3},
		{CloneOffsets{Source: "a", Target: "b", Topic: "%RETRY%a+t"}, 3},
		{CloneOffsets{Source: "a", Target: "b", Topic: "t", AlsoTopics: []string{"u"}}, 3},
		{reset("a", "t.u"), 1},
		{reset("a.b", "t"), 3},
	} {
		require.NoError(t, c.Validate())
		require.Equal(t, c.want, LevelOf(c.Command), "%+v", c.Command)
	}
}
