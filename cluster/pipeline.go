package cluster

import (
	"context"

	"github.com/hashicorp/raft"
)

// pipeline closes itself at the first reply that is not a success.
//
// Raft stops reading replies there, but may send twice more before it notices, and
// the second send would wait for ever for a reader. The follower would then get
// heartbeats and no entries for the rest of the leader's term.
type pipeline struct {
	raft.AppendPipeline
	replies chan raft.AppendFuture
	stop    context.CancelFunc
}

func (t raftTransport) AppendEntriesPipeline(id raft.ServerID, target raft.ServerAddress) (raft.AppendPipeline, error) {
	inner, err := t.NetworkTransport.AppendEntriesPipeline(id, target)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(t.node.ctx)
	p := &pipeline{AppendPipeline: inner, replies: make(chan raft.AppendFuture), stop: stop}
	go p.passReplies(ctx, t.node.overlap)
	return p, nil
}

func (p *pipeline) passReplies(ctx context.Context, log *overlappedLog) {
	defer p.Close()
	for succeeded := true; succeeded; {
		select {
		case reply := <-p.AppendPipeline.Consumer():
			if log.awaitSent(reply.Request()) != nil {
				return
			}
			succeeded = reply.Response().Success
			select {
			case p.replies <- reply:
			case <-ctx.Done():
				return
			}
		case <-ctx.Done():
			return
		}
	}
}

func (p *pipeline) Consumer() <-chan raft.AppendFuture { return p.replies }

func (p *pipeline) Close() error {
	p.stop()
	return p.AppendPipeline.Close()
}
