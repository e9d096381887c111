package attach

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

func TestOnlyAnInterruptedRoundIsRetriedAndNotForever(t *testing.T) {
	stale := &fsm.Refusal{Reason: fsm.StalePlan}
	for name, c := range map[string]struct {
		failure          error
		failures, rounds int
		want             error
	}{
		"a burst of changes":  {stale, 3, 4, nil},
		"changes without end": {stale, 100, 8, stale},
		"a silent broker":     {remoting.ErrTimeout, 100, 1, remoting.ErrTimeout},
	} {
		rounds := 0
		err := retryInterrupted(func() error {
			if rounds++; rounds <= c.failures {
				return c.failure
			}
			return nil
		})
		require.Equal(t, c.want, err, name)
		require.Equal(t, c.rounds, rounds, name)
	}
}
