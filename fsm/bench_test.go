package fsm

import (
	"bytes"
	"fmt"
	"io"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkMillionOffsets times each step of an import, in its usual shape and its worst.
func BenchmarkMillionOffsets(b *testing.B) {
	for _, queues := range []int{16, 1} {
		rows := make([]Row, 1_000_000/queues)
		for i := range rows {
			rows[i] = Row{key(fmt.Sprint("group-", i/10), fmt.Sprint("topic-", i%1000), 0).RowKey, make([]int64, queues)}
		}
		load := Load{Kind: ChangeImport, Tables: EncodeTables(nil, nil, rows)}
		var r *replica
		var snapshot []byte
		step := func(name string, run func()) {
			b.Run(fmt.Sprintf("%d queues a row/%s", queues, name), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					run()
				}
			})
		}
		step("apply", func() {
			r = newReplica(b)
			entries, err := Split([]Command{load}, 512<<10)
			require.NoError(b, err)
			for _, entry := range entries {
				r.applyAll(entry...)
			}
		})
		step("snapshot", func() { require.NoError(b, r.View().WriteSnapshot(io.Discard)) })
		snapshot = snapshotOf(b, r.View())
		step("restore", func() { require.NoError(b, New().Restore(bytes.NewReader(snapshot))) })
	}
}
