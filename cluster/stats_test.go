package cluster_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestALeaderThatHearsFromNoMajorityIsNotSoleThoughRaftHasYetToDeposeIt(t *testing.T) {
	leader, follower, _ := startNodes(t, nil)
	require.Eventually(t, func() bool { return leader.Stats().SoleLeader }, patience, poll)
	require.False(t, follower.Stats().SoleLeader)

	leader.setTamper(func(_, method string, call func() ([]byte, error)) ([]byte, error) {
		if method == "status" {
			return nil, errors.New("cut off")
		}
		return call()
	})
	require.Eventually(t, func() bool {
		stats := leader.Stats()
		return stats.Leading && !stats.SoleLeader
	}, patience, poll)
}
