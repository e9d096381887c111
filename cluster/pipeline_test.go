package cluster

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestReplicationIsNotStuckAfterAFollowerRefusesAnAppend(t *testing.T) {
	leader, follower := loopbackRaftTransport(t), loopbackRaftTransport(t)
	go func() {
		for {
			select {
			case call := <-follower.Consumer():
				call.Respond(&raft.AppendEntriesResponse{Success: false}, nil)
			case <-t.Context().Done():
				return
			}
		}
	}()
	appends, err := leader.AppendEntriesPipeline("follower", follower.LocalAddr())
	require.NoError(t, err)
	defer appends.Close()

	// Like Raft, one goroutine sends until that fails, and another reads up to the refusal.
	gaveUp := make(chan struct{})
	go func() {
		defer close(gaveUp)
		for {
			if _, err := appends.AppendEntries(&raft.AppendEntriesRequest{Term: 1}, new(raft.AppendEntriesResponse)); err != nil {
				return
			}
		}
	}()
	require.False(t, (<-appends.Consumer()).Response().Success)
	select {
	case <-gaveUp:
	case <-time.After(10 * time.Second):
		require.Fail(t, "the sender is stuck, so Raft would never go back to resend")
	}
}
