package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	healthInterval = 200 * time.Millisecond
	// silenceLimit is how long a peer may fail to answer before it counts as dead.
	// Too short a time would send all clients to another node for a hiccup.
	silenceLimit = 2 * time.Second
	// removalDelay outlasts the moment between a newcomer's start and its entry
	// into the membership.
	removalDelay = 3 * time.Second
)

// health is what this node last heard from each peer.
type health struct {
	mu    sync.Mutex
	peers map[string]*peerHealth
	// omittedSince is when the leader was first seen not to list this node.
	omittedSince time.Time
	lostAt       atomic.Pointer[time.Time]
}

type peerHealth struct {
	status   *NodeStatus // nil until the peer has answered
	askedAt  time.Time   // for status, which is no older
	lastSeen time.Time
	dead     bool
	asking   bool
}

func (n *Node) runHealthChecks() {
	for ok := true; ok; ok = wait.Pause(n.ctx, healthInterval) {
		members := n.Members()
		n.health.mu.Lock()
		maps.DeleteFunc(n.health.peers, func(id string, _ *peerHealth) bool { return indexOf(members, id) < 0 })
		for _, member := range members {
			peer := n.health.peers[member.ID]
			if peer == nil {
				peer = &peerHealth{lastSeen: time.Now()}
				n.health.peers[member.ID] = peer
			}
			if !peer.asking {
				peer.asking = true
				n.workers.Go(func() { n.checkPeer(member, peer) })
			}
		}
		n.health.mu.Unlock()
	}
}

func (n *Node) checkPeer(member Member, peer *peerHealth) {
	ctx, cancel := context.WithTimeout(n.ctx, silenceLimit/2)
	defer cancel()
	asked := time.Now()
	status, err := n.statusOf(ctx, member, statusRequest{})
	n.health.mu.Lock()
	defer n.health.mu.Unlock()
	peer.asking = false
	if err == nil {
		if peer.dead {
			n.log.Info("peer is back", "peer", member.ID)
		}
		peer.status, peer.askedAt, peer.lastSeen, peer.dead = &status, asked, time.Now(), false
		n.noticeRemoval(status)
	} else if !peer.dead && n.ctx.Err() == nil && (errors.Is(err, syscall.ECONNREFUSED) || time.Since(peer.lastSeen) > silenceLimit) {
		n.log.Warn("peer is unreachable", "peer", member.ID, "error", err)
		if peer.dead = true; peer.status != nil && !peer.status.Draining {
			n.health.lostAt.Store(new(time.Now()))
		}
	}
}

// noticeRemoval stops a node that the leader no longer lists. Raft would leave
// it running, with its clients' requests waiting for a leader for ever.
func (n *Node) noticeRemoval(peer NodeStatus) {
	if peer.Role != RoleLeader {
		return
	}
	switch {
	case peer.ID == n.cfg.Self.ID || slices.Contains(peer.Members, n.cfg.Self):
		n.health.omittedSince = time.Time{}
	case n.health.omittedSince.IsZero():
		n.health.omittedSince = time.Now()
	case time.Since(n.health.omittedSince) > removalDelay:
		n.retire(fmt.Errorf("this node is no longer a member: leader %s does not list %s at %s; to bring it back, empty %s, start it and run `gantryctl member add`",
			peer.ID, n.cfg.Self.ID, n.cfg.Self.Address, n.dir.path))
	}
}

// LastLoss returns when a peer last became unreachable without having drained, or the zero time.
func (n *Node) LastLoss() time.Time {
	if at := n.health.lostAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// healthOf returns a member's last status, if it has answered, and whether it
// counts as dead. A member may be neither for a moment after this node starts.
func (n *Node) healthOf(id string) (status *NodeStatus, dead bool) {
	n.health.mu.Lock()
	defer n.health.mu.Unlock()
	if peer := n.health.peers[id]; peer != nil {
		return peer.status, peer.dead
	}
	return nil, false
}
