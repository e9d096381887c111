package peer

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/cluster"
)

// methodStatus is served by cluster, from the moment that its Raft runs.
const methodStatus cluster.Method[struct{}, cluster.NodeStatus] = "status"

const (
	// inquiryTimeout fits inside helloTimeout, however many members are silent.
	inquiryTimeout = 500 * time.Millisecond
	// inquiryInterval bounds the calls that a non-member can cause.
	inquiryInterval = 200 * time.Millisecond
	// guestLease is how long an inquiry's answer is used without waiting for the next.
	guestLease = 2 * time.Second
)

var errStarting = errors.New("it is still starting")

// guests are nodes that count as members although this node's log does not list
// them, because the log is behind. Its leader may be one.
type guests struct {
	mu       sync.Mutex // Guards the fields below; never held across a call.
	admitted map[string]bool
	askedAt  time.Time
	asking   chan struct{} // Closed when the inquiry under way ends; nil if there is none.
}

// SetMembers names the source of the membership in this node's log. Only mutual
// TLS uses it, since without a certificate a node can claim any id.
func (t *Transport) SetMembers(members func() []cluster.Member) { t.members.Store(&members) }

// checkMember reports why a node that has proved its id may not act as a member.
func (t *Transport) checkMember(id string) error {
	if t.tls == nil {
		return nil
	}
	// Until Raft runs, an empty membership does not mean an empty log.
	source := t.members.Load()
	if source == nil || t.handler(string(methodStatus)) == nil {
		return fmt.Errorf("node %s does not know its members: %w", t.self, errStarting)
	}
	members := (*source)()
	admitted, inquiry := t.admit(id, members)
	if !admitted && inquiry != nil {
		<-inquiry
		t.guests.mu.Lock()
		admitted = t.guests.admitted[id]
		t.guests.mu.Unlock()
	}
	if !admitted {
		return fmt.Errorf("node %.64s is not a member, as far as %s knows", id, t.self)
	}
	return nil
}

// admit answers from what is known now. For a node that is not listed, it also
// returns the inquiry that may change the answer.
func (t *Transport) admit(id string, members []cluster.Member) (admitted bool, inquiry <-chan struct{}) {
	g := &t.guests
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, member := range members {
		delete(g.admitted, member.ID) // From here on, the log tells of its removal.
	}
	switch {
	case slices.ContainsFunc(members, func(m cluster.Member) bool { return m.ID == id }):
		return true, nil
	case len(members) == 0:
		// A newcomer has nobody to ask. Its leader stays a guest while it replays
		// memberships whose nodes may all be gone.
		g.admitted[id] = true
		return true, nil
	case g.asking == nil && time.Since(g.askedAt) > inquiryInterval:
		t.startInquiry(members)
	}
	return g.admitted[id] && time.Since(g.askedAt) < guestLease, g.asking
}

// startInquiry needs the guests' lock.
func (t *Transport) startInquiry(members []cluster.Member) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ctx.Err() != nil {
		return
	}
	g := &t.guests
	g.asking = make(chan struct{})
	t.workers.Go(func() {
		newest, found := t.newestStatus(members)
		g.mu.Lock()
		defer g.mu.Unlock()
		if found {
			clear(g.admitted)
			for _, member := range newest.Members {
				g.admitted[member.ID] = true
			}
			for _, member := range members {
				delete(g.admitted, member.ID)
			}
		}
		close(g.asking)
		g.asking, g.askedAt = nil, time.Now()
	})
}

// newestStatus asks the members, and returns the answer of the one that is furthest
// on. Those behind this node do not count, as they may list a node since removed.
func (t *Transport) newestStatus(members []cluster.Member) (newest cluster.NodeStatus, found bool) {
	ctx, cancel := context.WithTimeout(t.ctx, inquiryTimeout)
	defer cancel()
	own, err := t.handler(string(methodStatus))(ctx, []byte("{}"))
	if err != nil || json.Unmarshal(own, &newest) != nil {
		return newest, false
	}
	if newest.Role == cluster.RoleLeader {
		return newest, true
	}
	var mu sync.Mutex
	var asking sync.WaitGroup
	for _, member := range members {
		if member.ID == t.self {
			continue
		}
		asking.Go(func() {
			status, err := methodStatus.Call(ctx, t, member, struct{}{})
			mu.Lock()
			defer mu.Unlock()
			if err == nil && status.AppliedIndex >= newest.AppliedIndex {
				newest, found = status, true
			}
		})
	}
	asking.Wait()
	return newest, found
}

// memberStream is an incoming Raft stream, which ends with its sender's membership.
type memberStream struct {
	net.Conn
	transport *Transport
	from      string
}

func (s memberStream) Read(p []byte) (int, error) {
	n, err := s.Conn.Read(p)
	if n > 0 {
		if err := s.transport.checkMember(s.from); err != nil {
			s.Close()
			return 0, err
		}
	}
	return n, err
}
