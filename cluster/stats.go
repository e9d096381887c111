package cluster

import (
	"os"
	"sync/atomic"
	"time"
)

// soleLeaderLease spans several health checks, so that one slow answer does not end it.
const soleLeaderLease = silenceLimit / 2

// Stats are a node's own figures. Counts begin when its process does.
type Stats struct {
	// Leader is blank if none is known.
	Leader string
	// Leading is what Raft believes, which for a moment a deposed leader does too.
	Leading bool
	// SoleLeader holds on at most one node at a time, and only once its state is current.
	SoleLeader bool

	Term, CommitIndex, AppliedIndex uint64
	// LeaderChanges counts the terms in which this node has known a leader.
	LeaderChanges uint64
	Voters        int
	// Peers says by id whether each other member answers, once that is known.
	Peers map[string]bool

	QueuedWrites int
	// LogBytes have been applied since the last snapshot.
	LogBytes uint64
	// LogFileBytes is negative if it is not known.
	LogFileBytes               int64
	Snapshots, FailedSnapshots uint64

	ForwardedWrites, ForwardedReads Forwards
}

// Forwards counts calls to the leader. One call carries a whole batch of writes or reads.
type Forwards struct {
	Succeeded, Failed uint64
	Took              time.Duration
}

type counters struct {
	leaders, snapshots, failedSnapshots atomic.Uint64
	writes, reads                       forwardCounter
}

type forwardCounter struct {
	succeeded, failed atomic.Uint64
	nanos             atomic.Int64
}

func (c *forwardCounter) count(sent time.Time, ok bool) {
	c.nanos.Add(int64(time.Since(sent)))
	if ok {
		c.succeeded.Add(1)
	} else {
		c.failed.Add(1)
	}
}

func (c *forwardCounter) read() Forwards {
	return Forwards{Succeeded: c.succeeded.Load(), Failed: c.failed.Load(), Took: time.Duration(c.nanos.Load())}
}

// Stats asks no other node.
func (n *Node) Stats() Stats {
	stats := Stats{
		Leader: n.Leader(), AppliedIndex: n.machine.Index(), LeaderChanges: n.counters.leaders.Load(), Peers: map[string]bool{},
		LogBytes: n.applier.bytes.Load(), LogFileBytes: -1,
		Snapshots: n.counters.snapshots.Load(), FailedSnapshots: n.counters.failedSnapshots.Load(),
		ForwardedWrites: n.counters.writes.read(), ForwardedReads: n.counters.reads.read(),
	}
	if file, err := os.Stat(n.dir.store.Path()); err == nil {
		stats.LogFileBytes = file.Size()
	}
	n.writes.mu.Lock()
	stats.QueuedWrites = len(n.writes.writes)
	n.writes.mu.Unlock()
	r := n.raft.Load()
	if r == nil {
		return stats
	}
	stats.Term, stats.CommitIndex, stats.Voters = r.CurrentTerm(), r.CommitIndex(), len(n.voters())
	stats.Leading = n.leadsIn(stats.Term)
	stats.SoleLeader = stats.Leading && n.leadsAlone(stats.Term)
	for _, member := range n.Members() {
		if status, dead := n.healthOf(member.ID); member.ID != n.cfg.Self.ID && (status != nil || dead) {
			stats.Peers[member.ID] = !dead
		}
	}
	return stats
}

// leadsAlone is a lease made of the health checks. A successor's election raises the term
// of a majority, so this leader's lease runs out at most soleLeaderLease later, and the
// successor lets that long pass before it takes its own.
func (n *Node) leadsAlone(term uint64) bool {
	if n.provenTerm.Load() != term || time.Since(*n.provenAt.Load()) < soleLeaderLease {
		return false
	}
	voters, agreed := n.voters(), 0
	n.health.mu.Lock()
	defer n.health.mu.Unlock()
	for _, voter := range voters {
		peer := n.health.peers[voter.ID]
		if voter.ID == n.cfg.Self.ID || peer != nil && peer.status != nil && peer.status.Term <= term && time.Since(peer.askedAt) < soleLeaderLease {
			agreed++
		}
	}
	return agreed > len(voters)/2
}
