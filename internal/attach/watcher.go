package attach

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/admin"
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
	// restPerRecord does too, where it sends them quickly.
	restPerRecord = 2 * time.Millisecond
	maxRest       = 15 * time.Second
	// maxCalls bounds a watcher's requests in flight.
	maxCalls = 16
)

// watcher is the leader's duty to one broker name. Only run's goroutine touches the
// fields above mu.
type watcher struct {
	reconciler *Reconciler
	name       string
	log        hclog.Logger
	ctx        context.Context
	stop       context.CancelFunc
	wake       chan struct{}
	since      time.Time

	memory memory
	ends   map[string]replicaEnds // by address
	// swept is when the last round that succeeded began.
	swept      time.Time
	memberPoll memberPoll
	// verified are the master's ranges as of the last round, or nil if that failed.
	verified map[string][]body.QueueRange
	// unseen says why each slave could not be read.
	unseen map[string]string

	mu        sync.Mutex
	last      pollStatus
	listed    string
	abandon   context.CancelFunc // ends the round that is under way
	demand    demand             // for the round that has yet to start
	nextRound chan struct{}      // closed when a round that has yet to start ends
}

func newWatcher(ctx context.Context, rc *Reconciler, name string) *watcher {
	w := &watcher{reconciler: rc, name: name, log: rc.cfg.Logger.With("broker", name), wake: make(chan struct{}, 1), nextRound: make(chan struct{})}
	w.since, w.listed, w.abandon = time.Now(), rc.MasterAddress(name), func() {}
	w.swept = w.since
	w.ctx, w.stop = context.WithCancel(ctx)
	return w
}

func (w *watcher) requestRound(focus *admin.Focus) <-chan struct{} {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.demand.add(focus)
	wait.Nudge(w.wake)
	return w.nextRound
}

// noticeMaster starts a round as soon as there is another master.
func (w *watcher) noticeMaster() {
	listed := w.reconciler.MasterAddress(w.name)
	w.mu.Lock()
	changed := listed != w.listed
	w.listed = listed
	abandon := w.abandon
	w.mu.Unlock()
	if changed {
		abandon() // The last master may hang.
		w.requestRound(&admin.Focus{})
	}
}

func (w *watcher) status() pollStatus {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.last
}

func (w *watcher) run() {
	for w.ctx.Err() == nil {
		w.mu.Lock()
		done, asked := w.nextRound, w.demand
		w.nextRound, w.demand = make(chan struct{}), demand{}
		w.mu.Unlock()
		started, round := time.Now(), func() error { return w.round(asked) }
		err := round()
		rest := w.restAfter(time.Since(started))
		switch {
		case interrupted(err):
			err = retryInterrupted(round)
		case err != nil:
			rest = w.reconciler.cfg.Interval
		}
		w.noteStatus(err)
		close(done)
		select {
		case <-time.After(rest):
		case <-w.wake:
		case <-w.ctx.Done():
		}
	}
}

func (w *watcher) restAfter(took time.Duration) time.Duration {
	rest := restFactor * took
	if records := max(len(w.verified), len(w.memory.offsets)); records > fewRecords {
		rest = max(rest, time.Duration(records)*restPerRecord)
	}
	return max(w.reconciler.cfg.Interval, min(rest, maxRest))
}

// maxRetries outlasts a burst of changes, after which the broker is reported as unreadable.
const maxRetries = 8

// interrupted reports whether a change, or another master, came during a round. That is no fault of the broker's.
func interrupted(err error) bool {
	return fsm.Refused(err, fsm.StalePlan) || errors.Is(err, context.Canceled)
}

func retryInterrupted(round func() error) (err error) {
	for range maxRetries {
		if err = round(); !interrupted(err) {
			break
		}
	}
	return err
}

func (w *watcher) noteStatus(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err == nil:
		if w.last.Problem != "" {
			w.log.Info("the broker can be read again")
		}
		w.last = pollStatus{LastPoll: time.Now(), UnseenSlaves: w.unseen, Starts: starts(w.verified)}
	case w.ctx.Err() == nil:
		if w.last.Problem == "" {
			w.log.Warn("cannot read the broker", "error", err)
		}
		w.last.Problem = err.Error()
	}
}

func (w *watcher) round(asked demand) error {
	ctx, cancel := context.WithTimeout(w.ctx, roundTimeout)
	defer cancel()
	w.mu.Lock()
	w.abandon = cancel
	w.mu.Unlock()
	// The state is read before the broker, so the broker's is never the older of the two.
	state, err := w.reconciler.cfg.Node.View(ctx)
	if err != nil {
		return err
	}
	p, err := w.reach(ctx)
	if err != nil {
		return err
	}
	p.demand = asked
	verdict, err := w.observe(ctx, state, p)
	if err != nil {
		// Below that level the state has no anchors to take their place. A round that a change overtook is repeated at once.
		if state.Level() >= fsm.LineageLevel && !fsm.Refused(err, fsm.StalePlan) {
			w.verified = nil
		}
		return err
	}
	w.verified, w.memory, w.swept = p.ranges, verdict.memory, p.at
	if len(verdict.Lost) > 0 {
		w.log.Warn("the broker came back without some of its data; Gantry keeps the good values: see gantryctl drift", "records", len(verdict.Lost))
	}
	if !w.reconciler.cfg.Manage {
		return nil
	}
	if state, err = w.reconciler.cfg.Node.View(ctx); err != nil {
		return err
	}
	if b, _ := state.Broker(w.name); w.reconciler.held(b) != "" || b.Master != p.master {
		return nil
	}
	w.writeBack(ctx, state, p, verdict.writeBack)
	return w.deliver(ctx, state, p)
}

// reach connects to the master, and finds out which run of it that is.
func (w *watcher) reach(ctx context.Context) (*poll, error) {
	client, err := w.reconciler.Master(ctx, w.name)
	if err != nil {
		return nil, err
	}
	p := &poll{client: client, listing: w.reconciler.listing(w.name), truncated: map[fsm.Queue]lineage.Finding{}}
	if p.runtime, err = client.Identity(ctx); err != nil {
		return nil, err
	}
	p.master = fsm.Master{Address: client.Address, BootMillis: p.runtime.BootMillis}
	return p, checkRole(ctx, client, w.name)
}

// observe reads the master, and stores first its truncations and then what it adopts.
func (w *watcher) observe(ctx context.Context, state *fsm.State, p *poll) (verdict, error) {
	if err := w.poll(ctx, state, p); err != nil {
		return verdict{}, err
	}
	points, err := w.verify(ctx, state, p)
	if err != nil {
		return verdict{}, err
	}
	if state, err = w.register(ctx, state, p, points); err != nil {
		return verdict{}, err
	}
	v := compare(state, p, w.memory)
	if v.Firsts, err = returnedMessages(ctx, state, p); err != nil {
		return v, err
	}
	if v.Firsts = append(v.Firsts, firstMessages(ctx, state, p)...); !v.Needed(state) {
		return v, nil
	}
	if err := w.confirm(ctx, p); err != nil {
		return v, err
	}
	if p.confirmed != p.Version {
		keepOnlyFirstAnchors(state, v.Observe)
	}
	_, err = w.reconciler.cfg.Node.Propose(ctx, v.Observe)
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
func (w *watcher) confirm(ctx context.Context, p *poll) (err error) {
	if p.confirmed != (fsm.TableVersion{}) {
		return nil
	}
	if p.confirmed, err = p.client.TopicsVersion(ctx); err != nil {
		return err
	}
	if !p.confirmed.Follows(p.Version) || w.reconciler.MasterAddress(w.name) != p.master.Address {
		return errMasterChanged
	}
	return checkRole(ctx, p.client, w.name)
}

// register records a master that is new to the state, and any truncations.
func (w *watcher) register(ctx context.Context, state *fsm.State, p *poll, points fsm.TruncationPoints) (*fsm.State, error) {
	node := w.reconciler.cfg.Node
	known, _ := state.Broker(w.name)
	if known.Master == p.master && known.ClusterID == node.ClusterID() && !p.newRun && len(points.Topics) == 0 {
		return state, nil
	}
	if err := w.confirm(ctx, p); err != nil {
		return nil, err
	}
	points.Members = p.relayed
	if _, err := node.Propose(ctx, fsm.RegisterMaster{
		Audit: ownAudit(p.master.Address), Broker: w.name, Revision: known.Revision, Cluster: p.listing.Cluster,
		Master: p.master, ClusterID: node.ClusterID(), Points: points, Again: p.reelected,
	}); err != nil {
		return nil, err
	}
	if p.newRun || len(p.truncated) > 0 {
		w.log.Warn(points.Cause, "truncated queues", len(p.truncated))
	} else if known.ClusterID != node.ClusterID() {
		w.log.Info("attached", "master", p.master.Address)
	}
	w.memory = memory{}
	return w.reconciler.cfg.Node.View(ctx)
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
