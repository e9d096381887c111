package attach

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/sorted"
)

const (
	// syncTimeout is what a change waits for a poll of the brokers, before and after.
	syncTimeout = 2 * time.Second
	// overduePoll is how late a poll may be, though none has failed, before the ends that the
	// last one found no longer count as known.
	overduePoll = time.Minute
)

// Brokers is [admin.Brokers] for real ones.
type Brokers struct{ *Reconciler }

// Names returns the broker names whose master has been registered.
func (rc Brokers) Names(state *fsm.State) []string { return state.BrokerNames() }

// Health asks the leader. If that gives no answer, no broker counts as up.
func (rc Brokers) Health(ctx context.Context, state *fsm.State) admin.Health {
	polls, err := rc.askLeader(ctx, syncRequest{})
	return rc.health(state, polls, err)
}

// LocalHealth has no polls to go by unless this node leads.
func (rc Brokers) LocalHealth(state *fsm.State) admin.Health {
	return rc.health(state, rc.localStatus(), nil)
}

func (rc Brokers) health(state *fsm.State, polls map[string]pollStatus, unknown error) admin.Health {
	failure := rc.Directory.Failure()
	h := admin.Health{Brokers: map[string]admin.BrokerHealth{}, NameServersUp: new(failure == nil)}
	for _, name := range sorted.Set(append(state.BrokerNames(), rc.Directory.Names()...)) {
		known, _ := state.Broker(name)
		last := polls[name]
		b := admin.BrokerHealth{
			Broker: known, ListedCluster: cmp.Or(known.Cluster, rc.Directory.Listing(name).Cluster), Hold: rc.held(known),
			LastPoll: last.LastPoll, Problem: last.Problem, Hangs: last.Hangs, UnseenSlaves: last.UnseenSlaves, Starts: last.Starts,
		}
		if unknown != nil {
			b.Problem = unknown.Error()
		}
		b.Up = b.Problem == "" && time.Since(b.LastPoll) < rc.cfg.Interval+overduePoll
		for range state.Losses(name) {
			b.Losses++
		}
		h.Brokers[name] = b
	}
	if failure != nil {
		h.Problem = failure.Error()
	} else if len(h.Brokers) == 0 {
		h.Problem = "the name servers list no broker"
	}
	return h
}

// CheckRetired refuses a name that is still registered, which would only be adopted again.
func (rc Brokers) CheckRetired(name string) error {
	if slices.Contains(rc.Directory.Names(), name) {
		return admin.Refusal("broker %s is registered with the name servers; stop it first", name)
	}
	return nil
}

// Reserves reports whether any of the brokers keeps a topic for itself.
func (rc Brokers) Reserves(topic string) (reserved bool) {
	rc.cfg.Node.Local().Read(func(state *fsm.State) {
		for b := range state.Brokers() {
			reserved = reserved || rocketmq.Name{Broker: b.Name, Cluster: b.Cluster}.Reserves(topic)
		}
	})
	return reserved
}

// Keeps is false for a broker's built-in groups.
func (Brokers) Keeps(group string) bool { return rocketmq.AdoptsGroup(group) }

// Sync has the leader poll the brokers and deliver what is due.
func (rc Brokers) Sync(ctx context.Context, focus *admin.Focus) (warnings []string) {
	polls, err := rc.askLeader(ctx, syncRequest{Wait: syncTimeout, Focus: focus})
	if err != nil {
		return []string{"the brokers could not be read just now: " + err.Error()}
	}
	for _, name := range sorted.Keys(polls) {
		if problem := polls[name].Problem; problem != "" {
			warnings = append(warnings, fmt.Sprintf("broker %s is not up to date: %s", name, strings.TrimSpace(problem)))
		}
	}
	return warnings
}

// AwaitDelivery waits for one more poll, which delivers.
func (rc Brokers) AwaitDelivery(ctx context.Context) {
	rc.Poll(ctx, "", syncTimeout)
	rc.cfg.Node.Freshen(ctx)
}

// HoldAfterRestore is never blank, since a backup may be far older than the brokers.
func (Brokers) HoldAfterRestore() string {
	return "this changes only Gantry's copy and moves no consumer. It puts the brokers on hold: " +
		"Gantry writes nothing to them, and refuses other changes and undo, until `gantryctl drift` has been repaired or accepted"
}

// Locate asks each queue's master.
func (rc Brokers) Locate(ctx context.Context, state *fsm.State, at admin.Position, queues []fsm.QueueKey) ([]int64, error) {
	masters := map[string]func() (*rocketmq.Client, error){}
	for _, key := range queues {
		masters[key.Broker] = sync.OnceValues(func() (*rocketmq.Client, error) { return rc.registeredMaster(ctx, state, key.Broker) })
	}
	return forEach(ctx, queues, func(ctx context.Context, key fsm.QueueKey) (offset int64, _ error) {
		master, err := masters[key.Broker]()
		switch {
		case err != nil:
		case at.Edge == admin.AtEnd:
			offset, err = master.End(ctx, key.Topic, key.Queue)
		case at.Edge == admin.AtStart:
			offset, err = master.Start(ctx, key.Topic, key.Queue)
		default:
			offset, err = master.Search(ctx, key.Topic, key.Queue, at.Time.UnixMilli())
		}
		if err != nil {
			return 0, admin.Refusal("broker %s cannot be asked for the offset, so nothing was applied: %v", key.Broker, err)
		}
		return offset, nil
	})
}

// CheckStores allows whatever needs messages.
func (Brokers) CheckStores() error { return nil }

// Open returns the shared connection to a registered master.
func (rc Brokers) Open(ctx context.Context, state *fsm.State, name string) (admin.Store, error) {
	master, err := rc.registeredMaster(ctx, state, name)
	if err != nil {
		return nil, admin.Refusal("broker %s cannot be reached: %v", name, err)
	}
	return master, nil
}
