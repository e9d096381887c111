package cluster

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

func TestTheFirstAppendAfterASnapshotMayBeRepeated(t *testing.T) {
	f, end := newLoneFollower(t), position{index: 9, term: 2}
	f.install(end)
	require.True(t, f.append(2, end, 10, 11))
	require.True(t, f.append(2, end, 10, 11), "the first reply was lost")
	require.False(t, f.append(3, position{index: 9, term: 3}, 10), "another entry 9 is no match")
}

func TestAnInstalledSnapshotDropsOnlyEntriesThatDoNotLeadUpToIt(t *testing.T) {
	for end, wantFirst := range map[position]uint64{{index: 9, term: 2}: 0, {index: 2, term: 2}: 3, {index: 2, term: 1}: 1} {
		f := newLoneFollower(t)
		require.True(t, f.append(1, position{}, 1, 2, 3))
		f.install(end)
		if wantFirst > 0 {
			require.NoError(t, f.logs.GetLog(wantFirst, new(raft.Log)), "%+v", end)
		}
		for index := uint64(1); index <= 3 && index != wantFirst; index++ {
			require.ErrorIs(t, f.logs.GetLog(index, new(raft.Log)), raft.ErrLogNotFound, "%+v", end)
		}
	}
}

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

func TestAnAppendIsBoundedInBytesButNeverEmpty(t *testing.T) {
	half, huge := &raft.Log{Data: make([]byte, maxAppendBytes/2)}, &raft.Log{Data: make([]byte, maxAppendBytes+1)}
	require.Len(t, firstThatFit([]*raft.Log{half, half}), 2)
	require.Len(t, firstThatFit([]*raft.Log{half, half, half}), 2)
	require.Len(t, firstThatFit([]*raft.Log{huge, half}), 1)
}
