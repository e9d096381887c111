// Package fault breaks a cluster of real processes, and mends it again. Each fault
// waits for evidence that it struck, and fails the test if none comes.
package fault

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/internal/network"
)

// snapshotEntries brings a snapshot about every second, so that a node which was
// away catches up sometimes from the log and sometimes from a snapshot.
const snapshotEntries = 128

// Load is the traffic on the cluster, by node id.
type Load interface {
	Attach(id, address string)
	// Excuse announces that the node is about to leave the cluster.
	Excuse(id string)
	Detach(id string)
	WroteSince(id string, moment time.Time) bool
}

// Rig is a cluster whose peer connections run through a network that it controls.
// Only the test's own goroutine may use it.
type Rig struct {
	Cluster *harness.Cluster
	Network *network.Network
	// Members are the nodes that belong to the cluster now.
	Members []*harness.Node

	tb      testing.TB
	load    Load
	random  *rand.Rand
	removed []*harness.Node // not yet seen to exit
}

// NewRig starts a cluster, and leaves it to the caller to attach the load.
func NewRig(tb testing.TB, size int, seed uint64, load Load) *Rig {
	tb.Helper()
	r := &Rig{Cluster: harness.NewCluster(tb, 0), Network: network.New(tb), tb: tb, load: load, random: rand.New(rand.NewPCG(seed, 0))}
	for range size {
		r.Members = append(r.Members, r.newNode())
	}
	for _, n := range r.Members {
		r.start(n)
	}
	r.Cluster.Start()
	return r
}

// newNode lays out a node whose PeerAddr is that of its proxy.
func (r *Rig) newNode() *harness.Node {
	// Ids of one width cannot be mistaken for a part of each other.
	n := r.Cluster.NewNode(fmt.Sprintf("n%03d", len(r.Cluster.Nodes)+1))
	hidden := harness.FreeAddress(r.tb)
	n.Flags = []string{"--peer-listen", hidden, "--snapshot-entries", fmt.Sprint(snapshotEntries)}
	r.Network.Proxy(n.ID, n.PeerAddr, hidden)
	return n
}

func (r *Rig) start(n *harness.Node) {
	var peers []string
	for _, member := range r.Members {
		peers = append(peers, member.ID+"="+member.PeerAddr)
	}
	n.Peers = strings.Join(peers, ",")
	n.Start()
}

// Settle ends every fault, and waits until each member takes writes again.
func (r *Rig) Settle() {
	r.Network.Heal()
	r.awaitWrites(r.Members)
	r.await("a healthy cluster of voters", func() bool {
		status := statusOf(r.Members[0])
		return status.Healthy && len(status.Nodes) == len(r.Members) && !slices.ContainsFunc(status.Nodes, func(n api.Node) bool { return !n.Voter })
	})
	r.removed = slices.DeleteFunc(r.removed, func(n *harness.Node) bool {
		gone := !n.Running()
		if gone {
			r.load.Detach(n.ID)
		}
		return gone
	})
}

// AwaitRemoved waits for the nodes that were removed to exit by themselves.
func (r *Rig) AwaitRemoved() {
	for _, n := range r.removed {
		r.await(n.ID+" to exit after its removal", func() bool { return !n.Running() })
	}
}

func (r *Rig) await(what string, happened func() bool) {
	r.tb.Helper()
	r.awaitEvery(harness.Poll, what, happened)
}

func (r *Rig) awaitEvery(interval time.Duration, what string, happened func() bool) {
	r.tb.Helper()
	for deadline := time.Now().Add(harness.Patience); !happened(); time.Sleep(interval) {
		require.False(r.tb, time.Now().After(deadline), "gave up waiting for %s", what)
	}
}

// awaitWrites waits until each node has acknowledged a write sent from now on.
func (r *Rig) awaitWrites(nodes []*harness.Node) {
	now := time.Now()
	for _, n := range nodes {
		r.await("a write through "+n.ID, func() bool {
			require.True(r.tb, n.Running(), "%s exited by itself", n.ID)
			return r.load.WroteSince(n.ID, now)
		})
	}
}

// leaderAmong waits until a majority confirms one of the nodes as its leader.
func (r *Rig) leaderAmong(nodes []*harness.Node) *harness.Node {
	found := -1
	r.await("a leader among "+strings.Join(idsOf(nodes), ", "), func() bool {
		var leader api.Leader
		if nodes[0].Get("/v1/cluster/leader", &leader) == http.StatusOK {
			found = slices.Index(idsOf(nodes), leader.ID)
		}
		return found >= 0
	})
	return nodes[found]
}

// roles returns the leader, and the followers in random order.
func (r *Rig) roles() (leader *harness.Node, followers []*harness.Node) {
	leader = r.leaderAmong(r.Members)
	return leader, shuffled(r.random, without(r.Members, leader))
}

// awaitTakeover waits until the nodes have a leader of their own, and take writes.
func (r *Rig) awaitTakeover(nodes []*harness.Node) {
	r.leaderAmong(nodes)
	r.awaitWrites(nodes)
	// A stale read can be told only from a write that ended before it began.
	r.linger(150*time.Millisecond, 300*time.Millisecond)
}

// linger lets a fault go on for a random time.
func (r *Rig) linger(least, most time.Duration) {
	time.Sleep(least + time.Duration(r.random.Int64N(int64(most-least))))
}

func (r *Rig) coin() bool { return r.random.IntN(2) == 0 }

func statusOf(n *harness.Node) (status api.Cluster) {
	n.Get("/v1/cluster", &status)
	return status
}

func idsOf(nodes []*harness.Node) []string {
	var ids []string
	for _, n := range nodes {
		ids = append(ids, n.ID)
	}
	return ids
}

func without(nodes []*harness.Node, unwanted *harness.Node) []*harness.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n *harness.Node) bool { return n == unwanted })
}

func shuffled[T any](random *rand.Rand, items []T) []T {
	items = slices.Clone(items)
	random.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}
