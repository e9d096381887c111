package simulator

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/test/harness"
)

// NameServer shares nothing with the others. It has orderMessageEnable=true.
type NameServer struct {
	server
	stale   bool
	brokers map[string]*listing
	// values is the KV config, by namespace and then key. It is kept on disk.
	values map[string]map[string]string
}

// listing is what a name server has heard from a broker name.
type listing struct {
	version   Version
	addresses map[int64]string
	// registered has the version of the topics that each address sent last.
	registered map[string]body.DataVersion
	topics     map[string]body.Queues
	mappings   map[string]mappingHead
}

func newNameServer(c *Cluster) *NameServer {
	n := &NameServer{values: map[string]map[string]string{}}
	n.server = server{cluster: c, addresses: []string{harness.FreeAddress(c.tb)}, handle: n.dispatch}
	return n
}

// Start boots a name server that is down. The brokers register at once, unless it is stale.
func (n *NameServer) Start() {
	defer n.cluster.lock()()
	if n.boot() {
		n.brokers = map[string]*listing{}
		n.catchUp()
	}
}

// Stop ends the process, which loses all but the KV config.
func (n *NameServer) Stop() {
	defer n.cluster.lock()()
	n.halt()
	n.brokers = nil
}

// Thaw ends a freeze, and serves what has waited before it hears from the brokers.
func (n *NameServer) Thaw() {
	defer n.cluster.lock()()
	n.thaw()
	n.catchUp()
}

// SetStale cuts a name server off from the brokers, or ends that. It goes on listing what it had.
func (n *NameServer) SetStale(stale bool) {
	defer n.cluster.lock()()
	n.stale = stale
	n.catchUp()
}

func (n *NameServer) listening() bool { return n.awake() && !n.stale }

func (n *NameServer) catchUp() {
	if !n.listening() {
		return
	}
	for _, b := range n.cluster.brokers {
		for _, r := range b.replicas {
			if r.process == nil {
				n.unregister(r)
			} else if r.awake() && r != b.master {
				n.register(r, nil)
			}
		}
		if b.master.awake() {
			n.register(b.master, nil)
		}
	}
}

// register tells the name servers of some topics, or else of all.
func (r *Replica) register(topics ...string) {
	for _, n := range r.cluster.nameServers {
		if r.awake() && n.listening() {
			n.register(r, topics)
		}
	}
}

// register never removes a topic, and takes the topics only if they have changed. 5.5 also
// takes one that it does not route to that broker name.
func (n *NameServer) register(r *Replica, topics []string) {
	l := n.brokers[r.cfg.Name]
	if l == nil {
		l = &listing{r.version, map[int64]string{}, map[string]body.DataVersion{}, map[string]body.Queues{}, map[string]mappingHead{}}
		n.brokers[r.cfg.Name] = l
	}
	maps.DeleteFunc(l.addresses, func(id int64, address string) bool { return address == r.Addr() && id != r.id() })
	holder, taken := l.addresses[r.id()]
	if taken && holder != r.Addr() && l.registered[holder].StateVersion > r.topics.version.StateVersion {
		return
	}
	changed := holder != r.Addr() || l.registered[r.Addr()] != r.topics.version
	l.addresses[r.id()], l.registered[r.Addr()] = r.Addr(), r.topics.version
	// On 5.5, the slave with the lowest id speaks for a master that is gone.
	if !r.leads && (r.version == V4 || r.id() != slices.Min(slices.Collect(maps.Keys(l.addresses)))) {
		return
	}
	if topics == nil {
		topics = slices.Collect(maps.Keys(r.topics.configs))
	}
	for _, name := range topics {
		if _, routed := l.topics[name]; !changed && (routed || r.version == V4) {
			continue
		}
		t := r.topics.configs[name]
		l.topics[name] = body.Queues{Broker: r.cfg.Name, Perm: t.Perm, ReadQueues: t.ReadQueues, WriteQueues: t.WriteQueues, SysFlag: t.SysFlag}
		if m, static := r.topics.mappings[name]; static {
			l.mappings[name] = m.inRoute()
		}
	}
}

func (n *NameServer) unregister(r *Replica) {
	l := n.brokers[r.cfg.Name]
	if l == nil {
		return
	}
	delete(l.registered, r.Addr())
	if maps.DeleteFunc(l.addresses, func(_ int64, address string) bool { return address == r.Addr() }); len(l.addresses) == 0 {
		delete(n.brokers, r.cfg.Name)
	}
}
