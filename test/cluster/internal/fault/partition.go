package fault

import (
	"maps"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/internal/network"
)

// links returns those that lead from one set of nodes to another.
func links(from, to []*harness.Node) map[network.Link]bool {
	set := map[network.Link]bool{}
	for _, a := range from {
		for _, b := range to {
			set[network.Link{From: a.ID, To: b.ID}] = true
		}
	}
	return set
}

// impose changes the rules, and waits until they have affected so many deliveries.
func (r *Rig) impose(affected *atomic.Int64, deliveries int64, edit func(*network.Rules)) {
	before := affected.Load()
	r.Network.Change(edit)
	r.await("the network fault to strike", func() bool { return affected.Load() >= before+deliveries })
}

func (r *Rig) cut(set map[network.Link]bool) {
	r.impose(&r.Network.Blocked, 1, func(rules *network.Rules) { rules.Cut = set })
}

// isolateLeader leaves the leader in a minority: alone, or with followers that still obey it.
func (r *Rig) isolateLeader() {
	leader, followers := r.roles()
	company := r.random.IntN(len(followers) / 2)
	minority, majority := append([]*harness.Node{leader}, followers[:company]...), followers[company:]
	set := links(minority, majority)
	maps.Copy(set, links(majority, minority))
	r.cut(set)
	r.awaitTakeover(majority)
}

// partitionAll cuts every node off from every other.
func (r *Rig) partitionAll() {
	r.cut(links(r.Members, r.Members))
	for _, n := range r.Members {
		r.await(n.ID+" to lose its leader", func() bool { return n.Get("/readyz", nil) == http.StatusServiceUnavailable })
	}
}

// longOutage lasts until the nodes give up on the writes that they hold.
func (r *Rig) longOutage() {
	r.partitionAll()
	r.linger(cluster.WriteTimeout, cluster.WriteTimeout+time.Second)
}

// partitionOneWay stops what goes to one node or what comes from it: either all bytes,
// or the connections dialled in that direction.
func (r *Rig) partitionOneWay() {
	victim, followers := r.roles()
	if r.random.IntN(3) == 0 {
		victim = followers[0]
	}
	from, to := []*harness.Node{victim}, without(r.Members, victim)
	if r.coin() {
		from, to = to, from
	}
	if set := links(from, to); r.coin() {
		r.cut(set)
	} else {
		r.impose(&r.Network.Blocked, 1, func(rules *network.Rules) { rules.Barred = set })
	}
	r.linger(2*cluster.DefaultElectionTimeout, 4*cluster.DefaultElectionTimeout)
}

// delay ranges from a nuisance to round trips that outlast the leader's lease.
func (r *Rig) delay() {
	most := 20 * time.Millisecond << r.random.IntN(5)
	r.impose(&r.Network.Delayed, 20, func(rules *network.Rules) { rules.MaxDelay = most })
	r.linger(400*time.Millisecond, 800*time.Millisecond)
}

// loseReplies makes followers send writes again that the leader has already applied.
func (r *Rig) loseReplies() {
	r.impose(&r.Network.LostReplies, 10, func(rules *network.Rules) { rules.ReplyLoss = 0.5 })
}

// loseRepliesSilently leaves the followers to find out by their timeout.
func (r *Rig) loseRepliesSilently() {
	r.impose(&r.Network.LostReplies, int64(len(r.Members)), func(rules *network.Rules) { rules.ReplyLoss, rules.SilentLoss = 0.5, true })
}
