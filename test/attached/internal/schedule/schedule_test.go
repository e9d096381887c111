package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/attached/internal/schedule"
)

func TestASeedAlwaysGivesItsOwnSchedule(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(100) {
		s := schedule.New(seed)
		require.Equal(t, s, schedule.New(seed))
		s.Seed = 0
		seen[s.String()] = true
	}
	require.Len(t, seen, 100)
}

func TestStepsKeepTheirNumbersWhenOthersAreLeftOut(t *testing.T) {
	whole := schedule.New(1)
	part := whole.Without([]int{1, 3})
	require.Equal(t, []schedule.Step{{}, whole.Steps[1], {}, whole.Steps[3]}, part.Steps[:4])
	require.Equal(t, schedule.New(1), whole)
}
