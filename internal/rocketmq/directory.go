package rocketmq

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// nameServerTimeout leaves time to try a second within the 3 s that clients wait.
const nameServerTimeout = time.Second

// Listing is what the name servers say of a broker name.
type Listing struct {
	Name
	// Master is blank if none is registered.
	Master string
	// Slaves includes any that fewer name servers take for the master.
	Slaves []string
	// SlaveIDs has those of the Slaves that are listed as such.
	SlaveIDs map[int64]string
	// Disputed means that they do not all give the same master.
	Disputed bool
}

// MasterOr falls back on the master known from before, unless that is now a slave. A name
// server that has restarted lists nothing for up to 30 s.
func (l Listing) MasterOr(known string) string {
	if l.Master != "" || slices.Contains(l.Slaves, known) {
		return l.Master
	}
	return known
}

// Directory is the real name servers.
type Directory struct {
	pool      *Pool
	addresses []string
	// preferred is the position of the one that answered last.
	preferred atomic.Int32

	mu       sync.Mutex
	listings map[string]Listing
	failure  error
}

// NewDirectory returns a Directory that lists nothing until Refresh.
func NewDirectory(pool *Pool, addresses []string) *Directory {
	return &Directory{pool: pool, addresses: addresses}
}

// Listing returns a broker name's, as of the last Refresh that any name server answered.
func (d *Directory) Listing(name string) Listing {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.listings[name]
}

// Names returns the broker names that are listed, sorted.
func (d *Directory) Names() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Sorted(maps.Keys(d.listings))
}

// Refresh asks every name server, since they share nothing. It fails if none answers.
func (d *Directory) Refresh(ctx context.Context) error {
	infos := make([]body.ClusterInfo, len(d.addresses))
	failures := d.each(ctx, func(ctx context.Context, i int, c *Client) (err error) {
		infos[i], err = fetch[body.ClusterInfo](ctx, c, request(remoting.GetClusterInfo))
		return err
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.failure = errors.Join(failures...); slices.Contains(failures, nil) {
		d.listings, d.failure = merge(infos, d.listings), nil
	}
	return d.failure
}

// Failure returns that of the last Refresh.
func (d *Directory) Failure() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.failure
}

// merge takes the master that most name servers give, and on a tie the one from before.
func merge(infos []body.ClusterInfo, before map[string]Listing) map[string]Listing {
	listings, votes := map[string]Listing{}, map[[2]string]int{}
	for _, info := range infos {
		for name, b := range info.Brokers {
			if fsm.CheckText("broker", name) != nil {
				continue
			}
			l, listed := listings[name]
			if !listed {
				l.SlaveIDs = map[int64]string{}
			}
			l.Name = Name{Broker: name, Cluster: b.Cluster}
			for id, address := range b.Addresses {
				if l.Slaves = append(l.Slaves, address); id != 0 {
					l.SlaveIDs[id] = address
					continue
				}
				l.Disputed = l.Disputed || l.Master != "" && l.Master != address
				votes[[2]string{name, address}]++
				if lead := votes[[2]string{name, address}] - votes[[2]string{name, l.Master}]; lead > 0 || lead == 0 && address == before[name].Master {
					l.Master = address
				}
			}
			listings[name] = l
		}
	}
	for name, l := range listings {
		slices.Sort(l.Slaves)
		l.Slaves = slices.DeleteFunc(slices.Compact(l.Slaves), func(address string) bool { return address == l.Master })
		listings[name] = l
	}
	return listings
}

func (d *Directory) each(ctx context.Context, ask func(context.Context, int, *Client) error) []error {
	failures := make([]error, len(d.addresses))
	var asking sync.WaitGroup
	for i := range d.addresses {
		asking.Go(func() { failures[i] = d.one(ctx, i, ask) })
	}
	asking.Wait()
	return failures
}

func (d *Directory) one(ctx context.Context, i int, ask func(context.Context, int, *Client) error) error {
	ctx, cancel := context.WithTimeout(ctx, nameServerTimeout)
	defer cancel()
	c, err := d.pool.Get(ctx, d.addresses[i])
	if err == nil {
		err = ask(ctx, i, c)
	}
	if err != nil {
		return fmt.Errorf("name server %s: %w", d.addresses[i], err)
	}
	return nil
}

// Ask returns the first reply that a name server gives, whatever its code.
func (d *Directory) Ask(ctx context.Context, request *remoting.Command) (reply *remoting.Command, failures error) {
	first := int(d.preferred.Load())
	for n := range d.addresses {
		i := (first + n) % len(d.addresses)
		err := d.one(ctx, i, func(ctx context.Context, _ int, c *Client) (err error) {
			reply, err = c.Exchange(ctx, request)
			return err
		})
		if err == nil {
			d.preferred.Store(int32(i))
			return reply, nil
		}
		failures = errors.Join(failures, err)
	}
	return nil, failures
}

// Tell makes a write on every name server.
func (d *Directory) Tell(ctx context.Context, request *remoting.Command) error {
	return errors.Join(d.each(ctx, func(ctx context.Context, _ int, c *Client) error { return c.do(ctx, request) })...)
}

// DeleteRoute removes a topic's route for a whole cluster. A name server keeps it otherwise.
func (d *Directory) DeleteRoute(ctx context.Context, cluster, topic string) error {
	return d.Tell(ctx, request(remoting.DeleteTopicInNameServer, field("topic", topic), field("clusterName", cluster)))
}
