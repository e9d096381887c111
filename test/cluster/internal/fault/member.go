package fault

import (
	"os"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
)

// command runs gantryctl as an operator would: again after a failure, which an election
// may cause, unless the change turns out to have been made.
func (r *Rig) command(through *harness.Node, made func() bool, args ...string) {
	line := "gantryctl " + strings.Join(args, " ")
	r.await(line, func() bool {
		output := through.Ctl(args...)
		if output.Code != 0 {
			r.tb.Logf("%s: %s", line, output.Stderr)
		}
		return output.Code == 0 || made()
	})
}

// lists returns whether a node counts another among the members.
func lists(n, member *harness.Node) bool {
	return slices.ContainsFunc(statusOf(n).Nodes, func(listed api.Node) bool { return listed.ID == member.ID })
}

func (r *Rig) moveLeader() {
	_, followers := r.roles()
	target := followers[0]
	r.command(followers[1], func() bool { return target.KnownLeader() == target.ID }, "cluster", "move-leader", target.ID)
}

// addAndRemove grows the cluster by a new node, then removes an old one, as often as not
// the leader. Clients stay on that node until it exits.
func (r *Rig) addAndRemove() {
	old, followers := r.roles()
	if r.coin() {
		old = followers[0]
	}
	through, newcomer := followers[1], r.newNode()
	r.Members = append(r.Members, newcomer)
	r.start(newcomer)
	r.load.Attach(newcomer.ID, newcomer.Addr)
	r.awaitListening(newcomer)
	r.command(through, func() bool { return lists(through, newcomer) }, "member", "add", newcomer.ID, newcomer.PeerAddr)
	r.awaitWrites(r.Members)

	r.load.Excuse(old.ID)
	r.command(through, func() bool { return !lists(through, old) }, "member", "remove", old.ID)
	r.Members, r.removed = without(r.Members, old), append(r.removed, old)
}

// wipeAndReplace loses a node's disk, as often as not the leader's.
func (r *Rig) wipeAndReplace() {
	victim, followers := r.roles()
	if r.coin() {
		victim = followers[0]
	}
	r.kill(victim)
	require.NoError(r.tb, os.RemoveAll(victim.DataDir))
	r.start(victim)
	r.awaitListening(victim)
	r.command(followers[1], func() bool { return statusOf(victim).Leader != "" }, "member", "replace", victim.ID)
}

func (r *Rig) awaitListening(n *harness.Node) {
	r.await(n.ID+" to listen", func() bool { return n.Get("/healthz", nil) != 0 })
}
