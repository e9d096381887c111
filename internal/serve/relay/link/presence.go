package link

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

const (
	upkeepInterval = 250 * time.Millisecond
	// proxyAfter outlasts a client's round of heartbeats or of goodbyes to all brokers.
	proxyAfter = time.Second
	// proxyBeat is well inside the 120 s after which a broker drops a member.
	proxyBeat = 20 * time.Second
)

// PresenceConfig describes a Presence.
type PresenceConfig struct {
	Node     *cluster.Node
	Channels *channels.Registry
	Brokers  Brokers
	// Balanced means that any node may be a client's id 0.
	Balanced bool
}

// Presence keeps the brokers' member lists equal to Gantry's. Members that go direct divide
// the queues by the broker's list, so a client missing there or listed twice would leave
// queues with two owners or none.
type Presence struct {
	cfg     PresenceConfig
	stop    context.CancelFunc
	workers sync.WaitGroup
	proxies map[absence]*proxy // only keepUp touches them

	mu      sync.Mutex
	clients map[*Client]bool
}

// StartPresence returns a Presence that works until Close.
func StartPresence(cfg PresenceConfig) *Presence {
	ctx, stop := context.WithCancel(context.Background())
	p := &Presence{cfg: cfg, stop: stop, clients: map[*Client]bool{}, proxies: map[absence]*proxy{}}
	p.workers.Go(func() { p.keepUp(ctx) })
	return p
}

// Close comes after the client connections have closed.
func (p *Presence) Close() {
	p.stop()
	p.workers.Wait()
}

// Connect returns the link for a client's connection to a broker name. The broker's
// requests to the client go to callback.
func (p *Presence) Connect(name string, handle *channels.Handle, callback func(*remoting.Request)) *Client {
	c := &Client{name: name, presence: p, handle: handle}
	c.Link = newLink(masterOf{p.cfg.Brokers, name}, callback, c.heartbeat)
	c.masterHangs.Store(p.cfg.Brokers.Hangs(name))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.clients[c] = true
	return c
}

func (p *Presence) remove(c *Client) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.clients, c)
}

func (p *Presence) isEntry(name string) bool { return p.cfg.Balanced || p.cfg.Brokers.IsEntry(name) }

func (p *Presence) keepUp(ctx context.Context) {
	defer p.standInFor(nil)
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		p.mu.Lock()
		clients := slices.Collect(maps.Keys(p.clients))
		p.mu.Unlock()
		entries, hanging := map[string]bool{}, map[string]bool{}
		for _, name := range p.brokerNames() {
			entries[name], hanging[name] = p.cfg.Brokers.IsEntry(name), p.cfg.Brokers.Hangs(name)
		}
		for _, c := range clients {
			c.masterHangs.Store(hanging[c.name])
			c.dropIdleSlave()
			c.upkeep(p.cfg.Balanced || entries[c.name])
		}
		p.standInFor(p.absences(entries))
	}
}

// absence is a consumer that Gantry lists, and that has no connection for a broker name.
// It lost that with a node, and says who it is only with its next heartbeat, in up to 30 s.
type absence struct{ broker, client string }

// proxy lists an absent consumer on the broker meanwhile.
type proxy struct {
	since, lastBeat time.Time
	link            *Link
}

func (p *Presence) absences(entries map[string]bool) map[absence][]*channels.Channel {
	absent := map[absence][]*channels.Channel{}
	for _, group := range p.cfg.Channels.Consumers() {
		names := slices.DeleteFunc(p.brokersOf(group), func(name string) bool { return !entries[name] })
		if len(names) == 0 {
			continue
		}
		for _, m := range p.cfg.Channels.Members(channels.Group{Name: group}) {
			for _, name := range names {
				if !slices.ContainsFunc(m.Channels, func(c *channels.Channel) bool { return c.Broker == name && c.LostAt == "" }) {
					key := absence{name, m.ClientID}
					absent[key] = append(absent[key], m.Channel)
				}
			}
		}
	}
	return absent
}

func (p *Presence) brokerNames() (names []string) {
	p.cfg.Node.Local().Read(func(state *fsm.State) { names = state.BrokerNames() })
	return names
}

// brokersOf returns those that have had a group's heartbeats, which create its retry topic.
func (p *Presence) brokersOf(group string) (names []string) {
	p.cfg.Node.Local().Read(func(state *fsm.State) {
		for topic := range state.TopicsNamed(fsm.RetryTopic(group)) {
			names = append(names, topic.Broker)
		}
	})
	return names
}

func (p *Presence) standInFor(absent map[absence][]*channels.Channel) {
	for key, old := range p.proxies {
		if absent[key] == nil {
			delete(p.proxies, key)
			p.workers.Go(old.link.Close)
		}
	}
	for key, memberships := range absent {
		stand := p.proxies[key]
		if stand == nil {
			stand = &proxy{since: time.Now(), link: newLink(masterOf{p.cfg.Brokers, key.broker}, refuseCallback, func() *remoting.Command { return nil })}
			p.proxies[key] = stand
		}
		if time.Since(stand.since) < proxyAfter || stand.link.connected() && time.Since(stand.lastBeat) < proxyBeat {
			continue
		}
		if beat := heartbeatOf(memberships); beat != nil {
			stand.lastBeat = time.Now()
			stand.link.Pass(beat, ignoreReply)
		}
	}
}

func refuseCallback(request *remoting.Request) {
	request.Reply(&remoting.Command{Code: remoting.SystemError, Remark: "the client has yet to reconnect"})
}
