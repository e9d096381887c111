package raftnet

import (
	"context"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

type streamLayer struct {
	net.Listener
	ctx     context.Context
	address advertised
	dial    func(context.Context, raft.ServerAddress) (net.Conn, error)
}

func (s streamLayer) Addr() net.Addr { return s.address }

func (s streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	conn, err := s.dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

// advertised is an address that stays a name, so that each dial resolves it anew.
type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }
