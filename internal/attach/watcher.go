package attach

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/broker"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	// roundTimeout only ends a round that hangs: each call has a shorter limit.
	roundTimeout = 5 * time.Minute
	// restFactor keeps a broker with large tables from spending its time on Gantry.
	restFactor = 3
	maxRest    = 15 * time.Second
	// maxCalls bounds a watcher's requests in flight.
	maxCalls = 16
)

// watcher is the leader's duty to one broker name. Only run's goroutine touches the
// fields above mu.
type watcher struct {
	keeper *Keeper
	name   string
	log    hclog.Logger
	ctx    context.Context
	stop   context.CancelFunc
	wake   chan struct{}
	since  time.Time

	memory memory
	ends   endsCache
	census census
	// recreated holds topics until their cuts are recorded.
	recreated map[string]bool

	mu        sync.Mutex
	health    Health
	listed    string
	nextRound chan struct{} // closed when a round that has yet to start ends
}

func newWatcher(ctx context.Context, k *Keeper, name string) *watcher {
	w := &watcher{keeper: k, name: name, log: k.cfg.Logger.With("broker", name), wake: make(chan struct{}, 1), nextRound: make(chan struct{})}
	w.since, w.recreated = time.Now(), map[string]bool{}
	w.ctx, w.stop = context.WithCancel(ctx)
	return w
}

func (w *watcher) requestRound() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	wait.Nudge(w.wake)
	return w.nextRound
}

// noticeMaster starts a round as soon as the name servers list another master.
func (w *watcher) noticeMaster() {
	listed := w.keeper.Directory.Listing(w.name).Master
	w.mu.Lock()
	changed := listed != w.listed
	w.listed = listed
	w.mu.Unlock()
	if changed {
		w.requestRound()
	}
}

func (w *watcher) currentHealth() Health {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.health
}

func (w *watcher) run() {
	for w.ctx.Err() == nil {
		w.mu.Lock()
		done := w.nextRound
		w.nextRound = make(chan struct{})
		w.mu.Unlock()
		started := time.Now()
		err := w.round()
		rest := max(w.keeper.cfg.Interval, min(restFactor*time.Since(started), maxRest))
		switch {
		case fsm.Refused(err, fsm.StalePlan): // An operator's change came in between.
			err = w.round()
		case err != nil:
			rest = w.keeper.cfg.Interval
		}
		w.noteHealth(err)
		close(done)
		select {
		case <-time.After(rest):
		case <-w.wake:
		case <-w.ctx.Done():
		}
	}
}

func (w *watcher) noteHealth(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		if w.health.Problem != "" {
			w.log.Info("the broker can be read again")
		}
		w.health = Health{LastLook: time.Now()}
	case w.ctx.Err() == nil:
		if w.health.Problem == "" {
			w.log.Warn("cannot read the broker", "error", err)
		}
		w.health.Problem = err.Error()
	}
}

func (w *watcher) round() error {
	ctx, cancel := context.WithTimeout(w.ctx, roundTimeout)
	defer cancel()
	// The state is read before the broker, so the broker's is never the older of the two.
	state, err := w.view(ctx)
	if err != nil {
		return err
	}
	l, err := w.reach(ctx, state)
	if err != nil {
		return err
	}
	if state, err = w.meet(ctx, state, l); err != nil {
		return err
	}
	if err := w.look(ctx, state, l); err != nil {
		return err
	}
	verdict := compare(state, l, w.memory)
	if verdict.Needed(state) {
		if _, err := w.keeper.cfg.Node.Propose(ctx, verdict.Observe); err != nil {
			return err
		}
	}
	clear(w.recreated)
	if w.memory = verdict.memory; len(verdict.Lost) > 0 {
		w.log.Warn("the broker came back without some of its data; Gantry keeps the good values: see gantryctl drift", "records", len(verdict.Lost))
	}
	if !w.keeper.managing() {
		return nil
	}
	if state, err = w.view(ctx); err != nil {
		return err
	}
	if b, _ := state.Broker(w.name); w.keeper.Held(b) != "" || b.Master != l.master {
		return nil
	}
	w.writeBack(ctx, state, l, verdict.writeBack)
	return w.deliver(ctx, state, l)
}

func (w *watcher) view(ctx context.Context) (*fsm.State, error) {
	node := w.keeper.cfg.Node
	if err := node.Barrier(ctx); err != nil {
		return nil, err
	}
	return node.Local().View(), nil
}

// reach connects to the master, and finds out which run of it that is.
func (w *watcher) reach(ctx context.Context, state *fsm.State) (*look, error) {
	known, _ := state.Broker(w.name)
	listing := w.keeper.Directory.Listing(w.name)
	client, err := w.keeper.Master(ctx, w.name)
	if err != nil {
		return nil, err
	}
	runtime, err := client.Identity(ctx)
	if err != nil {
		return nil, err
	}
	l := &look{client: client, runtime: runtime, listing: listing, master: fsm.Master{Address: client.Address, BootMillis: runtime.BootMillis}}
	if listing.Master != client.Address {
		if l.master != known.Master { // It may have come back as a slave.
			return nil, fmt.Errorf("%s has restarted, and has not registered as the master", client.Address)
		}
		l.listing = broker.Listing{Name: broker.Name{Broker: w.name, Cluster: known.Cluster}, Master: client.Address, Slaves: known.Slaves}
	}
	return l, nil
}

// meet records a master that is new to the state, with the cuts in its queues.
func (w *watcher) meet(ctx context.Context, state *fsm.State, l *look) (*fsm.State, error) {
	node := w.keeper.cfg.Node
	known, attached := state.Broker(w.name)
	if known.Master == l.master && known.Keeper == node.ClusterID() {
		return state, nil
	}
	command := fsm.MeetMaster{
		Audit: ownAudit(l.master.Address), Broker: w.name, Revision: known.Revision,
		Cluster: l.listing.Cluster, Master: l.master, Keeper: node.ClusterID(),
	}
	if attached && known.Master != l.master {
		var err error
		if command.Cuts, err = findCuts(ctx, state, known, l); err != nil {
			return nil, err
		}
		command.Cuts.Members = w.relayedMembers(ctx)
		w.log.Warn(command.Cuts.Cause)
	} else {
		w.log.Info("attached", "master", l.master.Address)
	}
	if _, err := node.Propose(ctx, command); err != nil {
		return nil, err
	}
	w.memory, w.ends = memory{}, nil
	return w.view(ctx)
}

// forEach asks about several items at once, and stops at the first failure.
func forEach[Item, Answer any](ctx context.Context, items []Item, ask func(context.Context, Item) (Answer, error)) ([]Answer, error) {
	answers := make([]Answer, len(items))
	asking, ctx := errgroup.WithContext(ctx)
	asking.SetLimit(maxCalls)
	for i, item := range items {
		asking.Go(func() (err error) {
			answers[i], err = ask(ctx, item)
			return err
		})
	}
	return answers, asking.Wait()
}
