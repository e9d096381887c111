package cluster

import (
	"context"
	"io"
	"net"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	raftPoolSize = 3
	raftTimeout  = 3 * time.Second
	redialPause  = 50 * time.Millisecond
	// maxAppendBytes must cross a slow link within raftTimeout. Raft counts only entries.
	maxAppendBytes = 1 << 20
)

// raftTransport is Raft's own, with the departures that docs/architecture.md lists.
type raftTransport struct {
	*raft.NetworkTransport
	node *Node
}

func (n *Node) newRaftTransport() raftTransport {
	return n.adapt(raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  streamLayer{Listener: n.cfg.Transport.RaftListener(), node: n},
		MaxPool: raftPoolSize,
		Timeout: raftTimeout,
		// No pipeline: it can block for the rest of a term, and drains a backlog by one append a trigger.
		MaxRPCsInFlight: 1,
		Logger:          n.raftLogger("raft-net"),
	}))
}

func (n *Node) adapt(network *raft.NetworkTransport) raftTransport {
	n.inbox = make(inbox)
	n.workers.Go(func() { n.fillInbox(network.Consumer()) })
	return raftTransport{NetworkTransport: network, node: n}
}

func (t raftTransport) Consumer() <-chan raft.RPC { return t.node.inbox }

// SetHeartbeatHandler declines Raft's shortcut, so that heartbeats wait for its main
// loop like any other call. On the shortcut, a new leader's heartbeat raises the term
// under a deposed leader that is about to append. Its entry then bears the new term,
// passes for the new leader's entry at that index, and is applied in its place.
func (raftTransport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries keeps trying while it makes sense. Raft itself backs off to
// 10 s, during which a peer that has returned would get no entries.
func (t raftTransport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	request.Entries = firstThatFit(request.Entries) // Raft reads its progress from the request.
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		if err == nil {
			return t.node.overlap.awaitSent(request)
		}
		if !wait.Pause(t.node.ctx, redialPause) {
			return err
		}
		isMember := slices.Contains(t.node.Members(), Member{ID: string(id), Address: string(target)})
		if !isMember || !t.node.leadsIn(request.Term) {
			return err
		}
	}
}

// AppendEntriesPipeline refuses, whatever the transport's options: a pipeline's replies would
// reach Raft without the wait for the leader's own disk that AppendEntries makes.
func (raftTransport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

func firstThatFit(entries []*raft.Log) []*raft.Log {
	size := 0
	for i, entry := range entries {
		if size += len(entry.Data); size > maxAppendBytes {
			return entries[:max(i, 1)]
		}
	}
	return entries
}

func (t raftTransport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	t.node.transfers.Add(1)
	defer time.AfterFunc(catchUpGrace, func() { t.node.transfers.Add(-1) })
	return t.NetworkTransport.InstallSnapshot(id, target, request, reply, data)
}

func (t raftTransport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return pastDeadConnections(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, reply) })
}

func (t raftTransport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return pastDeadConnections(func() error { return t.NetworkTransport.RequestVote(id, target, request, reply) })
}

// pastDeadConnections tries until the pool can hold no connection from before
// the peer restarted. Each would otherwise cost a round of the election.
func pastDeadConnections(call func() error) (err error) {
	for range raftPoolSize + 1 {
		if err = call(); err == nil {
			break
		}
	}
	return err
}

type streamLayer struct {
	net.Listener
	node *Node
}

func (s streamLayer) Addr() net.Addr { return advertised(s.node.cfg.Self.Address) }

func (s streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	to := Member{Address: string(address)}
	for _, member := range s.node.Members() {
		if member.Address == to.Address {
			to = member
		}
	}
	ctx, cancel := context.WithTimeout(s.node.ctx, timeout)
	defer cancel()
	conn, err := s.node.cfg.Transport.DialRaft(ctx, to)
	if err != nil {
		return nil, err
	}
	return impatientConn{conn}, nil
}

// advertised is an address that stays a name, so that each dial resolves it anew.
type advertised string

func (advertised) Network() string  { return "tcp" }
func (a advertised) String() string { return string(a) }
