package verdict

import (
	"bufio"
	"fmt"
	"io"
)

// Raft keeps up to three idle connections to each peer, which a new cluster has not yet
// opened. Each costs a descriptor at both ends, and two goroutines where it was accepted.
const allowancePerPeer = 6

// Usage is what a node holds on to.
type Usage struct{ Goroutines, Descriptors int }

// ReadUsage reads a node's /metrics.
func ReadUsage(metrics io.Reader) (Usage, error) {
	var u Usage
	lines := bufio.NewScanner(metrics)
	for lines.Scan() {
		// Any other line fails to match, and changes nothing.
		_, _ = fmt.Sscanf(lines.Text(), "go_goroutines %d", &u.Goroutines)
		_, _ = fmt.Sscanf(lines.Text(), "process_open_fds %d", &u.Descriptors)
	}
	if lines.Err() == nil && (u.Goroutines == 0 || u.Descriptors == 0) {
		return u, fmt.Errorf("the metrics lack go_goroutines or process_open_fds: %+v", u)
	}
	return u, lines.Err()
}

// Max returns the larger of each count.
func (u Usage) Max(other Usage) Usage {
	return Usage{Goroutines: max(u.Goroutines, other.Goroutines), Descriptors: max(u.Descriptors, other.Descriptors)}
}

// Leak reports an idle node that holds more than one did when the cluster was new.
func (u Usage) Leak(fresh Usage, peers int) error {
	allowance := allowancePerPeer * peers
	if u.Goroutines > fresh.Goroutines+allowance || u.Descriptors > fresh.Descriptors+allowance {
		return fmt.Errorf("it holds %+v when idle, over %d more than the %+v of a new node", u, allowance, fresh)
	}
	return nil
}
