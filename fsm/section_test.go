package fsm

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAChangeLargerThanABlockIsStoredAsIfEncodedWhole(t *testing.T) {
	s := newState()
	for _, rows := range []int{1, blockSize / 4, 2} {
		change := Change{Kind: ChangeImport}
		for i := range rows {
			change.replaceRow(s, rowOf(fmt.Sprint("group-", i)).RowKey, []int64{int64(i), 7}, false)
		}
		s.record(change)
	}
	var whole [][]byte
	for change := range s.changes.all() {
		whole = append(whole, appendRowChanges(appendJSON(nil, change), change.Rows))
	}
	require.Greater(t, len(whole[1]), 3*blockSize)

	snapshot := snapshotOf(t, s)
	in := blockReader{in: bytes.NewReader(snapshot[len(snapshotMagic):])}
	var blocks [][]byte
	for block, err := in.read(); err == nil; block, err = in.read() {
		blocks = append(blocks, slices.Clone(block))
	}
	want := [][]byte{[]byte("changes"), slices.Concat(whole[0], whole[1]), whole[2], {}, {}}
	require.True(t, slices.EqualFunc(want, blocks[len(blocks)-len(want):], bytes.Equal))
}
