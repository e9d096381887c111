// Package peer carries Raft and Gantry's own calls between nodes, over one port.
//
// Each connection opens with a hello that names its purpose, the cluster and
// both nodes, so that a node never mistakes a stranger for a member. Calls use
// remoting frames, on a connection apart from Raft's heartbeats.
package peer

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
)

// maxConnections is far more than a cluster needs: each peer opens about six.
const maxConnections = 1024

// Transport implements cluster.Transport over TCP.
type Transport struct {
	self     string
	cluster  atomic.Pointer[string]
	listener net.Listener
	log      hclog.Logger
	raft     *raftListener

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	handlers map[string]cluster.Handler
	links    map[cluster.Member]*link
}

// Listen starts serving the peers of node self on a listener.
func Listen(self string, listener net.Listener, log hclog.Logger) *Transport {
	t := &Transport{
		self: self, listener: listener, log: log,
		handlers: map[string]cluster.Handler{}, links: map[cluster.Member]*link{},
	}
	t.SetCluster("")
	t.ctx, t.stop = context.WithCancel(context.Background())
	t.raft = newRaftListener(t.ctx, listener.Addr())
	t.workers.Go(t.accept)
	return t
}

// SetCluster implements cluster.Transport.
func (t *Transport) SetCluster(id string) { t.cluster.Store(&id) }

// Close ends every connection and waits for the calls being served.
func (t *Transport) Close() error {
	t.mu.Lock()
	t.stop() // Under the lock, so that no link starts a worker after the wait begins.
	t.mu.Unlock()
	err := t.listener.Close()
	t.workers.Wait()
	return err
}

func (t *Transport) accept() {
	slots := make(chan struct{}, maxConnections)
	for t.ctx.Err() == nil {
		conn, err := t.listener.Accept()
		if err != nil {
			if t.ctx.Err() == nil {
				t.log.Warn("could not accept a peer", "error", err)
				time.Sleep(100 * time.Millisecond)
			}
			continue
		}
		select {
		case slots <- struct{}{}:
			t.workers.Go(func() {
				t.serve(conn)
				<-slots
			})
		default:
			conn.Close()
		}
	}
}

func (t *Transport) serve(conn net.Conn) {
	purpose, err := t.answerHello(conn)
	switch {
	case err != nil:
		t.log.Debug("refused a connection", "from", conn.RemoteAddr(), "error", err)
		conn.Close()
	case purpose == forRaft:
		t.raft.deliver(conn)
	default:
		t.serveCalls(conn, purpose)
	}
}
