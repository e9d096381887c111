// Package simulator is a RocketMQ cluster for tests: name servers and brokers in the test's
// own process, which speak the real protocol on loopback. Learn Cluster, Broker and Replica
// first. A test in test/interop holds its replies to those of 4.9.7 and 5.5.0.
//
// Nothing happens by itself unless an interval is configured or a retry comes due, and any
// goroutine may call any method. One lock guards a whole cluster.
//
// It leaves out ACLs, transactions, SQL filters, delayed sends and POP's KV engine.
package simulator

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// ClusterName is the cluster of every broker.
const ClusterName = "DefaultCluster"

// Config describes a Cluster.
type Config struct {
	// NameServers is 1 by default.
	NameServers int
	Brokers     []BrokerConfig
}

// Cluster lasts until the test ends.
type Cluster struct {
	tb          testing.TB
	nameServers []*NameServer
	brokers     []*Broker
	ended       chan struct{}
	tasks       sync.WaitGroup

	mu      sync.Mutex // Guards the fields below, and every server's state.
	traps   []*Trap
	journal []Write
}

// Start returns a cluster whose brokers have all registered.
func Start(tb testing.TB, cfg Config) *Cluster {
	tb.Helper()
	c := &Cluster{tb: tb, ended: make(chan struct{})}
	for range cmp.Or(cfg.NameServers, 1) {
		c.nameServers = append(c.nameServers, newNameServer(c))
	}
	for _, b := range cfg.Brokers {
		c.brokers = append(c.brokers, newBroker(c, b))
	}
	tb.Cleanup(c.close)
	for _, n := range c.nameServers {
		n.Start()
	}
	for _, b := range c.brokers {
		for _, r := range b.replicas {
			r.Start()
			c.every(b.cfg.FlushInterval, r.flush)
			c.every(b.cfg.SyncInterval, r.syncMetadata)
		}
	}
	return c
}

// lock returns the function that unlocks.
func (c *Cluster) lock() func() {
	c.mu.Lock()
	return c.mu.Unlock
}

func (c *Cluster) every(interval time.Duration, task func()) {
	if interval <= 0 {
		return
	}
	c.tasks.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-c.ended:
				return
			case <-ticker.C:
				c.mu.Lock()
				task()
				c.mu.Unlock()
			}
		}
	})
}

func (c *Cluster) close() {
	c.mu.Lock()
	close(c.ended)
	for _, n := range c.nameServers {
		n.halt()
	}
	for _, b := range c.brokers {
		for _, r := range b.replicas {
			r.crash()
		}
	}
	c.mu.Unlock()
	c.tasks.Wait()
}

// NameServers returns them all, running or not.
func (c *Cluster) NameServers() []*NameServer { return slices.Clone(c.nameServers) }

// NameServerList returns their addresses as a namesrvAddr setting.
func (c *Cluster) NameServerList() string {
	var addresses []string
	for _, n := range c.nameServers {
		addresses = append(addresses, n.Addr())
	}
	return strings.Join(addresses, ";")
}

// Brokers returns the broker names, in the order of the Config.
func (c *Cluster) Brokers() []*Broker { return slices.Clone(c.brokers) }

// Broker returns a broker name, or nil.
func (c *Cluster) Broker(name string) *Broker {
	for _, b := range c.brokers {
		if b.cfg.Name == name {
			return b
		}
	}
	return nil
}

// CreateTopic creates a topic on every master.
func (c *Cluster) CreateTopic(topic string, queues int32) {
	for _, b := range c.brokers {
		b.Master().CreateTopic(topic, queues)
	}
}
