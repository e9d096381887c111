package link

import (
	"context"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
)

// slaveIdleTime is how long a slave lists a client after its last pull there.
const slaveIdleTime = 10 * time.Second

// slaveLink gets the client's heartbeats too: a slave wants its subscriptions, and direct members ask it for the member list.
type slaveLink struct {
	*Link
	brokers Brokers
	name    string
	id      int64
	usedAt  time.Time // guarded by the Client's lock
}

func (s *slaveLink) address() string { return s.brokers.SlaveAddress(s.name, s.id) }

func (s *slaveLink) dial(ctx context.Context, callbacks remoting.Session) (*rocketmq.Client, fsm.Master, error) {
	client, err := s.brokers.DialSlave(ctx, s.name, s.id, callbacks)
	return client, fsm.Master{}, err
}

// MasterHangs reports whether a request to the master would most likely only wait.
func (c *Client) MasterHangs() bool { return c.masterHangs.Load() }

// Slave returns a connection to the slave of a broker id, or to the one that the client already reads.
func (c *Client) Slave(ctx context.Context, id int64) (*rocketmq.Client, error) {
	c.mu.Lock()
	if c.ctx.Err() != nil {
		c.mu.Unlock()
		return nil, errLinkClosed
	}
	slave := c.slave.Load()
	if slave == nil {
		slave = &slaveLink{brokers: c.presence.cfg.Brokers, name: c.name, id: id}
		slave.Link = newLink(slave, c.callback, c.heartbeat)
		c.slave.Store(slave)
	}
	slave.usedAt = time.Now()
	c.mu.Unlock()
	client, _, err := slave.Connect(ctx)
	return client, err
}

func (c *Client) dropIdleSlave() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if slave := c.slave.Load(); slave != nil && (time.Since(slave.usedAt) > slaveIdleTime || !c.relays.Load()) {
		c.slave.Store(nil)
		c.presence.workers.Go(slave.Close)
	}
}
