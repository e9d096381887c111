package raftlog

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestAGarbledLogEitherFailsToOpenOrStillHoldsEveryEntry(t *testing.T) {
	const entries, seed = 300, 1
	path := filepath.Join(t.TempDir(), "raft.db")
	store, err := Open(path)
	require.NoError(t, err)
	for first := uint64(1); first <= entries; first += 100 {
		var batch []*raft.Log
		for index := first; index < first+100; index++ {
			batch = append(batch, &raft.Log{Index: index, Term: 1, Data: bytes.Repeat([]byte{byte(index)}, 40)})
		}
		require.NoError(t, store.StoreLogs(batch))
	}
	require.NoError(t, store.SetUint64([]byte("CurrentTerm"), 7))
	require.NoError(t, store.Close())
	intact, err := os.ReadFile(path)
	require.NoError(t, err)
	page := os.Getpagesize()
	pages := (len(bytes.TrimRight(intact, "\x00")) + page - 1) / page

	random, refused := rand.New(rand.NewPCG(seed, 0)), 0
	for round := range 1500 {
		// Most of bolt's structure is at the start of a page.
		data, at := slices.Clone(intact), random.IntN(pages)*page+random.IntN([]int{16, 64, page}[round%3])
		data[at] ^= byte(1 + random.IntN(255))
		require.NoError(t, os.WriteFile(path, data, 0o600))
		store, err := Open(path)
		if err == nil {
			if err = store.VerifyAfter(0, "snapshots"); err == nil {
				last, _ := store.LastIndex()
				term, _ := store.GetUint64([]byte("CurrentTerm"))
				require.Equal(t, []uint64{entries, 7}, []uint64{last, term}, "seed %d, round %d, byte %d of page %d", seed, round, at%page, at/page)
			}
			require.NoError(t, store.Close())
		}
		if err != nil {
			require.ErrorContains(t, err, "gantryctl member replace")
			refused++
		}
	}
	require.Greater(t, refused, 500)
}

func TestALogThatWasOnlyWrittenAndTrimmedAlwaysOpens(t *testing.T) {
	const seed = 1
	path, random := filepath.Join(t.TempDir(), "raft.db"), rand.New(rand.NewPCG(seed, 0))
	first, last := uint64(1), uint64(0)
	for round := range 150 {
		store, err := Open(path)
		require.NoError(t, err, "seed %d, round %d", seed, round)
		require.NoError(t, store.VerifyAfter(first-1, "snapshots"))
		switch cut := random.Uint64N(last - first + 2); random.IntN(5) {
		case 0:
			require.NoError(t, store.DeleteRange(0, first+cut-1))
			first += cut
		case 1:
			require.NoError(t, store.DeleteRange(last-cut+1, last))
			last -= cut
		default:
			var batch []*raft.Log
			for largest := []int{10, 500, 20000}[random.IntN(3)]; len(batch) == 0 || random.IntN(60) > 0; {
				last++
				batch = append(batch, &raft.Log{Index: last, Term: 1, Data: make([]byte, random.IntN(largest))})
			}
			require.NoError(t, store.StoreLogs(batch))
		}
		require.NoError(t, store.Close())
	}
}
