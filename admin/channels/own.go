package channels

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/gantrymq/gantry/remoting"
)

// Conn is a client's connection, as far as a Registry uses it.
type Conn interface {
	Call(ctx context.Context, request *remoting.Command) (*remoting.Command, error)
	Send(request *remoting.Command) error
}

// ownChannel is a channel that this node publishes.
type ownChannel struct {
	*Channel
	conn    Conn // nil for a stand-in
	expires time.Time
	greeted bool // has had a notice since it joined
}

// Handle is one connection's access to the Registry.
type Handle struct {
	registry *Registry
	conn     Conn
	id       uint64
	// These are guarded by the registry's lock.
	groups    map[Group]bool
	relayRank uint64
}

// Connect returns the handle of a new connection.
func (r *Registry) Connect(conn Conn) *Handle {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.nextConn++
	return &Handle{registry: r, conn: conn, id: r.nextConn, groups: map[Group]bool{}}
}

func (h *Handle) key(group Group) Key { return Key{Node: h.registry.self, Conn: h.id, Group: group} }

// Join records a heartbeat for c.Group. It keeps c's slices.
func (h *Handle) Join(c Channel) {
	r := h.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	c.Key, c.RelayRank, h.groups[c.Group] = h.key(c.Group), h.relayRank, true
	old := r.own[c.Key]
	if old != nil && old.ClientID != c.ClientID {
		r.removeOwn(c.Key)
		old = nil
	}
	own := &ownChannel{Channel: &c, conn: h.conn, expires: time.Now().Add(r.cfg.Expiry), greeted: old != nil && old.greeted}
	if old != nil && reflect.DeepEqual(old.Channel, own.Channel) {
		old.expires = own.expires
	} else {
		r.putOwn(own)
	}
}

// Leave ends this connection's membership of a group.
func (h *Handle) Leave(group Group) {
	h.registry.mu.Lock()
	defer h.registry.mu.Unlock()
	delete(h.groups, group)
	h.registry.removeOwn(h.key(group))
}

// Disconnect ends all memberships. With mayReturn, consumers stay listed for the
// grace period.
func (h *Handle) Disconnect(mayReturn bool) {
	r := h.registry
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx.Err() != nil {
		return
	}
	for group := range h.groups {
		if own := r.own[h.key(group)]; own != nil {
			if mayReturn {
				r.standIn(own.Channel)
			}
			r.removeOwn(own.Key)
		}
	}
}

func (r *Registry) putOwn(own *ownChannel) {
	r.own[own.Key] = own
	r.journal.record(change{Key: own.Key, Channel: own.Channel})
	r.index(own.Channel)
}

func (r *Registry) removeOwn(key Key) {
	if own := r.own[key]; own != nil {
		delete(r.own, key)
		r.journal.record(change{Key: key})
		r.unindex(own.Channel)
	}
}

// standIn keeps a consumer listed when its last channel is about to be lost. The
// stand-in is published like any channel, so a node that restarts learns of it.
func (r *Registry) standIn(lost *Channel) {
	covered := slices.ContainsFunc(r.groups[lost.Group][lost.ClientID], func(c *Channel) bool {
		return c != lost && (c.LostAt == "" || c.Node == r.self)
	})
	if covered || lost.Group.Producer || lost.LostAt != "" {
		return
	}
	r.nextConn++
	c := *lost
	c.Node, c.Conn, c.LostAt, c.RelayRank = r.self, r.nextConn, lost.Node, 0
	r.putOwn(&ownChannel{Channel: &c, expires: time.Now().Add(r.cfg.Grace)})
}

// expire drops silent channels and stand-ins whose time is up. Without a leader
// this node may be the one that is cut off, so grace periods do not run.
func (r *Registry) expire(now time.Time) {
	cutOff := r.cfg.Cluster.Leader() == ""
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, own := range r.own {
		if cutOff && own.LostAt != "" {
			own.expires = now.Add(r.cfg.Grace)
		} else if now.After(own.expires) {
			r.removeOwn(key)
		}
	}
	r.journal.forgetRemovals(now)
}
