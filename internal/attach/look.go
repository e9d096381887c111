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

// look is what one round finds out about a broker name.
type look struct {
	client  *broker.Client
	runtime broker.Runtime
	listing broker.Listing
	master  fsm.Master

	// at is when the look began, and since when this leader's watch did.
	at, since time.Time
	broker.Tables
	// ends holds each replica that could be read, by address and then topic.
	ends map[string]map[string][]int64
	// relayed are each group's members on Gantry's nodes.
	relayed map[string][]string
	// authors holds the groups that were asked about this round.
	authors map[string]fsm.Authorship
}

func (l *look) authorship(state *fsm.State, group string) fsm.Authorship {
	if a, asked := l.authors[group]; asked {
		return a
	}
	return state.Authorship(l.listing.Broker, group)
}

// watched reports whether this leader made a delivery, and so lately that it would have seen
// any consumer since. Otherwise one may have replayed a rewind and gone again.
func (l *look) watched(d fsm.Delivery) bool {
	return l.since.UnixMilli() <= d.StageMillis && l.at.Sub(time.UnixMilli(d.StageMillis)) < settleTime
}

func (w *watcher) look(ctx context.Context, state *fsm.State, l *look) (err error) {
	l.at, l.since = time.Now(), w.since
	if l.Tables, err = l.client.Tables(ctx, l.listing.Name); err != nil {
		return err
	}
	if err := w.readEnds(ctx, l); err != nil {
		return err
	}
	return w.takeCensus(ctx, state, l)
}

// endsCache spares an idle replica a request for each topic. It goes by address.
type endsCache map[string]replicaEnds

type replicaEnds struct {
	runtime broker.Runtime
	topics  body.DataVersion
	ends    map[string][]int64
}

// readEnds comes after the offsets, so that no offset is beyond its end for being newer.
func (w *watcher) readEnds(ctx context.Context, l *look) error {
	next := endsCache{}
	var err error
	if next[l.master.Address], err = w.ends.read(ctx, l.client, l.Tables); err != nil {
		return err
	}
	for _, address := range l.listing.Slaves {
		if ends, err := w.readSlaveEnds(ctx, address, l.Tables); err == nil {
			next[address] = ends
		} else {
			w.log.Debug("cannot read a slave", "address", address, "error", err)
		}
	}
	w.ends, l.ends = next, map[string]map[string][]int64{}
	for address, replica := range next {
		l.ends[address] = replica.ends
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
	if old, cached := cache[client.Address]; err != nil || cached && runtime.StoreMark != "" && old.runtime == runtime && old.topics == tables.TopicsVersion {
		return old, err
	}
	topics := slices.Collect(maps.Values(tables.Topics))
	ranges, err := forEach(ctx, topics, func(ctx context.Context, topic fsm.TopicConfig) ([]body.QueueRange, error) {
		return client.Ranges(ctx, topic.Name, topic.Queues())
	})
	replica := replicaEnds{runtime: runtime, topics: tables.TopicsVersion, ends: map[string][]int64{}}
	for i, topic := range topics {
		for _, r := range ranges[i] {
			replica.ends[topic.Name] = append(replica.ends[topic.Name], r.Max)
		}
	}
	return replica, err
}
