package raftnet

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestAStalledSnapshotFreesRaftAndIsAnsweredOnlyWhenItsStreamEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		stream, leader := io.Pipe()
		replies := make(chan raft.RPCResponse, 1)
		call := abandonOnStall(ctx, raft.RPC{Reader: io.MultiReader(strings.NewReader("half"), stream), RespChan: replies})
		received, err := io.ReadAll(call.Reader)
		require.ErrorIs(t, err, errSenderStalled)
		require.Equal(t, "half", string(received))
		call.Respond(nil, err)
		synctest.Wait()
		require.Empty(t, replies)
		leader.Close()
		require.ErrorIs(t, (<-replies).Error, errSenderStalled)
	})
}

func TestAWriteToAPeerThatNeverReadsEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		conn, _ := net.Pipe()
		_, err := impatientConn{conn}.Write([]byte("snapshot"))
		require.ErrorIs(t, err, io.ErrClosedPipe)
	})
}
