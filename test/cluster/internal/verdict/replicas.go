package verdict

import (
	"errors"
	"fmt"
	"sync"

	"github.com/gantrymq/gantry/admin/api"
)

// Replicas compares every state hash that it is shown with the first one seen at
// the same index, however long ago.
type Replicas struct {
	mu          sync.Mutex
	first       map[uint64]api.Node
	comparisons int
	differences []error
}

// Observe takes the nodes of a status that was asked for with hashes.
func (r *Replicas) Observe(nodes []api.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.first == nil {
		r.first = map[uint64]api.Node{}
	}
	for _, node := range nodes {
		if node.StateHash == "" {
			continue
		}
		first, seen := r.first[node.AppliedIndex]
		if !seen {
			r.first[node.AppliedIndex] = node
			continue
		}
		if first.ID != node.ID {
			r.comparisons++
		}
		const mostReported = 5
		if first.StateHash != node.StateHash && len(r.differences) < mostReported {
			r.differences = append(r.differences, fmt.Errorf("at index %d, %s had state %s and %s had %s",
				node.AppliedIndex, first.ID, first.StateHash, node.ID, node.StateHash))
		}
	}
}

// Err reports the first indexes at which states differed.
func (r *Replicas) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(r.differences...)
}

// Comparisons counts those between two different nodes.
func (r *Replicas) Comparisons() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.comparisons
}
