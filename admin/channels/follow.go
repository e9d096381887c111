package channels

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	methodFollow   cluster.Method[position, page]     = "channels-follow"
	methodPosition cluster.Method[struct{}, position] = "channels-position"

	// followHold is how long a peer keeps a follower waiting for a change.
	followHold    = time.Second
	followTimeout = followHold + 2*time.Second
	followPause   = 50 * time.Millisecond
	// refreshTimeout leaves most of a status call's 3 s to the clients.
	refreshTimeout = 700 * time.Millisecond
)

// AllOtherNodes stands for the unreachable nodes when this one cannot name them.
const AllOtherNodes = "(all others)"

// peerView is this node's copy of one peer's channels.
type peerView struct {
	member   cluster.Member
	stop     context.CancelFunc
	channels map[Key]*Channel
	position position
	tried    bool          // the first attempt to follow has ended
	advanced chan struct{} // closed and replaced on each page
}

// followMembers follows the peers that the membership lists, and no others.
func (r *Registry) followMembers() {
	members := r.cfg.Cluster.Members()
	r.mu.Lock()
	defer r.mu.Unlock()
	for id, peer := range r.peers {
		if !slices.Contains(members, peer.member) {
			peer.stop()
			r.lose(peer)
			delete(r.peers, id)
		}
	}
	for _, member := range members {
		if member.ID != r.self && r.peers[member.ID] == nil && r.ctx.Err() == nil {
			ctx, stop := context.WithCancel(r.ctx)
			peer := &peerView{member: member, stop: stop, channels: map[Key]*Channel{}, advanced: make(chan struct{})}
			r.peers[member.ID] = peer
			r.workers.Go(func() { r.follow(ctx, peer) })
		}
	}
}

func (r *Registry) follow(ctx context.Context, peer *peerView) {
	for from := (position{}); ctx.Err() == nil; {
		attempt, cancel := context.WithTimeout(ctx, followTimeout)
		p, err := methodFollow.Call(attempt, r.cfg.Transport, peer.member, from)
		cancel()
		r.mu.Lock()
		if ctx.Err() == nil {
			if err != nil || p.Fresh {
				r.lose(peer)
			}
			r.applyPage(peer, p)
		}
		r.mu.Unlock()
		if from = p.Next; err != nil {
			wait.Pause(ctx, followPause)
		}
	}
}

func (r *Registry) applyPage(peer *peerView, p page) {
	for _, c := range p.Changes {
		if old := peer.channels[c.Key]; old != nil {
			delete(peer.channels, c.Key)
			r.unindex(old)
		}
		if c.Channel != nil {
			peer.channels[c.Key] = c.Channel
			r.index(c.Channel)
		}
	}
	peer.position, peer.tried = p.Next, true
	close(peer.advanced)
	peer.advanced = make(chan struct{})
}

// lose forgets a peer's channels, and starts their members' grace period.
func (r *Registry) lose(peer *peerView) {
	for key, c := range peer.channels {
		r.standIn(c)
		r.unindex(c)
		delete(peer.channels, key)
	}
}

func (r *Registry) serveFollow(ctx context.Context, from position) (page, error) {
	for hold := time.After(followHold); ; {
		r.mu.Lock()
		p, grown := r.journal.after(from), r.journal.grown
		r.mu.Unlock()
		if p.Fresh || len(p.Changes) > 0 {
			return p, nil
		}
		select {
		case <-grown:
		case <-hold:
			return p, nil
		case <-ctx.Done():
			return p, context.Cause(ctx)
		case <-r.ctx.Done():
			return p, context.Cause(r.ctx)
		}
	}
}

func (r *Registry) servePosition(context.Context, struct{}) (position, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return position{Run: r.journal.run, Revision: r.journal.revision}, context.Cause(r.ctx)
}

// Settled reports whether this node has tried to hear from every peer.
func (r *Registry) Settled() bool {
	members := r.cfg.Cluster.Members()
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(members) > 0 && !slices.ContainsFunc(members, func(m cluster.Member) bool {
		return m.ID != r.self && (r.peers[m.ID] == nil || !r.peers[m.ID].tried)
	})
}

// Refresh returns once this node knows all that its peers knew at the call. It
// returns the sorted ids of the peers that did not answer in time.
func (r *Registry) Refresh(ctx context.Context) (unreachable []string) {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	// A node that was just added serves clients before the log tells it of any peer.
	for len(r.cfg.Cluster.Members()) == 0 {
		if !wait.Pause(ctx, followPause) {
			return []string{AllOtherNodes}
		}
	}
	r.followMembers()
	var waiting sync.WaitGroup
	r.mu.Lock()
	for id, peer := range r.peers {
		waiting.Go(func() {
			if !r.catchUpWith(ctx, peer) {
				r.mu.Lock()
				defer r.mu.Unlock()
				unreachable = append(unreachable, id)
			}
		})
	}
	r.mu.Unlock()
	waiting.Wait()
	slices.Sort(unreachable)
	return unreachable
}

func (r *Registry) catchUpWith(ctx context.Context, peer *peerView) bool {
	target, err := methodPosition.Call(ctx, r.cfg.Transport, peer.member, struct{}{})
	for err == nil {
		r.mu.Lock()
		at, advanced := peer.position, peer.advanced
		r.mu.Unlock()
		if at.Run == target.Run && at.Revision >= target.Revision {
			return true
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return false
		}
	}
	return false
}
