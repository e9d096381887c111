package raftnet

import (
	"context"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	poolSize    = 3
	callTimeout = 3 * time.Second
	redialPause = 50 * time.Millisecond
	// maxAppendBytes must cross a slow link within callTimeout. Raft counts only entries.
	maxAppendBytes = 1 << 20
	// catchUpGrace is how long a follower may take to fetch the entries after a snapshot.
	catchUpGrace = 2 * time.Second
)

// Log is this node's log, whose writes may still be under way when Raft sends them.
type Log interface {
	// AwaitSent returns once no entry of an append is on its way to this node's disk.
	AwaitSent(request *raft.AppendEntriesRequest) error
	// AwaitEntry reports whether the log has an entry, or gets it within patience.
	AwaitEntry(index, term uint64, patience time.Duration) bool
}

// Config is what a Transport needs of its node.
type Config struct {
	// Address is where peers dial to reach Listener.
	Address  raft.ServerAddress
	Listener net.Listener
	Dial     func(context.Context, raft.ServerAddress) (net.Conn, error)

	Log Log
	// MendAppend may change a peer's append before Raft sees it.
	MendAppend func(*raft.AppendEntriesRequest)
	// Leads reports whether this node leads in a term, with that follower as a member.
	Leads func(term uint64, id raft.ServerID, address raft.ServerAddress) bool

	// Spawn runs a goroutine that the node waits for when it stops.
	Spawn  func(func())
	Logger hclog.Logger
}

// Transport implements raft.Transport.
type Transport struct {
	*raft.NetworkTransport
	ctx context.Context
	cfg Config
	// inbox passes the peers' calls to Raft, so that this node can mend them, and add its own.
	inbox chan raft.RPC
	// transfers counts the followers that are catching up from a snapshot.
	transfers atomic.Int32
}

// New returns a Transport that works until ctx ends. Raft closes it when it shuts down.
func New(ctx context.Context, cfg Config) *Transport {
	return adapt(ctx, cfg, raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
		Stream:  streamLayer{Listener: cfg.Listener, ctx: ctx, address: advertised(cfg.Address), dial: cfg.Dial},
		MaxPool: poolSize,
		Timeout: callTimeout,
		// No pipeline: it can block for the rest of a term, and drains a backlog by one append a trigger.
		MaxRPCsInFlight: 1,
		Logger:          cfg.Logger,
	}))
}

func adapt(ctx context.Context, cfg Config, network *raft.NetworkTransport) *Transport {
	t := &Transport{NetworkTransport: network, ctx: ctx, cfg: cfg, inbox: make(chan raft.RPC)}
	cfg.Spawn(t.fillInbox)
	return t
}

// SetHeartbeatHandler declines Raft's shortcut, so that heartbeats wait for its main
// loop like any other call. On the shortcut, a new leader's heartbeat raises the term
// under a deposed leader that is about to append. Its entry then bears the new term,
// passes for the new leader's entry at that index, and is applied in its place.
func (*Transport) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntries keeps trying while it makes sense. Raft itself backs off to
// 10 s, during which a peer that has returned would get no entries.
func (t *Transport) AppendEntries(id raft.ServerID, target raft.ServerAddress, request *raft.AppendEntriesRequest, reply *raft.AppendEntriesResponse) error {
	request.Entries = firstThatFit(request.Entries) // Raft reads its progress from the request.
	for {
		err := t.NetworkTransport.AppendEntries(id, target, request, reply)
		if err == nil {
			return t.cfg.Log.AwaitSent(request)
		}
		if !wait.Pause(t.ctx, redialPause) || !t.cfg.Leads(request.Term, id, target) {
			return err
		}
	}
}

// AppendEntriesPipeline refuses, whatever the transport's options: a pipeline's replies would
// reach Raft without the wait for the leader's own disk that AppendEntries makes.
func (*Transport) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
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

// CatchingUp reports whether a follower is being sent a snapshot, or just was.
func (t *Transport) CatchingUp() bool { return t.transfers.Load() > 0 }

// InstallSnapshot counts the follower as catching up.
func (t *Transport) InstallSnapshot(id raft.ServerID, target raft.ServerAddress, request *raft.InstallSnapshotRequest, reply *raft.InstallSnapshotResponse, data io.Reader) error {
	t.transfers.Add(1)
	defer time.AfterFunc(catchUpGrace, func() { t.transfers.Add(-1) })
	return t.NetworkTransport.InstallSnapshot(id, target, request, reply, data)
}

// RequestPreVote implements raft.WithPreVote.
func (t *Transport) RequestPreVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestPreVoteRequest, reply *raft.RequestPreVoteResponse) error {
	return pastDeadConnections(func() error { return t.NetworkTransport.RequestPreVote(id, target, request, reply) })
}

// RequestVote implements raft.Transport.
func (t *Transport) RequestVote(id raft.ServerID, target raft.ServerAddress, request *raft.RequestVoteRequest, reply *raft.RequestVoteResponse) error {
	return pastDeadConnections(func() error { return t.NetworkTransport.RequestVote(id, target, request, reply) })
}

// pastDeadConnections tries until the pool can hold no connection from before
// the peer restarted. Each would otherwise cost a round of the election.
func pastDeadConnections(call func() error) (err error) {
	for range poolSize + 1 {
		if err = call(); err == nil {
			break
		}
	}
	return err
}
