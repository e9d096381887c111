package fault

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/internal/network"
)

// kill ends the nodes at the same moment.
func (r *Rig) kill(nodes ...*harness.Node) {
	for _, n := range nodes {
		require.True(r.tb, n.Running(), "%s exited by itself", n.ID)
		n.Signal(syscall.SIGKILL)
	}
	for _, n := range nodes {
		n.Kill()
	}
}

func (r *Rig) killLeader() {
	leader, followers := r.roles()
	r.kill(leader)
	r.awaitTakeover(followers)
	r.start(leader)
}

// killFollowers kills as many as the quorum can spare.
func (r *Rig) killFollowers() {
	leader, followers := r.roles()
	spare := len(followers) / 2
	r.kill(followers[:spare]...)
	r.awaitWrites(append(followers[spare:], leader))
	for _, n := range followers[:spare] {
		r.start(n)
	}
}

// killAll brings back a bare majority first, which must hold every acknowledged write.
func (r *Rig) killAll() {
	r.kill(r.Members...)
	order, majority := shuffled(r.random, r.Members), len(r.Members)/2+1
	for i, n := range order {
		if i == majority {
			r.awaitWrites(order[:majority])
		}
		r.start(n)
	}
}

// pauseLeader resumes a leader that does not know that it was replaced.
func (r *Rig) pauseLeader() {
	leader, followers := r.roles()
	leader.Signal(syscall.SIGSTOP)
	defer leader.Signal(syscall.SIGCONT)
	r.awaitTakeover(followers)
}

// rollingRestart stops each node in turn, by SIGTERM or by draining it.
func (r *Rig) rollingRestart() {
	for _, n := range shuffled(r.random, r.Members) {
		if r.coin() {
			n.Signal(syscall.SIGTERM)
		} else {
			r.command(without(r.Members, n)[0], func() bool { return !n.Running() }, "member", "drain", n.ID, "--wait", "50ms")
		}
		require.Zero(r.tb, n.ExitCode(), "the exit code of %s", n.ID)
		r.start(n)
		r.awaitWrites(r.Members)
	}
}

// killInSnapshot tries until a dead node has left half a snapshot behind.
func (r *Rig) killInSnapshot() {
	victim := shuffled(r.random, r.Members)[0]
	r.await("a kill to fall within a snapshot", func() bool {
		r.awaitEvery(200*time.Microsecond, victim.ID+" to begin a snapshot", func() bool { return hasUnfinishedSnapshot(victim) })
		r.kill(victim)
		struck := hasUnfinishedSnapshot(victim)
		r.start(victim)
		r.awaitWrites(r.Members)
		return struck
	})
}

// killInInstall kills the receiver or the sender of a snapshot that is part of the way across.
func (r *Rig) killInInstall() {
	_, followers := r.roles()
	receiver := followers[0]
	others := without(r.Members, receiver)
	r.kill(receiver)
	r.awaitLogsTrimmed(others)
	stalled := r.Network.StalledSnapshots.Load()
	r.Network.Change(func(rules *network.Rules) { rules.StallSnapshotsTo = receiver.ID })
	r.start(receiver)
	r.await(receiver.ID+" to receive part of a snapshot", func() bool {
		return r.Network.StalledSnapshots.Load() > stalled && hasUnfinishedSnapshot(receiver)
	})
	victim := receiver
	if r.coin() {
		victim = r.leaderAmong(others)
	}
	r.kill(victim)
	r.start(victim)
}

// awaitLogsTrimmed waits until no node's log reaches back to the present. A log keeps
// some entries from before its latest snapshot, but none from before the one before.
func (r *Rig) awaitLogsTrimmed(nodes []*harness.Node) {
	seen := map[*harness.Node][]string{}
	for _, n := range nodes {
		seen[n] = snapshotsOf(n)
	}
	r.await("two new snapshots on each node", func() bool {
		return !slices.ContainsFunc(nodes, func(n *harness.Node) bool {
			fresh := slices.DeleteFunc(snapshotsOf(n), func(name string) bool { return unfinished(name) || slices.Contains(seen[n], name) })
			return len(fresh) < 2
		})
	})
}

func snapshotsOf(n *harness.Node) (names []string) {
	entries, _ := os.ReadDir(filepath.Join(n.DataDir, "snapshots"))
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	return names
}

func unfinished(snapshot string) bool { return strings.HasSuffix(snapshot, ".tmp") }

func hasUnfinishedSnapshot(n *harness.Node) bool {
	return slices.ContainsFunc(snapshotsOf(n), unfinished)
}
