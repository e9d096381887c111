package attach

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	proxyInterval = time.Second
	// maxProxiesAsked is enough, since each lists the members of all, or will after their next heartbeats.
	maxProxiesAsked = 3
	// maxProxyHosts and maxProxyPorts bound what is dialled on a client's word.
	maxProxyHosts, maxProxyPorts = 16, 4
)

// proxies is what one node knows of RocketMQ's proxies in cluster mode. No broker lists their consumers.
type proxies struct {
	answering []*rocketmq.Client
	// silent lists those that were tried, if none answers.
	silent []string
	// unasked means that some are running, and none can be asked.
	unasked bool
}

// proxyFinder is only for followProxies' goroutine.
type proxyFinder struct {
	*Reconciler
	// read holds the ends up to which the proxies' topic has been looked at, and ports what it gave, newest last.
	read  map[fsm.Queue]int64
	ports []uint16
}

func (rc *Reconciler) followProxies(ctx context.Context) {
	finder, pool := proxyFinder{Reconciler: rc, read: map[fsm.Queue]int64{}}, rc.Pool
	if len(rc.cfg.Proxies) == 0 { // A signature could be used again, and only a client vouches for these addresses.
		pool = rocketmq.NewPool(rc.cfg.Logger, rocketmq.Access{TLS: rc.cfg.TLS})
		defer pool.Close()
	}
	for running := true; running; running = wait.Pause(ctx, proxyInterval) {
		addresses, exist := rc.cfg.Proxies, true
		if len(addresses) == 0 {
			addresses, exist = finder.find(ctx)
		}
		found := probe(ctx, pool, addresses)
		if found.unasked = exist && len(found.answering) == 0; len(rc.cfg.Proxies) == 0 {
			found.answering = found.answering[:min(len(found.answering), maxProxiesAsked)]
		}
		rc.proxies.Store(&found)
	}
}

// find joins the hosts of the proxies' own group with the ports that they tell each other.
func (f *proxyFinder) find(ctx context.Context) (addresses []string, exist bool) {
	var queues []fsm.Queue
	f.cfg.Node.Local().Read(func(state *fsm.State) {
		for topic := range state.TopicsNamed(rocketmq.ProxyTopic) {
			queues = append(queues, fsm.Queue{Broker: topic.Broker, Topic: topic.Name})
		}
	})
	if len(queues) == 0 {
		return nil, false
	}
	group := channels.Group{Name: rocketmq.ProxyGroup}
	direct, _ := f.membersOnEach(ctx, f.othersThan(), group)
	hosts := map[string]bool{}
	for _, member := range f.cfg.Channels.Members(group).With(direct) {
		host, _, _ := net.SplitHostPort(member.Address)
		hosts[host] = true
	}
	if len(hosts) > 0 {
		f.readPorts(ctx, queues)
	}
	for _, host := range slices.Sorted(maps.Keys(hosts))[:min(len(hosts), maxProxyHosts)] {
		for _, port := range f.ports {
			addresses = append(addresses, net.JoinHostPort(host, strconv.Itoa(int(port))))
		}
	}
	return sorted.Set(addresses), len(hosts) > 0
}

func (f *proxyFinder) readPorts(ctx context.Context, queues []fsm.Queue) {
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	for _, queue := range queues {
		var end int64
		f.cfg.Node.Local().Read(func(state *fsm.State) { end = state.QueueEnd(queue.Broker, queue.Topic, queue.ID) })
		if end == f.read[queue] {
			continue
		}
		master, err := f.Master(ctx, queue.Broker)
		if err != nil {
			continue
		}
		ports, err := master.ProxyPorts(ctx, queue.ID, end)
		if err == nil {
			f.read[queue] = end
		}
		for _, port := range ports {
			f.ports = append(slices.DeleteFunc(f.ports, func(known uint16) bool { return known == port }), port)
		}
		f.ports = f.ports[max(0, len(f.ports)-maxProxyPorts):]
	}
}

func probe(ctx context.Context, pool *rocketmq.Pool, addresses []string) (found proxies) {
	clients, _ := forEach(ctx, addresses, func(ctx context.Context, address string) (*rocketmq.Client, error) {
		ctx, cancel := context.WithTimeout(ctx, 2*directTimeout)
		defer cancel()
		client, err := pool.Get(ctx, address)
		if err == nil {
			_, err = client.Consumers(ctx, rocketmq.ProxyGroup)
		}
		if err != nil {
			client = nil
		}
		return client, nil
	})
	if found.answering = slices.DeleteFunc(clients, func(c *rocketmq.Client) bool { return c == nil }); len(found.answering) == 0 {
		found.silent = addresses
	}
	return found
}

// proxied is a group's members behind the proxies.
type proxied struct {
	channels.Members
	// missed names the proxies that gave no answer, if none did. unasked is also set where their address is unknown.
	missed  []string
	unasked bool
}

func (rc *Reconciler) proxiedMembers(ctx context.Context, group string) proxied {
	known := rc.proxies.Load()
	if known == nil {
		return proxied{}
	}
	ctx, cancel := context.WithTimeout(ctx, directTimeout)
	defer cancel()
	found, answered := proxied{missed: slices.Clone(known.silent), unasked: known.unasked}, false
	for _, proxy := range known.answering {
		list, err := proxy.Consumers(ctx, group)
		if err != nil {
			found.missed, found.unasked = append(found.missed, proxy.Address), true
			continue
		}
		found.Members, answered = found.With(consumersOf(channels.Channel{Key: channels.Key{Group: channels.Group{Name: group}}, Proxy: proxy.Address}, list)), true
	}
	if answered {
		found.missed, found.unasked = nil, false
	}
	return found
}
