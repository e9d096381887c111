package raftlog

import (
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

type recordedDeletes struct {
	raft.LogStore
	ranges [][2]uint64
}

func (r *recordedDeletes) DeleteRange(first, last uint64) error {
	r.ranges = append(r.ranges, [2]uint64{first, last})
	return r.LogStore.DeleteRange(first, last)
}

func TestOnlyAppliedEntriesAreDeletedInSteps(t *testing.T) {
	const last = 2*compactionStep + 1
	for applied, want := range map[uint64][][2]uint64{
		last:     {{1, compactionStep}, {compactionStep + 1, 2 * compactionStep}, {last, last}},
		last - 1: {{1, last}},
	} {
		store := &recordedDeletes{LogStore: raft.NewInmemStore()}
		for index := range uint64(last + 1) {
			require.NoError(t, store.StoreLog(&raft.Log{Index: index + 1}))
		}
		require.NoError(t, compactingLog{store, func() uint64 { return applied }}.DeleteRange(1, last))
		require.Equal(t, want, store.ranges)
	}
}
