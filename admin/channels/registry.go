// Package channels knows which clients are connected to which node, and reaches
// them there.
//
// Channels are live state, not log entries. Each node owns those of its own
// connections and follows a journal of every peer's, so that all nodes list the
// same members within a second, with or without a Raft quorum.
package channels

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting/body"
)

const (
	// defaultGrace outlasts the 30 s between a client's heartbeats.
	defaultGrace = 45 * time.Second
	// defaultExpiry is the broker's limit on a missing heartbeat.
	defaultExpiry = 120 * time.Second
	upkeepPause   = 200 * time.Millisecond
)

// Cluster is what a Registry needs to know of Raft.
type Cluster interface {
	Self() cluster.Member
	Members() []cluster.Member
	Leader() string
}

// Config describes a Registry.
type Config struct {
	Cluster   Cluster
	Transport cluster.Transport
	Logger    hclog.Logger
	// Notifies reports whether a group wants to hear that its members changed.
	Notifies func(group string) bool
	// Grace keeps a member listed after it lost its node, so that the others do
	// not take queues which it still consumes.
	Grace time.Duration
	// Expiry drops a channel that has had no heartbeat for this long.
	Expiry time.Duration
}

// Group names a consumer group or a producer group.
type Group struct {
	Name     string `json:"name"`
	Producer bool   `json:"producer,omitempty"`
}

// Key names a Channel.
type Key struct {
	Node  string `json:"node"`
	Conn  uint64 `json:"conn"`
	Group Group  `json:"group"`
}

// Channel is one connection's membership of one group. It is never changed in place.
type Channel struct {
	Key
	ClientID      string              `json:"clientId"`
	Address       string              `json:"address"`
	Language      string              `json:"language"`
	Version       int32               `json:"version"`
	Mode          body.ConsumeMode    `json:"mode"`
	Subscriptions []body.Subscription `json:"subscriptions,omitempty"`
	// LostAt is set on a channel that stands in for a member during its grace
	// period, and names the node to which the member was connected.
	LostAt string `json:"lostAt,omitempty"`
	// Broker is the attached broker name for which the connection stands.
	Broker string `json:"broker,omitempty"`
	// RelayRank is not 0 if this connection lists the client on that broker. Of two, the
	// higher does.
	RelayRank uint64 `json:"carrier,omitempty"`
	// Proxy is the address of the one that lists a direct client.
	Proxy string `json:"-"`
}

// Direct reports whether c stands for a connection straight to its Broker. A Registry
// holds none of those.
func (c *Channel) Direct() bool { return c.Node == "" }

// Proxied reports whether c is behind a proxy, which passes no question on.
func (c *Channel) Proxied() bool { return c.Proxy != "" }

// Registry holds the channels of all nodes.
type Registry struct {
	cfg  Config
	self string

	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu       sync.Mutex
	groups   map[Group]map[string][]*Channel // by client id
	own      map[Key]*ownChannel
	nextConn uint64
	journal  journal
	peers    map[string]*peerView
	notices  notices
}

// Start returns a Registry that follows its peers until Close.
func Start(cfg Config) *Registry {
	cfg.Grace, cfg.Expiry = cmp.Or(cfg.Grace, defaultGrace), cmp.Or(cfg.Expiry, defaultExpiry)
	r := &Registry{
		cfg: cfg, self: cfg.Cluster.Self().ID,
		groups: map[Group]map[string][]*Channel{}, own: map[Key]*ownChannel{}, peers: map[string]*peerView{},
		journal: newJournal(), notices: newNotices(),
	}
	r.ctx, r.stop = context.WithCancel(context.Background())
	methodFollow.Handle(cfg.Transport, r.serveFollow)
	methodPosition.Handle(cfg.Transport, r.servePosition)
	methodAsk.Handle(cfg.Transport, r.relayAsk)
	r.followMembers()
	r.workers.Go(r.sendNotices)
	r.workers.Go(func() {
		for wait.Pause(r.ctx, upkeepPause) {
			r.followMembers()
			r.expire(time.Now())
		}
	})
	return r
}

// Close stops sharing. Call it before closing client connections, so that peers
// give those members their grace period rather than see them leave.
func (r *Registry) Close() {
	r.mu.Lock()
	r.stop()
	r.mu.Unlock()
	r.workers.Wait()
}

// index lists a channel, in place of any with its key.
func (r *Registry) index(c *Channel) {
	clients := r.groups[c.Group]
	if clients == nil {
		clients = map[string][]*Channel{}
		r.groups[c.Group] = clients
	}
	others := slices.DeleteFunc(clients[c.ClientID], func(old *Channel) bool { return old.Key == c.Key })
	clients[c.ClientID] = append(others, c)
	if c.LostAt == "" {
		for _, old := range slices.Clone(others) {
			if old.LostAt != "" && old.Node == r.self {
				r.removeOwn(old.Key)
			}
		}
	}
	r.notices.mark(c.Group)
}

func (r *Registry) unindex(c *Channel) {
	clients := r.groups[c.Group]
	clients[c.ClientID] = slices.DeleteFunc(clients[c.ClientID], func(old *Channel) bool { return old.Key == c.Key })
	if len(clients[c.ClientID]) == 0 {
		delete(clients, c.ClientID)
	}
	if len(clients) == 0 {
		delete(r.groups, c.Group)
	}
	r.notices.mark(c.Group)
}
