package lineage

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	// maxPlaces bounds the queues that are remembered for one connection. Any more are
	// judged at each request as they are at a connection's first.
	maxPlaces = 1 << 16
	// maxWaiting bounds the requests that wait for one queue's check.
	maxWaiting = 1024
	// verifyTimeout is inside the 30 s for which clients wait for a pull.
	verifyTimeout = 20 * time.Second
)

var errBacklog = errors.New("too many requests are waiting for the queue to be checked")

// Broker is one connection to a master.
type Broker interface {
	Reader
	Range(ctx context.Context, topic string, queue int32) (body.QueueRange, error)
	Settings(ctx context.Context) (rocketmq.Settings, error)
}

// Conn is a connection with the run of the master at its other end.
type Conn struct {
	Broker Broker
	Master fsm.Master
	// Stalls counts those of this node, during which the master may have been a slave for a while.
	Stalls uint64
}

// Host is what a Guard needs of its node and of its client's link to the broker.
type Host interface {
	Read(func(*fsm.State))
	// Index is that of the state, and takes no lock.
	Index() uint64
	// Conn returns the link's, if it is up. Connect waits for one.
	Conn() (_ Conn, up bool)
	Connect(context.Context) (Conn, error)
	// Starting is true for the moment that a node may take to catch up, which AwaitStart waits out.
	Starting() bool
	AwaitStart(context.Context)
	// AwaitRegistration gives a leader, if there is one, a moment to register a master.
	AwaitRegistration(context.Context, fsm.Master)
	// Go runs a function beside the connection, with a context that bounds it.
	Go(func(context.Context))
	// Consumer names who owns the offsets that this connection keeps for itself in a group.
	Consumer(group string) string
	// Propose does not wait for the outcome.
	Propose(fsm.Command)
}

// Request is a pull from an offset, or a commit of one.
type Request struct {
	Key    fsm.QueueKey
	Offset int64
	Pull   bool
}

type waiter struct {
	Request
	then func(Verdict, error)
}

// line is the requests for one queue that wait for its check, in order.
type line struct {
	waiters []waiter
	// moving is set once the first has had its verdict.
	moving bool
}

// Guard keeps one client connection from pulling or committing past a truncation. It needs no
// leader. Whenever the link has reconnected, it checks the last message that the client got.
type Guard struct {
	host    Host
	relayed *Relayed

	// last spares the steps of one pull a read each.
	last atomic.Pointer[datedView]

	mu     sync.Mutex // Never held across a call to the broker, or a callback.
	places map[fsm.QueueKey]*place
	lines  map[fsm.QueueKey]*line
	grants map[fsm.QueueKey]Proof
	// searched holds the queues in which the client has asked the broker for a position.
	searched map[fsm.Queue]bool
}

// NewGuard returns one that knows nothing of its client yet.
func NewGuard(host Host, relayed *Relayed) *Guard {
	return &Guard{
		host: host, relayed: relayed,
		places: map[fsm.QueueKey]*place{}, lines: map[fsm.QueueKey]*line{}, grants: map[fsm.QueueKey]Proof{}, searched: map[fsm.Queue]bool{},
	}
}

type datedView struct {
	view
	key   fsm.QueueKey
	index uint64
}

func (g *Guard) view(key fsm.QueueKey) view {
	last := g.last.Load()
	if last == nil || last.key != key || last.index != g.host.Index() {
		last = &datedView{key: key}
		g.host.Read(func(state *fsm.State) { last.view, last.index = viewOf(state, key), state.Index() })
		g.last.Store(last)
	}
	return last.view
}

// Grant notes an offset that the client was told, and that counts a master's messages.
func (g *Guard) Grant(key fsm.QueueKey, offset int64, run fsm.Master) {
	v := g.view(key)
	g.mu.Lock()
	defer g.mu.Unlock()
	if _, known := g.grants[key]; !v.blank() && (known || len(g.grants) < maxPlaces) {
		g.grants[key.Clone()] = v.prove(offset, run)
	}
}

// Searched notes that the client asks where a queue ends, or stood at a time. It then has no
// offset from earlier.
func (g *Guard) Searched(queue fsm.Queue) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if queue.Topic = strings.Clone(queue.Topic); len(g.searched) < maxPlaces {
		g.searched[queue] = true
	}
}

// Judge calls then, at once unless the queue must be checked first. It never blocks, and keeps
// the order of one queue's requests.
func (g *Guard) Judge(r Request, then func(Verdict, error)) {
	conn, up := g.host.Conn()
	v := g.view(r.Key)
	g.mu.Lock()
	waiting := g.lines[r.Key]
	if waiting == nil && up {
		if verdict, known := g.verdict(r, conn, v); known {
			g.mu.Unlock()
			then(verdict, nil)
			return
		}
	}
	full := waiting != nil && len(waiting.waiters) >= maxWaiting
	switch {
	case waiting == nil:
		g.lines[r.Key] = &line{waiters: []waiter{{r, then}}}
		g.host.Go(func(ctx context.Context) { g.serveLine(ctx, r.Key) })
	case !full:
		waiting.waiters = append(waiting.waiters, waiter{r, then})
	}
	g.mu.Unlock()
	if full {
		then(Verdict{}, errBacklog)
	}
}

func (g *Guard) serveLine(ctx context.Context, key fsm.QueueKey) {
	var verdict Verdict
	var failure error
	for {
		g.mu.Lock()
		waiting := g.lines[key]
		if len(waiting.waiters) == 0 {
			delete(g.lines, key)
			g.mu.Unlock()
			return
		}
		w := waiting.waiters[0]
		waiting.waiters = waiting.waiters[1:]
		g.mu.Unlock()
		if failure == nil { // Those behind a failure have waited as long, and would only fail in turn.
			verdict, failure = g.verify(ctx, w.Request, waiting)
		}
		w.then(verdict, failure)
	}
}

// verify asks the broker what verdict could not tell.
func (g *Guard) verify(ctx context.Context, r Request, waiting *line) (Verdict, error) {
	ctx, cancel := context.WithTimeout(ctx, verifyTimeout)
	defer cancel()
	g.host.AwaitStart(ctx)
	conn, err := g.host.Connect(ctx)
	if err != nil {
		return Verdict{}, err
	}
	g.relayed.NoteMaster(r.Key.Broker, conn.Master.Address)
	verdict, evidence, known := g.tryVerdict(r, conn, waiting)
	if !known && evidence == nil {
		g.host.AwaitRegistration(ctx, conn.Master)
		verdict, evidence, known = g.tryVerdict(r, conn, waiting)
	}
	if known {
		return verdict, nil
	}
	var point int64
	if evidence != nil {
		point, err = checkOn(ctx, conn, *evidence)
	} else {
		point, err = g.Prove(ctx, r.Key, conn, r.Offset)
	}
	v := g.view(r.Key)
	g.mu.Lock()
	defer g.mu.Unlock()
	waiting.moving = true
	switch p := g.places[r.Key]; {
	case rocketmq.Refused(err): // If the client may not read it either, it is checked once it may.
		return Verdict{Conn: conn, Offset: r.Offset, Stored: fsm.NoOffset, unproved: true}, nil
	case err != nil:
		return Verdict{}, err
	case p == nil:
		return g.judgeNewcomer(r, conn, v, min(point, g.trusted(r, v))), nil
	default:
		p.unrecorded = p.unrecorded || p.conn.Master == conn.Master && point < p.next
		p.conn = conn
		p.truncatedAt(point)
		p.heed(v)
		return g.judgePlace(r, p, v), nil
	}
}

// tryVerdict returns the client's own evidence, if it has any, in place of a verdict.
func (g *Guard) tryVerdict(r Request, conn Conn, waiting *line) (_ Verdict, _ *Evidence, known bool) {
	v := g.view(r.Key)
	g.mu.Lock()
	defer g.mu.Unlock()
	verdict, known := g.verdict(r, conn, v)
	waiting.moving = known
	if p := g.places[r.Key]; p != nil && !known {
		return verdict, new(p.evidence(v, conn.Master)), false
	}
	return verdict, nil, known
}

func checkOn(ctx context.Context, conn Conn, e Evidence) (point int64, _ error) {
	r, err := conn.Broker.Range(ctx, e.Queue.Topic, e.Queue.ID)
	if err != nil {
		return 0, err
	}
	if e.Before == e.Now { // Only an anchor shows a truncation then. An offset beyond the end is the client's own idea.
		e.UpTo = 0
	}
	found, err := Check(ctx, conn.Broker, r, e)
	if e.Before == e.Now && !found.Truncated() {
		return fsm.Unbounded, err
	}
	return found.Point, err
}

// Prove returns how far the offsets of the state's master, up to one, count the messages of
// another that has yet to be registered.
func (g *Guard) Prove(ctx context.Context, key fsm.QueueKey, conn Conn, upTo int64) (int64, error) {
	v := g.view(key)
	e := Evidence{Queue: key.OnBroker(), Anchors: v.Anchors, Got: v.Got, Deleted: v.Deleted, Unanchored: v.unanchored, UpTo: upTo, Before: v.run(), Now: conn.Master}
	e.Delivered = g.relayed.delivered(e.Queue, e.Before, v)
	return checkOn(ctx, conn, e)
}

// Limit returns where the client has been sent back to, if the state may not know why, and
// otherwise Unbounded. A master that was replaced and has come back can look unchanged.
func (g *Guard) Limit(key fsm.QueueKey, stale bool) int64 {
	v := g.view(key)
	g.mu.Lock()
	defer g.mu.Unlock()
	if p := g.places[key]; p != nil {
		if p.heed(v); p.fork != fsm.Unbounded && (stale || p.unrecorded) {
			return p.next
		}
	}
	return fsm.Unbounded
}

// Committed notes a commit that goes to the broker with the verdict's leave.
func (g *Guard) Committed(key fsm.QueueKey, verdict Verdict, offset int64) {
	if v := g.view(key); !verdict.unproved && !v.blank() {
		g.relayed.noteCommit(Commit{Key: key, Proof: v.prove(offset, verdict.Conn.Master), Change: v.change})
	}
}

// Storable returns a commit as it may go into the log, if it is known to count the messages of
// the registered master. That takes no broker. inTurn is for a commit that Judge is done with.
func (g *Guard) Storable(commit fsm.Commit, inTurn bool) (_ fsm.Commit, ok bool) {
	conn, up := g.host.Conn()
	v := g.view(commit.QueueKey)
	g.mu.Lock()
	defer g.mu.Unlock()
	r, p := Request{Key: commit.QueueKey, Offset: commit.Offset}, g.places[commit.QueueKey]
	switch {
	case p != nil:
		conn = p.conn
	case !up && !inTurn && !commit.Sender.Tool: // The client may come from a master that the state has yet to hear of.
		return commit, false
	case !up:
		conn = Conn{Master: v.broker.Master}
	}
	if waiting := g.lines[r.Key]; g.host.Starting() || !v.verified(conn.Master) || !inTurn && waiting != nil && waiting.moving {
		return commit, false
	}
	if v.keepsTruncations {
		commit.Basis = max(1, v.broker.Since)
		if p != nil && p.last.StoreMillis > 0 {
			commit.Got = anchorAfter(p.last).Anchor
		}
	}
	if !commit.Sender.Tool {
		verdict, known := g.verdict(r, conn, v)
		if !known {
			return commit, false
		}
		commit.Offset = verdict.Offset
	}
	return commit, true
}
