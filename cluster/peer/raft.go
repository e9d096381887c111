package peer

import (
	"context"
	"net"

	"github.com/gantrymq/gantry/cluster"
)

// raftListener hands Raft its streams, and closes them all when it is closed,
// which Raft does not do for those it accepted.
type raftListener struct {
	addr     net.Addr
	incoming chan net.Conn
	ctx      context.Context
	stop     context.CancelFunc
}

func newRaftListener(ctx context.Context, addr net.Addr) *raftListener {
	l := &raftListener{addr: addr, incoming: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(ctx)
	return l
}

// RaftListener implements cluster.Transport.
func (t *Transport) RaftListener() net.Listener { return t.raft }

// DialRaft implements cluster.Transport.
func (t *Transport) DialRaft(ctx context.Context, to cluster.Member) (net.Conn, error) {
	conn, err := t.dial(ctx, to, forRaft)
	if err != nil {
		return nil, err
	}
	return t.raft.track(conn), nil
}

// deliver returns when the stream has been closed.
func (l *raftListener) deliver(conn net.Conn) {
	stream := l.track(conn)
	select {
	case l.incoming <- stream:
	case <-stream.ctx.Done():
	}
	<-stream.ctx.Done()
}

func (l *raftListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.incoming:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (l *raftListener) Addr() net.Addr { return l.addr }

func (l *raftListener) Close() error {
	l.stop()
	return nil
}

type raftStream struct {
	net.Conn
	ctx  context.Context
	stop context.CancelFunc
}

func (l *raftListener) track(conn net.Conn) *raftStream {
	stream := &raftStream{Conn: conn}
	stream.ctx, stream.stop = context.WithCancel(l.ctx)
	context.AfterFunc(stream.ctx, func() { conn.Close() })
	return stream
}

func (s *raftStream) Close() error {
	s.stop()
	return nil
}
