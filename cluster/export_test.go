package cluster

import "time"

// AppendUnchecked puts bytes in the leader's log, as a later version might.
func (n *Node) AppendUnchecked(data []byte) { n.raft.Load().Apply(data, time.Second) }

// LogSpan returns the first and last index in the log on disk.
func (n *Node) LogSpan() (first, last uint64) {
	first, _ = n.dir.store.FirstIndex()
	last, _ = n.dir.store.LastIndex()
	return first, last
}

// The bounds of the write queue.
const (
	MaxQueuedWrites = maxQueuedWrites
	MarkerReserve   = markerReserve
)
