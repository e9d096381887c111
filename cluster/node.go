// Package cluster replicates an [fsm.Machine] with Raft, and alone holds Raft.
//
// Any node takes any request. A write is forwarded to the leader, acknowledged
// once a quorum has synced it to disk, and applied once however often it is
// retried. A read after [Node.Barrier] sees every write acknowledged before.
// An error says whether a write did not happen or may have happened.
//
// Below it, raftlog, raftsnap and raftnet patch Raft's log, snapshots and network. Each
// lists what to check before upgrading hashicorp/raft, as do the files here that need to.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/cluster/raftlog"
	"github.com/gantrymq/gantry/cluster/raftnet"
	"github.com/gantrymq/gantry/fsm"
)

// Defaults for Config.
const (
	DefaultElectionTimeout = 300 * time.Millisecond
	DefaultSnapshotEntries = 16384
	DefaultSnapshotBytes   = 16 << 20
)

const (
	// retryPause separates attempts that failed without a change of leader.
	retryPause = 20 * time.Millisecond
	// attemptTimeout bounds one call to the leader, whose reply may be lost.
	attemptTimeout = 2 * time.Second
	// commitTimeout, or up to twice that, is how late an idle follower applies the last
	// entry if the news of it is lost. An idle cluster pays for a call each time.
	commitTimeout = 50 * time.Millisecond
	// closeTimeout is how long Close waits for the writes that were accepted.
	closeTimeout = 2 * time.Second
)

var (
	// ErrUnavailable means that a request was not carried out and never will be.
	ErrUnavailable = errors.New("the cluster is unavailable")
	// ErrOutcomeUnknown means that a write may have been applied, or may yet be.
	ErrOutcomeUnknown = errors.New("the change may or may not have been applied")

	errNoLeader = errors.New("no leader is known; a majority of the nodes must be running and connected")
	errStopping = errors.New("this node is stopping")
)

// Config describes one node.
type Config struct {
	Self Member
	// Peers are the founding members, or for a newcomer some current ones. Once
	// the node has joined, the membership in its log counts instead.
	Peers     []Member
	DataDir   *DataDir
	Transport Transport
	Logger    hclog.Logger

	// ClientAddress, HTTPAddress and Version are what this node tells others.
	ClientAddress string
	HTTPAddress   string
	Version       string
	// Mode is what this node's flags ask for, and Agreement what it last got from Agree.
	Mode      Mode
	Agreement Agreement

	// ElectionTimeout is the silence after which a leader counts as dead. Failover
	// takes about twice as long; too short a time deposes healthy leaders.
	ElectionTimeout time.Duration
	// A snapshot is taken after SnapshotEntries or SnapshotBytes of log.
	SnapshotEntries uint64
	SnapshotBytes   uint64
}

// Node is one member of a cluster. Until Start returns, only Waiting, Failed,
// Self, Stats and Close may be called.
type Node struct {
	cfg     Config
	log     hclog.Logger
	dir     *DataDir
	machine *fsm.Machine
	applier *applier
	raft    atomic.Pointer[raft.Raft]
	raftLog *raftlog.Log
	network *raftnet.Transport

	// ctx ends when the node stops or fails; its cause says which.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	admission admission
	leader    atomic.Pointer[leaderView]
	writes    writeQueue
	stager    chan *batcher // holds the one for staged changes while it is free
	reads     readQueue
	health    health
	counters  counters
	// futures bounds the goroutines that wait on Raft.
	futures chan struct{}
	// provenTerm is the latest term in which this node, as leader, committed.
	provenTerm atomic.Uint64
	provenAt   atomic.Pointer[time.Time] // stored before provenTerm
	caughtUp   atomic.Bool
	draining   atomic.Bool
	aside      atomic.Pointer[string]
	agreement  atomic.Pointer[Agreement]
	// changingMembers keeps the check of a quorum together with the change.
	changingMembers sync.Mutex
	// retired ends when the node should be closed, though it still works.
	retired context.Context
	retire  context.CancelCauseFunc
}

// New returns a node that answers introductions, and does nothing else until Start.
func New(cfg Config) *Node {
	cfg.ElectionTimeout = cmp.Or(cfg.ElectionTimeout, DefaultElectionTimeout)
	cfg.SnapshotEntries = cmp.Or(cfg.SnapshotEntries, DefaultSnapshotEntries)
	cfg.SnapshotBytes = cmp.Or(cfg.SnapshotBytes, DefaultSnapshotBytes)
	if cfg.Logger == nil {
		cfg.Logger = hclog.NewNullLogger()
	}
	n := &Node{cfg: cfg, log: cfg.Logger, machine: fsm.New(), futures: make(chan struct{}, 256)}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.retired, n.retire = context.WithCancelCause(context.Background())
	n.applier = newApplier(n.machine, n.stop)
	n.writes.wake = make(chan struct{}, 1)
	n.stager = make(chan *batcher, 1)
	n.stager <- n.newBatcher(cfg.Self.ID + "/staged")
	n.reads.wake, n.reads.news = make(chan struct{}, 1), make(chan commitNews, 1)
	n.health.peers = map[string]*peerHealth{}
	n.leader.Store(&leaderView{ctx: n.ctx, end: func(error) {}})
	n.aside.Store(new(""))
	n.agreement.Store(&cfg.Agreement)
	n.dir = cfg.DataDir
	n.dir.store.OnFailure(n.stop)
	cfg.Transport.HandleIntroductions(handleJSON(n.serveIntroduction))
	return n
}

// Start returns once this node is part of a cluster. For a new data directory
// that takes until all its peers have started, or until it is added.
func (n *Node) Start(ctx context.Context) error {
	if err := n.join(ctx); err != nil {
		return err
	}
	n.cfg.Transport.SetCluster(n.ClusterID())
	if err := n.startRaft(); err != nil {
		return err
	}
	if err := n.checkPeersFlag(); err != nil {
		return err
	}
	n.watchLeader()
	n.servePeers()
	n.startWorkers()
	return nil
}

func (n *Node) servePeers() {
	methodPropose.Handle(n.cfg.Transport, n.servePropose)
	methodReadIndex.Handle(n.cfg.Transport, func(ctx context.Context, _ struct{}) (readPoint, error) { return n.readIndex(ctx) })
	methodTerm.Handle(n.cfg.Transport, func(context.Context, struct{}) (uint64, error) { return n.raft.Load().CurrentTerm(), nil })
	methodCommitted.Handle(n.cfg.Transport, n.serveCommitted)
	methodStatus.Handle(n.cfg.Transport, n.serveStatus)
	methodChangeMembers.Handle(n.cfg.Transport, n.serveChangeMembers)
	methodDecoded.Handle(n.cfg.Transport, n.serveDecoded)
	methodDrain.Handle(n.cfg.Transport, n.serveDrain)
}

func (n *Node) startWorkers() {
	n.workers.Go(n.runWrites)
	n.workers.Go(n.runReads)
	n.workers.Go(n.runSnapshots)
	n.workers.Go(n.runHealthChecks)
	n.workers.Go(n.catchUp)
	n.workers.Go(n.watchForOtherCluster)
	n.workers.Go(func() { n.WhileLeading(n.ctx, n.announceCommits) })
	n.workers.Go(func() { n.WhileLeading(n.ctx, n.keepRouteTable) })
	n.workers.Go(func() { n.WhileLeading(n.ctx, n.tendLearners) })
}

// Failed returns a context that ends when the node can no longer work. Its
// cause says why, and what to do.
func (n *Node) Failed() context.Context { return n.ctx }

// Retired returns a context that ends when an operator has drained or removed the
// node, which should then be closed. Its cause says which.
func (n *Node) Retired() context.Context { return n.retired }

// Close finishes the writes it has accepted, if it can, and stops the node.
func (n *Node) Close() {
	r := n.raft.Load()
	if r != nil {
		ctx, cancel := context.WithTimeout(n.ctx, closeTimeout)
		_ = n.Flush(ctx) // Those that are left fail below.
		cancel()
	}
	n.stop(errStopping)
	if r != nil {
		stopped := r.Shutdown()
		// Raft waits for its calls, and those to a silent peer would hold it up.
		n.cfg.Transport.RaftListener().Close()
		_ = stopped.Error() // Always nil.
	}
	n.workers.Wait()
}

// Self returns this node as its peers reach it.
func (n *Node) Self() Member { return n.cfg.Self }

// ClusterID returns the id that the cluster got when it was founded.
func (n *Node) ClusterID() string { return n.dir.identity().Cluster }

// Local returns this node's replica, which lags unless Barrier came first.
func (n *Node) Local() *fsm.Machine { return n.machine }
