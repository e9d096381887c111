package raftlog

import (
	"time"

	"github.com/hashicorp/raft"
)

const (
	compactionStep = 256 // entries
	// compactionPause lets a waiting append take the log's lock.
	compactionPause = time.Millisecond
)

// compactingLog drops what a snapshot covers in small transactions, since each one
// holds up appends for as long as it takes.
type compactingLog struct {
	raft.LogStore
	applied func() uint64
}

// DeleteRange drops entries that were never applied at once. They end the log, and
// a crash between steps would leave a gap in it.
func (l compactingLog) DeleteRange(first, last uint64) error {
	for stepwise := last <= l.applied(); stepwise && first+compactionStep <= last; {
		if err := l.LogStore.DeleteRange(first, first+compactionStep-1); err != nil {
			return err
		}
		// Installing a snapshot may have left a long gap.
		next, err := l.FirstIndex()
		if err != nil || next == 0 || next > last {
			return err
		}
		first = max(first+compactionStep, next)
		time.Sleep(compactionPause)
	}
	return l.LogStore.DeleteRange(first, last)
}
