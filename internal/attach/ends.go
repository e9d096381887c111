package attach

import (
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

// slaveTimeout keeps a slave that hangs from holding up its master's round for long, and
// slaveRetryTimeout from holding up every one after.
const slaveTimeout, slaveRetryTimeout = 3 * time.Second, 300 * time.Millisecond

// activeTime is how long a topic is read in every poll after it was last seen to grow.
const activeTime = time.Minute

// replicaEnds is what one connection has said of its replica's queues.
type replicaEnds struct {
	client *rocketmq.Client
	// version is that of the master's topics when they were last selected.
	version fsm.TableVersion
	ranges  map[string][]body.QueueRange
	grewAt  map[string]time.Time
}

func (r replicaEnds) ends() map[string][]int64 {
	ends := map[string][]int64{}
	for topic, ranges := range r.ranges {
		for _, queue := range ranges {
			ends[topic] = append(ends[topic], queue.Max)
		}
	}
	return ends
}

// holdsFor reports whether no topic can have been created again since, which takes two changes.
func (r replicaEnds) holdsFor(client *rocketmq.Client, now fsm.TableVersion) bool {
	return r.client == client && (now == r.version || now.Epoch == r.version.Epoch && now.Counter == r.version.Counter+1)
}

// refresh asks about the topics that are due or active, and keeps what it had of the others.
func (r replicaEnds) refresh(ctx context.Context, client *rocketmq.Client, tables rocketmq.Tables, due func(fsm.TopicConfig) bool) (replicaEnds, error) {
	next := replicaEnds{client: client, version: tables.Version, ranges: map[string][]body.QueueRange{}, grewAt: map[string]time.Time{}}
	var topics []fsm.TopicConfig
	for name, topic := range tables.Topics {
		active := time.Since(r.grewAt[name]) < activeTime
		if active {
			next.grewAt[name] = r.grewAt[name]
		}
		if active || due(topic) {
			topics = append(topics, topic)
		} else if old, known := r.ranges[name]; known {
			next.ranges[name] = old
		}
	}
	ranges, err := forEach(ctx, topics, func(ctx context.Context, topic fsm.TopicConfig) ([]body.QueueRange, error) {
		return client.Ranges(ctx, topic.Name, topic.Queues())
	})
	for i, topic := range topics {
		old, known := r.ranges[topic.Name]
		if next.ranges[topic.Name] = ranges[i]; known && !slices.Equal(old, ranges[i]) {
			next.grewAt[topic.Name] = time.Now()
		}
	}
	return next, err
}

// starts leaves out the topics that have lost no message.
func starts(ranges map[string][]body.QueueRange) map[string][]int64 {
	starts := map[string][]int64{}
	for topic, queues := range ranges {
		if !slices.ContainsFunc(queues, func(r body.QueueRange) bool { return startOf(r) > 0 }) {
			continue
		}
		for _, r := range queues {
			starts[topic] = append(starts[topic], startOf(r))
		}
	}
	return starts
}

// startOf allows for 4.9, which leaves the start of a wholly expired queue where it was.
func startOf(r body.QueueRange) int64 {
	if r.UpdatedMillis < 0 {
		return r.Max
	}
	return r.Min
}

// readEnds comes after the offsets, so that no offset is beyond its end for being newer.
func (w *watcher) readEnds(ctx context.Context, state *fsm.State, p *poll) error {
	last, pressing := w.ends[p.master.Address], pressingTopics(state, p, w.memory.offsets)
	due := func(topic fsm.TopicConfig) bool {
		return pressing[topic.Name] || len(last.ranges[topic.Name]) != int(topic.Queues()) && last.ranges != nil || p.sweep.reaches(topic.Name, len(p.Topics))
	}
	all := p.demand.all || p.newRun || w.verified == nil || !last.holdsFor(p.client, p.Version)
	master, err := last.refresh(ctx, p.client, p.Tables, func(topic fsm.TopicConfig) bool { return all || due(topic) })
	if err != nil {
		return err
	}
	next := map[string]replicaEnds{p.master.Address: master}
	unseen := map[string]string{}
	for _, address := range p.listing.Slaves {
		ends, err := w.readSlaveEnds(ctx, address, p.Tables, due)
		if err == nil {
			next[address] = ends
			continue
		}
		if unseen[address] = err.Error(); w.unseen[address] == "" && ctx.Err() == nil {
			w.log.Warn("cannot read a slave, and so could not follow a failover to it", "address", address, "error", err)
		}
	}
	w.ends, w.unseen, p.ranges, p.ends = next, unseen, master.ranges, map[string]map[string][]int64{}
	for address, replica := range next {
		p.ends[address] = replica.ends()
	}
	return nil
}

func (w *watcher) readSlaveEnds(ctx context.Context, address string, tables rocketmq.Tables, due func(fsm.TopicConfig) bool) (replicaEnds, error) {
	ctx, cancel := context.WithTimeout(ctx, slaveTimeout)
	defer cancel()
	reaching := ctx
	if w.unseen[address] != "" {
		reaching, cancel = context.WithTimeout(ctx, slaveRetryTimeout)
		defer cancel()
	}
	client, err := w.reconciler.Pool.Get(reaching, address)
	if err == nil && w.unseen[address] != "" {
		_, err = client.Settings(reaching)
	}
	if err != nil {
		return replicaEnds{}, err
	}
	if _, err := client.Identity(ctx); err != nil {
		return replicaEnds{}, err
	}
	return w.ends[address].refresh(ctx, client, tables, due)
}
