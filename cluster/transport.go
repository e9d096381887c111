package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
)

// Handler answers one call from a peer. It runs in a goroutine of its own.
type Handler func(ctx context.Context, request []byte) ([]byte, error)

// Transport connects the nodes. Apart from Introduce, it connects only nodes
// of the same cluster, and only if the node reached has the expected id.
type Transport interface {
	// SetCluster names the cluster that this node belongs to.
	SetCluster(id string)
	// RaftListener yields the streams that peers opened with DialRaft. Closing it
	// also closes every Raft stream, in both directions.
	RaftListener() net.Listener
	// DialRaft opens a stream. A blank to.ID accepts any node.
	DialRaft(ctx context.Context, to Member) (net.Conn, error)
	// Call runs a method on a peer. The error wraps remoting.ErrNotSent if the
	// peer cannot have seen the request.
	Call(ctx context.Context, to Member, method string, request []byte) ([]byte, error)
	// Handle serves a method.
	Handle(method string, handler Handler)
	// Introduce calls a node that may belong to another cluster, or to none.
	Introduce(ctx context.Context, to Member, request []byte) ([]byte, error)
	// HandleIntroductions serves Introduce.
	HandleIntroductions(handler Handler)
}

// Method is a call between nodes, with its request and reply types.
type Method[Request, Reply any] string

// Call runs the method on a peer.
func (m Method[Request, Reply]) Call(ctx context.Context, t Transport, to Member, request Request) (Reply, error) {
	return callJSON[Reply](request, func(data []byte) ([]byte, error) { return t.Call(ctx, to, string(m), data) })
}

// Handle serves the method.
func (m Method[Request, Reply]) Handle(t Transport, serve func(context.Context, Request) (Reply, error)) {
	t.Handle(string(m), handleJSON(serve))
}

func callJSON[Reply, Request any](request Request, call func([]byte) ([]byte, error)) (reply Reply, _ error) {
	data, err := json.Marshal(request)
	if err != nil {
		return reply, fmt.Errorf("encode request: %w", err)
	}
	if data, err = call(data); err != nil {
		return reply, err
	}
	if err := json.Unmarshal(data, &reply); err != nil {
		return reply, fmt.Errorf("decode reply: %w", err)
	}
	return reply, nil
}

func handleJSON[Request, Reply any](serve func(context.Context, Request) (Reply, error)) Handler {
	return func(ctx context.Context, data []byte) ([]byte, error) {
		var request Request
		if err := json.Unmarshal(data, &request); err != nil {
			return nil, fmt.Errorf("decode request: %w", err)
		}
		reply, err := serve(ctx, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(reply)
	}
}
