package cluster

import (
	"io"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestReplicationIsNotStuckAfterAFollowerRefusesAnAppend(t *testing.T) {
	listen := func() *raft.NetworkTransport {
		transport, err := raft.NewTCPTransport("127.0.0.1:0", nil, raftPoolSize, raftTimeout, io.Discard)
		require.NoError(t, err)
		t.Cleanup(func() { transport.Close() })
		return transport
	}
	leader, follower := raftTransport{NetworkTransport: listen(), node: &Node{ctx: t.Context()}}, listen()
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
