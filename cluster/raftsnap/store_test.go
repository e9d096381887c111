package raftsnap

import (
	"bytes"
	"io"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

// The sync finds the file by Raft's layout, so this fails if that changes.
func TestASnapshotIsSyncedWhileItIsWritten(t *testing.T) {
	store, err := Open(t.TempDir(), hclog.NewNullLogger())
	require.NoError(t, err)
	sink, err := store.Create(raft.SnapshotVersionMax, 1, 1, raft.Configuration{}, 1, nil)
	require.NoError(t, err)
	data := bytes.Repeat([]byte{7}, snapshotSyncStep+1)
	for _, part := range [][]byte{data[:snapshotSyncStep], data[snapshotSyncStep:]} {
		_, err = sink.Write(part)
		require.NoError(t, err)
	}
	require.Equal(t, 1, sink.(*steadySink).unsynced)
	require.NoError(t, sink.Close())

	_, file, err := store.Open(sink.ID())
	require.NoError(t, err)
	defer file.Close()
	stored, err := io.ReadAll(file)
	require.NoError(t, err)
	require.True(t, bytes.Equal(data, stored))
}
