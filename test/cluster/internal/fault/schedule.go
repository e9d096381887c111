package fault

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gantrymq/gantry/test/internal/network"
)

// Fault is one way to break the cluster.
type Fault struct {
	Name   string
	inject func(*Rig)
	// noisy adds a slow and lossy network to it.
	noisy bool
}

// lethal lists the faults that end processes.
func lethal() []Fault {
	return []Fault{
		{Name: "kill-leader", inject: (*Rig).killLeader},
		{Name: "kill-follower", inject: (*Rig).killFollowers},
		{Name: "kill-all", inject: (*Rig).killAll},
		{Name: "kill-in-snapshot", inject: (*Rig).killInSnapshot},
		{Name: "kill-in-install", inject: (*Rig).killInInstall},
		{Name: "rolling-restart", inject: (*Rig).rollingRestart},
		{Name: "add-and-remove", inject: (*Rig).addAndRemove},
		{Name: "wipe-and-replace", inject: (*Rig).wipeAndReplace},
	}
}

// survivable lists the faults that every process lives through.
func survivable() []Fault {
	return []Fault{
		{Name: "pause-leader", inject: (*Rig).pauseLeader},
		{Name: "isolate-leader", inject: (*Rig).isolateLeader},
		{Name: "partition-all", inject: (*Rig).partitionAll},
		{Name: "one-way-partition", inject: (*Rig).partitionOneWay},
		{Name: "delay", inject: (*Rig).delay},
		{Name: "lose-replies", inject: (*Rig).loseReplies},
		{Name: "move-leader", inject: (*Rig).moveLeader},
	}
}

// Schedule yields every quick fault once, and then faults of all kinds until duration has
// passed. Survivable ones come last, since a restart would hide what a node has leaked.
func Schedule(seed uint64, duration time.Duration) iter.Seq[Fault] {
	return func(yield func(Fault) bool) {
		random, began := rand.New(rand.NewPCG(seed, ^uint64(0))), time.Now()
		once := func(faults []Fault) bool {
			return !slices.ContainsFunc(shuffled(random, faults), func(f Fault) bool { return !yield(f) })
		}
		repeat := func(faults []Fault, until time.Duration) bool {
			for {
				for _, f := range shuffled(random, faults) {
					if time.Since(began) >= until {
						return true
					}
					if f.noisy = random.IntN(3) == 0; !yield(f) {
						return false
					}
				}
			}
		}
		slow := []Fault{{Name: "long-outage", inject: (*Rig).longOutage}, {Name: "lose-replies-silently", inject: (*Rig).loseRepliesSilently}}
		_ = once(lethal()) &&
			repeat(slices.Concat(lethal(), survivable(), slow), duration*3/4) &&
			once(survivable()) &&
			repeat(survivable(), duration)
	}
}

// Inject runs a fault, and returns once the cluster has recovered.
func (r *Rig) Inject(f Fault) {
	if f.noisy {
		r.Network.Change(func(rules *network.Rules) { rules.MaxDelay, rules.ReplyLoss = 10*time.Millisecond, 0.03 })
	}
	f.inject(r)
	r.Settle()
}
