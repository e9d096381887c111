package cluster

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

const methodCommitted Method[commitNews, struct{}] = "committed"

// quietAfterCommit is how long the leader waits for a next entry, which would carry the news for free.
const quietAfterCommit = 3 * time.Millisecond

type commitNews struct {
	Leader Member    `json:"leader"`
	Point  readPoint `json:"point"`
}

// announceCommits tells the followers of the last entry of each burst. Pulls and heartbeats
// read their state without a barrier, and would otherwise see a change only after commitTimeout.
func (n *Node) announceCommits(ctx context.Context) {
	var told uint64
	for n.applier.awaitState(ctx, func(s *fsm.State) bool { return s.Index() > told }) == nil {
		for told != n.machine.Index() {
			if told = n.machine.Index(); !wait.Pause(ctx, quietAfterCommit) {
				return
			}
		}
		r := n.raft.Load()
		point := readPoint{Term: n.provenTerm.Load()}
		if point.Committed = r.CommitIndex(); !n.leadsIn(point.Term) {
			continue
		}
		for _, member := range n.Members() {
			if member.ID != n.cfg.Self.ID {
				n.workers.Go(func() { n.tell(ctx, member, point) })
			}
		}
	}
}

func (n *Node) tell(ctx context.Context, follower Member, point readPoint) {
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	_, _ = methodCommitted.Call(ctx, n.cfg.Transport, follower, commitNews{Leader: n.cfg.Self, Point: point}) // Raft's next append tells it too.
}

// serveCommitted leaves the news to the goroutine that runs reads, which alone waits for entries.
func (n *Node) serveCommitted(_ context.Context, news commitNews) (struct{}, error) {
	select {
	case n.reads.news <- news:
	default:
	}
	return struct{}{}, nil
}
