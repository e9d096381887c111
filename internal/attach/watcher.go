package attach

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting/body"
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
	// verified are the master's ranges as of the last round, or nil if that failed.
	verified map[string][]body.QueueRange
	// unseen says why each slave could not be read.
	unseen map[string]string

	mu        sync.Mutex
	health    Health
	listed    string
	abandon   context.CancelFunc // ends the round that is under way
	nextRound chan struct{}      // closed when a round that has yet to start ends
}

func newWatcher(ctx context.Context, k *Keeper, name string) *watcher {
	w := &watcher{keeper: k, name: name, log: k.cfg.Logger.With("broker", name), wake: make(chan struct{}, 1), nextRound: make(chan struct{})}
	w.since, w.listed, w.abandon = time.Now(), k.MasterAddress(name), func() {}
	w.ctx, w.stop = context.WithCancel(ctx)
	return w
}

func (w *watcher) requestRound() <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	wait.Nudge(w.wake)
	return w.nextRound
}

// noticeMaster starts a round as soon as there is another master.
func (w *watcher) noticeMaster() {
	listed := w.keeper.MasterAddress(w.name)
	w.mu.Lock()
	changed := listed != w.listed
	w.listed = listed
	abandon := w.abandon
	w.mu.Unlock()
	if changed {
		abandon() // The last master may hang.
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
		case fsm.Refused(err, fsm.StalePlan), errors.Is(err, context.Canceled): // A change, or another master, came in between.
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
		w.health = Health{LastLook: time.Now(), UnseenSlaves: w.unseen}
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
	w.mu.Lock()
	w.abandon = cancel
	w.mu.Unlock()
	// The state is read before the broker, so the broker's is never the older of the two.
	state, err := w.view(ctx)
	if err != nil {
		return err
	}
	l, err := w.reach(ctx)
	if err != nil {
		return err
	}
	verdict, err := w.observe(ctx, state, l)
	if err != nil {
		if state.Level() >= fsm.LineageLevel { // Otherwise the state has no anchors to take their place.
			w.verified = nil
		}
		return err
	}
	w.verified, w.memory = l.ranges, verdict.memory
	if len(verdict.Lost) > 0 {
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
func (w *watcher) reach(ctx context.Context) (*look, error) {
	client, err := w.keeper.Master(ctx, w.name)
	if err != nil {
		return nil, err
	}
	l := &look{client: client, listing: w.keeper.listing(w.name), truncated: map[fsm.Queue]lineage.Finding{}}
	if l.runtime, err = client.Identity(ctx); err != nil {
		return nil, err
	}
	l.master = fsm.Master{Address: client.Address, BootMillis: l.runtime.BootMillis}
	return l, checkRole(ctx, client, w.name)
}

// observe reads the master, and stores first its truncations and then what it adopts.
func (w *watcher) observe(ctx context.Context, state *fsm.State, l *look) (verdict, error) {
	if err := w.look(ctx, state, l); err != nil {
		return verdict{}, err
	}
	cuts, err := w.verify(ctx, state, l)
	if err != nil {
		return verdict{}, err
	}
	if state, err = w.meet(ctx, state, l, cuts); err != nil {
		return verdict{}, err
	}
	v := compare(state, l, w.memory)
	if v.Firsts = firstMessages(ctx, state, l); !v.Needed(state) {
		return v, nil
	}
	if err := w.confirm(ctx, l); err != nil {
		return v, err
	}
	if l.confirmed != l.Version {
		keepOnlyFirstAnchors(state, v.Observe)
	}
	_, err = w.keeper.cfg.Node.Propose(ctx, v.Observe)
	return v, err
}

// keepOnlyFirstAnchors is for a poll during which a topic may have been created again. A new
// anchor would hide that the earlier ones no longer match.
func keepOnlyFirstAnchors(state *fsm.State, o fsm.Observe) {
	for _, e := range o.Ends {
		for id := range e.StoreMillis {
			if len(state.Lineage(fsm.Queue{Broker: o.Broker, Topic: e.Topic, ID: int32(id)}).Anchors) > 0 {
				e.StoreMillis[id] = -1
			}
		}
	}
}

// confirm shows, before anything is adopted, that all was read from the master of one epoch.
func (w *watcher) confirm(ctx context.Context, l *look) (err error) {
	if l.confirmed != (fsm.TableVersion{}) {
		return nil
	}
	if l.confirmed, err = l.client.TopicsVersion(ctx); err != nil {
		return err
	}
	if !l.confirmed.Follows(l.Version) || w.keeper.MasterAddress(w.name) != l.master.Address {
		return errMasterChanged
	}
	return checkRole(ctx, l.client, w.name)
}

// meet records a master that is new to the state, and any truncations.
func (w *watcher) meet(ctx context.Context, state *fsm.State, l *look, cuts fsm.Cuts) (*fsm.State, error) {
	node := w.keeper.cfg.Node
	known, _ := state.Broker(w.name)
	if known.Master == l.master && known.Keeper == node.ClusterID() && !l.newRun && len(cuts.Topics) == 0 {
		return state, nil
	}
	if err := w.confirm(ctx, l); err != nil {
		return nil, err
	}
	cuts.Members = l.relayed
	if _, err := node.Propose(ctx, fsm.MeetMaster{
		Audit: ownAudit(l.master.Address), Broker: w.name, Revision: known.Revision, Cluster: l.listing.Cluster,
		Master: l.master, Keeper: node.ClusterID(), Cuts: cuts, Again: l.reelected,
	}); err != nil {
		return nil, err
	}
	if l.newRun || len(l.truncated) > 0 {
		w.log.Warn(cuts.Cause, "truncated queues", len(l.truncated))
	} else if known.Keeper != node.ClusterID() {
		w.log.Info("attached", "master", l.master.Address)
	}
	w.memory = memory{}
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
