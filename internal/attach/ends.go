package attach

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/body"
	"github.com/gantrymq/gantry/internal/broker"
)

// slaveTimeout keeps a slave that hangs from holding up its master's round for long.
const slaveTimeout = 3 * time.Second

// fewTopics cost a broker less to ask about one by one than to ask whether any has changed.
const fewTopics = 200

// endsCache spares an idle replica a request for each topic. It goes by address.
type endsCache map[string]replicaEnds

type replicaEnds struct {
	runtime broker.Runtime
	topics  body.DataVersion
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

// readEnds comes after the offsets, so that no offset is beyond its end for being newer.
func (w *watcher) readEnds(ctx context.Context, l *look) error {
	next := endsCache{}
	var err error
	if next[l.master.Address], err = w.ends.read(ctx, l.client, l.Tables); err != nil {
		return err
	}
	if err := w.findRecreated(ctx, l.client, w.ends[l.master.Address], next[l.master.Address]); err != nil {
		return err
	}
	for _, address := range l.listing.Slaves {
		if ends, err := w.readSlaveEnds(ctx, address, l.Tables); err == nil {
			next[address] = ends
		} else {
			w.log.Debug("cannot read a slave", "address", address, "error", err)
		}
	}
	w.ends, l.recreated, l.ends = next, w.recreated, map[string]map[string][]int64{}
	for address, replica := range next {
		l.ends[address] = replica.ends()
	}
	return nil
}

func (w *watcher) readSlaveEnds(ctx context.Context, address string, tables broker.Tables) (replicaEnds, error) {
	ctx, cancel := context.WithTimeout(ctx, slaveTimeout)
	defer cancel()
	client, err := w.keeper.Pool.Get(ctx, address)
	if err != nil {
		return replicaEnds{}, err
	}
	return w.ends.read(ctx, client, tables)
}

func (cache endsCache) read(ctx context.Context, client *broker.Client, tables broker.Tables) (replicaEnds, error) {
	ask := client.Identity
	if len(tables.Topics) > fewTopics {
		ask = client.Runtime
	}
	runtime, err := ask(ctx)
	old := cache[client.Address]
	unchanged := runtime.StoreMark != "" && old.runtime == runtime
	if err != nil || unchanged && old.final && old.topics == tables.TopicsVersion {
		return old, err
	}
	topics := slices.Collect(maps.Values(tables.Topics))
	ranges, err := forEach(ctx, topics, func(ctx context.Context, topic fsm.TopicConfig) ([]body.QueueRange, error) {
		return client.Ranges(ctx, topic.Name, topic.Queues())
	})
	replica := replicaEnds{runtime: runtime, topics: tables.TopicsVersion, ranges: map[string][]body.QueueRange{}}
	// In 5.x the mark moves before a message is flushed or replicated, and its queue only after.
	replica.final = unchanged || !runtime.Version5
	for i, topic := range topics {
		replica.ranges[topic.Name] = ranges[i]
	}
	return replica, err
}

// findRecreated catches a topic that was deleted, created and filled again between two looks:
// what was a queue's last message then has another time now.
func (w *watcher) findRecreated(ctx context.Context, client *broker.Client, before, now replicaEnds) error {
	if before.topics == now.topics {
		return nil
	}
	topics := slices.Collect(maps.Keys(now.ranges))
	replaced, err := forEach(ctx, topics, func(ctx context.Context, topic string) (bool, error) {
		old, ranges := before.ranges[topic], now.ranges[topic]
		queue := slices.IndexFunc(old, func(r body.QueueRange) bool { return r.UpdatedMillis > 0 })
		if queue < 0 || queue >= len(ranges) || old[queue] == ranges[queue] {
			return false, nil
		}
		stored, err := client.StoreTime(ctx, topic, int32(queue), old[queue].Max-1)
		if broker.Refused(err) { // It has expired, or the queue is shorter, which tells by itself.
			return false, nil
		}
		return stored != old[queue].UpdatedMillis, err
	})
	for i, topic := range topics {
		if err == nil && replaced[i] {
			w.recreated[topic] = true
		}
	}
	return err
}
