// Package link has the connections from a node to the brokers that it relays.
//
// Each client connection has a [Link] of its own, because a broker knows a client by its
// connection. [Presence] has each broker list each client exactly once.
package link

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// replyTimeout outlasts every client's patience, which is 30 s for a pull.
	replyTimeout = 35 * time.Second
	// connectTimeout is for a broker that is slow. To give up before its clients do would only
	// bring it more connections. One that is down fails the dial much sooner.
	connectTimeout = 12 * time.Second
	// redialPause keeps a busy client from dialling a dead broker for every request.
	redialPause = 200 * time.Millisecond
	maxWaiting  = 8192
	// lastBeatTimeout bounds a closing link's wait for the reply to a heartbeat.
	lastBeatTimeout = 5 * time.Second
)

var (
	errLinkClosed     = errors.New("the client has disconnected")
	errConnectionLost = errors.New("the connection was lost")
	errMasterChanged  = errors.New("another master has taken over")
)

// Brokers is the way to the masters and their slaves.
type Brokers interface {
	// Admit opens a connection to a broker name's master.
	Admit(ctx context.Context, name string, callbacks remoting.Session) (*rocketmq.Client, fsm.Master, error)
	MasterAddress(name string) string
	// Hangs reports whether that master neither answers nor refuses.
	Hangs(name string) bool
	DialSlave(ctx context.Context, name string, id int64, callbacks remoting.Session) (*rocketmq.Client, error)
	SlaveAddress(name string, id int64) string
	// IsEntry reports whether this node is id 0 for a broker name.
	IsEntry(name string) bool
}

// server is what a Link leads to. It may move.
type server interface {
	address() string
	dial(context.Context, remoting.Session) (*rocketmq.Client, fsm.Master, error)
}

type masterOf struct {
	brokers Brokers
	name    string
}

func (m masterOf) address() string { return m.brokers.MasterAddress(m.name) }

func (m masterOf) dial(ctx context.Context, callbacks remoting.Session) (*rocketmq.Client, fsm.Master, error) {
	return m.brokers.Admit(ctx, m.name, callbacks)
}

// Link is a connection to one broker name's master, or to a slave. It is opened when needed, again after
// a failure, and keeps requests in order.
type Link struct {
	server server
	// callback serves the broker's requests. greeting is sent first on each new connection,
	// unless it is nil.
	callback func(*remoting.Request)
	greeting func() *remoting.Command

	ctx     context.Context
	stop    context.CancelFunc
	dialing sync.WaitGroup

	mu       sync.Mutex // Guards the fields below; never held across a callback.
	client   *rocketmq.Client
	master   fsm.Master
	waiting  []outgoing // not nil while a connection is being opened
	failure  error
	failedAt time.Time
	lastBeat chan struct{} // closed once the latest heartbeat is done
}

type outgoing struct {
	request *remoting.Command
	done    func(*remoting.Command, error)
}

func newLink(to server, callback func(*remoting.Request), greeting func() *remoting.Command) *Link {
	l := &Link{server: to, callback: callback, greeting: greeting}
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

// Pass sends a request, and never blocks. done is called once and must not block either.
func (l *Link) Pass(request *remoting.Command, done func(*remoting.Command, error)) {
	switch client, err := l.route(outgoing{request, done}); {
	case err != nil:
		done(nil, err)
	case client != nil:
		l.send(client, outgoing{request, done})
	}
}

// PassOn is Pass for a request that may go on one connection only.
func (l *Link) PassOn(client *rocketmq.Client, request *remoting.Command, done func(*remoting.Command, error)) {
	l.send(client, outgoing{request, done})
}

func (l *Link) send(client *rocketmq.Client, o outgoing) {
	if o.request == nil { // It only waited for the connection.
		o.done(nil, nil)
		return
	}
	if o.request.Code != remoting.Heartbeat {
		client.Pass(o.request, replyTimeout, o.done)
		return
	}
	beat := make(chan struct{})
	l.mu.Lock()
	l.lastBeat = beat
	l.mu.Unlock()
	client.Pass(o.request, replyTimeout, func(reply *remoting.Command, err error) {
		close(beat)
		o.done(reply, err)
	})
}

// awaitLastBeat comes before hanging up. A broker that gets to a heartbeat only after its
// connection has closed lists that member for 120 s, and its queues have no reader meanwhile.
func (l *Link) awaitLastBeat(ctx context.Context) {
	l.mu.Lock()
	beat := l.lastBeat
	l.mu.Unlock()
	if beat != nil {
		select {
		case <-beat:
		case <-ctx.Done():
		}
	}
}

// route returns the connection, or neither that nor an error if the request was queued.
func (l *Link) route(o outgoing) (*rocketmq.Client, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.ctx.Err() != nil:
		return nil, errLinkClosed
	case len(l.waiting) >= maxWaiting:
		return nil, fmt.Errorf("%d requests are waiting for it already", maxWaiting)
	case l.waiting != nil:
	case l.client != nil && l.client.Context().Err() == nil:
		return l.client, nil
	case time.Since(l.failedAt) < redialPause:
		return nil, l.failure
	default:
		l.dialing.Go(l.connect)
	}
	l.waiting = append(l.waiting, o)
	return nil, nil
}

func (l *Link) connect() {
	ctx, cancel := context.WithTimeout(l.ctx, connectTimeout)
	defer cancel()
	client, master, err := l.server.dial(ctx, callbacks(l.callback))
	if greeting := l.greeting(); err == nil && greeting != nil {
		// A pull would otherwise race the subscription that it needs.
		l.send(client, outgoing{greeting, ignoreReply})
		l.awaitLastBeat(ctx)
	}
	for batch := l.takeWaiting(client, master, err); len(batch) > 0; batch = l.takeWaiting(client, master, err) {
		for _, o := range batch {
			if err != nil {
				o.done(nil, err)
			} else {
				l.send(client, o)
			}
		}
	}
}

// takeWaiting lets requests go straight through only once none is left to overtake.
func (l *Link) takeWaiting(client *rocketmq.Client, master fsm.Master, err error) []outgoing {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.client = client; err == nil {
		l.master = master
	} else {
		l.failure, l.failedAt = err, time.Now()
	}
	batch := l.waiting
	if l.waiting = []outgoing{}; len(batch) == 0 {
		l.waiting = nil
	}
	return batch
}

// Call is Pass for a caller that can wait.
func (l *Link) Call(ctx context.Context, request *remoting.Command) (*remoting.Command, error) {
	return await(ctx, func(done func(*remoting.Command, error)) { l.Pass(request, done) })
}

// CallOn is PassOn for such a caller.
func (l *Link) CallOn(ctx context.Context, client *rocketmq.Client, request *remoting.Command) (*remoting.Command, error) {
	return await(ctx, func(done func(*remoting.Command, error)) { l.PassOn(client, request, done) })
}

func await(ctx context.Context, pass func(done func(*remoting.Command, error))) (*remoting.Command, error) {
	type result struct {
		reply *remoting.Command
		err   error
	}
	results := make(chan result, 1)
	pass(func(reply *remoting.Command, err error) { results <- result{reply, err} })
	select {
	case r := <-results:
		return r.reply, r.err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", remoting.ErrTimeout, ctx.Err())
	}
}

// Current returns the link's connection, and the master at its other end.
func (l *Link) Current() (_ *rocketmq.Client, _ fsm.Master, up bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.client, l.master, l.client != nil && l.client.Context().Err() == nil
}

// Connect is Current, and opens a connection if there is none to the present master.
func (l *Link) Connect(ctx context.Context) (*rocketmq.Client, fsm.Master, error) {
	l.connected()
	if _, err := l.Call(ctx, nil); err != nil {
		return nil, fsm.Master{}, err
	}
	client, master, up := l.Current()
	if !up {
		return nil, master, errConnectionLost
	}
	return client, master, nil
}

// connected hangs up on a master that has been replaced, and reports whether a connection
// is left or on its way.
func (l *Link) connected() bool {
	l.mu.Lock()
	client, dialing := l.client, l.waiting != nil
	l.mu.Unlock()
	if client != nil && client.Context().Err() == nil && client.Address != l.server.address() {
		client.Abort(errMasterChanged)
	}
	return dialing || client != nil && client.Context().Err() == nil
}

// Close waits for the link's goroutines, so no callback may call it.
func (l *Link) Close() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.dialing.Wait()
	if l.client != nil {
		ctx, cancel := context.WithTimeout(context.Background(), lastBeatTimeout)
		defer cancel()
		l.awaitLastBeat(ctx)
		l.client.Close()
	}
}

type callbacks func(*remoting.Request)

func (serve callbacks) Serve(request *remoting.Request) { serve(request) }
func (callbacks) Closed()                               {}
