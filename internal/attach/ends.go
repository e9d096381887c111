package attach

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

// slaveTimeout keeps a slave that hangs from holding up its master's round for long, and
// slaveRetryTimeout from holding up every one after.
const slaveTimeout, slaveRetryTimeout = 3 * time.Second, 300 * time.Millisecond

// fewTopics cost a broker less to ask about one by one than to ask whether any has changed.
const fewTopics = 200

// endsCache spares an idle replica a request for each topic. It goes by address.
type endsCache map[string]replicaEnds

type replicaEnds struct {
	runtime rocketmq.Runtime
	topics  fsm.TableVersion
	ranges  map[string][]body.QueueRange
	// final means that the ranges hold for as long as the store's mark does.
	final bool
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
func (w *watcher) readEnds(ctx context.Context, p *poll) error {
	next := endsCache{}
	var err error
	if next[p.master.Address], err = w.ends.read(ctx, p.client, p.Tables); err != nil {
		return err
	}
	unseen := map[string]string{}
	for _, address := range p.listing.Slaves {
		ends, err := w.readSlaveEnds(ctx, address, p.Tables)
		if err == nil {
			next[address] = ends
			continue
		}
		if unseen[address] = err.Error(); w.unseen[address] == "" && ctx.Err() == nil {
			w.log.Warn("cannot read a slave, and so could not follow a failover to it", "address", address, "error", err)
		}
	}
	w.ends, w.unseen, p.ranges, p.ends = next, unseen, next[p.master.Address].ranges, map[string]map[string][]int64{}
	for address, replica := range next {
		p.ends[address] = replica.ends()
	}
	return nil
}

func (w *watcher) readSlaveEnds(ctx context.Context, address string, tables rocketmq.Tables) (replicaEnds, error) {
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
	return w.ends.read(ctx, client, tables)
}

func (cache endsCache) read(ctx context.Context, client *rocketmq.Client, tables rocketmq.Tables) (replicaEnds, error) {
	ask := client.Identity
	if len(tables.Topics) > fewTopics {
		ask = client.Runtime
	}
	runtime, err := ask(ctx)
	old := cache[client.Address]
	unchanged := runtime.StoreMark != "" && old.runtime == runtime
	if err != nil || unchanged && old.final && old.topics == tables.Version {
		return old, err
	}
	topics := slices.Collect(maps.Values(tables.Topics))
	ranges, err := forEach(ctx, topics, func(ctx context.Context, topic fsm.TopicConfig) ([]body.QueueRange, error) {
		return client.Ranges(ctx, topic.Name, topic.Queues())
	})
	replica := replicaEnds{runtime: runtime, topics: tables.Version, ranges: map[string][]body.QueueRange{}}
	// In 5.x the mark moves before a message is flushed or replicated, and its queue only after.
	replica.final = unchanged || !runtime.Version5
	for i, topic := range topics {
		replica.ranges[topic.Name] = ranges[i]
	}
	return replica, err
}
