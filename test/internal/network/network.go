// Package network stands between the nodes of a cluster, as a proxy in front of
// each peer port, and mistreats what passes. It counts what it did, so that a test
// can tell a fault that struck from one that missed.
package network

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Link is one direction between two nodes, by id.
type Link struct{ From, To string }

// Rules is what the network does wrong. The zero value does nothing.
type Rules struct {
	// Cut links hold back their bytes, whoever dialled. Like TCP, they deliver them
	// once they heal.
	Cut map[Link]bool
	// Barred links lose the connections that From dials, as behind a firewall. Those
	// that To dials still work in both directions.
	Barred map[Link]bool
	// MaxDelay bounds a random wait before each delivery.
	MaxDelay time.Duration
	// ReplyLoss is the share of forwarded writes whose reply is dropped. The connection
	// breaks soon afterwards, unless SilentLoss is set.
	ReplyLoss  float64
	SilentLoss bool
	// StallSnapshotsTo names a node that gets only the beginning of a snapshot.
	StallSnapshotsTo string
}

// Network is the set of proxies.
type Network struct {
	// These count the deliveries that each rule has affected.
	Blocked, Delayed, LostReplies, StalledSnapshots atomic.Int64

	tb      testing.TB
	ctx     context.Context
	workers sync.WaitGroup

	mu      sync.Mutex
	rules   Rules
	changed chan struct{}
}

// New returns a faultless network that lasts until the test ends.
func New(tb testing.TB) *Network {
	tb.Helper()
	ctx, cancel := context.WithCancel(context.Background())
	n := &Network{tb: tb, ctx: ctx, changed: make(chan struct{})}
	tb.Cleanup(func() {
		cancel()
		n.workers.Wait()
	})
	return n
}

// Proxy passes connections to front on to the node that listens at back.
func (n *Network) Proxy(node, front, back string) {
	n.tb.Helper()
	listener, err := net.Listen("tcp", front)
	require.NoError(n.tb, err)
	context.AfterFunc(n.ctx, func() { listener.Close() })
	n.workers.Go(func() {
		for {
			caller, err := listener.Accept()
			if err != nil {
				return
			}
			n.workers.Go(func() { n.relay(caller, node, back) })
		}
	})
}

// Change edits the rules. It must replace their maps, not write to them.
func (n *Network) Change(edit func(*Rules)) {
	n.mu.Lock()
	defer n.mu.Unlock()
	edit(&n.rules)
	close(n.changed)
	n.changed = make(chan struct{})
}

// Heal lifts every rule.
func (n *Network) Heal() { n.Change(func(r *Rules) { *r = Rules{} }) }

func (n *Network) current() (rules Rules, changed <-chan struct{}) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.rules, n.changed
}

// waitWhile reports whether holds turned false before ctx ended.
func (n *Network) waitWhile(ctx context.Context, holds func(Rules) bool) bool {
	for {
		rules, changed := n.current()
		if !holds(rules) {
			return true
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
