package simulator

import (
	"maps"
	"slices"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// OffsetKey names a group's offset in one queue.
type OffsetKey struct {
	Group, Topic string
	Queue        int32
}

// row is the same for all queues of a topic.
func (k OffsetKey) row() OffsetKey { return OffsetKey{Group: k.Group, Topic: k.Topic} }

// Offset returns a stored offset, or -1. A replica that is down has those on its disk.
func (r *Replica) Offset(group, topic string, queue int32) int64 {
	defer r.cluster.lock()()
	if offset, found := r.offsets[OffsetKey{group, topic, queue}]; found {
		return offset
	}
	return -1
}

// Offsets returns every stored offset.
func (r *Replica) Offsets() map[OffsetKey]int64 {
	defer r.cluster.lock()()
	return maps.Clone(r.offsets)
}

// Commit stores an offset with no check.
func (r *Replica) Commit(group, topic string, queue int32, offset int64) {
	defer r.cluster.lock()()
	r.offsets[OffsetKey{group, topic, queue}] = offset
}

// Flush writes the offsets to disk, unless the replica is down or frozen.
func (r *Replica) Flush() {
	defer r.cluster.lock()()
	r.flush()
}

func (r *Replica) flush() {
	if r.awake() {
		r.flushed = maps.Clone(r.offsets)
	}
}

// committed returns the target of a reset that waits, or else the stored offset, or else -1.
func (r *Replica) committed(key OffsetKey) int64 {
	if offset, found := r.resets[key]; found {
		return offset
	}
	if offset, found := r.offsets[key]; found {
		return offset
	}
	return -1
}

func (r *Replica) dropOffsets(doomed func(OffsetKey) bool) {
	for _, table := range []map[OffsetKey]int64{r.offsets, r.resets, r.pulled} {
		maps.DeleteFunc(table, func(key OffsetKey, _ int64) bool { return doomed(key) })
	}
}

// queryOffset starts a new group at 0 if the queue does. 5.5 also wants a message there.
func (r *Replica) queryOffset(x *exchange) *remoting.Command {
	base, refused := r.logicalBase(x)
	if refused != nil {
		return refused
	}
	if offset := r.committed(x.offsetKey()); offset >= 0 {
		return success(field("offset", base+offset))
	}
	q := r.store.queue(x.queue())
	if q.min == 0 && (r.version == V4 || q.at(0) != nil && base == 0 && x.Fields.Get("setZeroIfNotFound") != "false") {
		return success(field("offset", 0))
	}
	return refusal(remoting.QueryNotFound, "Not found, maybe this group consumer boot first")
}

func (r *Replica) updateOffset(x *exchange) *remoting.Command {
	base, refused := r.logicalBase(x)
	if refused != nil {
		return refused
	}
	key := x.offsetKey()
	if r.version == V5 {
		if _, found := r.groups.configs[key.Group]; !found {
			return refusal(remoting.GroupNotExist, "Group %s not exist!", key.Group)
		}
		if _, found := r.topics.configs[key.Topic]; !found {
			return refusal(remoting.TopicNotExist, "Topic %s not exist!", key.Topic)
		}
		if _, found := r.resets[key]; found {
			return &remoting.Command{Remark: "Offset has been previously reset"}
		}
	}
	x.raised = x.number("commitOffset")-base > r.committed(key)
	r.offsets[key] = x.number("commitOffset") - base
	return success()
}

func (r *Replica) allOffsets(*exchange) *remoting.Command {
	table := body.OffsetTable{Offsets: map[string]map[int32]int64{}}
	for key, offset := range r.offsets {
		row := key.Topic + "@" + key.Group
		if table.Offsets[row] == nil {
			table.Offsets[row] = map[int32]int64{}
		}
		table.Offsets[row][key.Queue] = offset
	}
	return withBody(table)
}

// cloneOffsets copies nothing unless it is given a topic, as brokers do.
func (r *Replica) cloneOffsets(x *exchange) *remoting.Command {
	source, target := OffsetKey{Group: x.Fields.Get("srcGroup"), Topic: x.Topic()}, x.offsetKey().row()
	if _, found := r.topics.configs[source.Topic]; !found || !x.flag("offline") && r.clients.ignores(source.Group, source.Topic) {
		return success()
	}
	copied := map[OffsetKey]int64{}
	for key, offset := range r.offsets {
		if key.row() == source {
			copied[OffsetKey{target.Group, key.Topic, key.Queue}] = offset
		}
	}
	if len(copied) > 0 {
		maps.DeleteFunc(r.offsets, func(key OffsetKey, _ int64) bool { return key.row() == target })
		maps.Copy(r.offsets, copied)
	}
	return success()
}

type progress struct {
	End        int64  `json:"brokerOffset"`
	Consumed   int64  `json:"consumerOffset"`
	LastMillis int64  `json:"lastTimestamp"`
	Pulled     *int64 `json:"pullOffset"`
}

func (r *Replica) consumeStats(x *exchange) *remoting.Command {
	group, topics := x.Group(), map[string]bool{x.Topic(): true}
	for key := range r.offsets {
		if x.Topic() == "" && key.Group == group {
			topics[key.Topic] = true
		}
	}
	stats := struct {
		TPS    float64                        `json:"consumeTps"`
		Queues map[body.MessageQueue]progress `json:"offsetTable"`
	}{Queues: map[body.MessageQueue]progress{}}
	for topic := range topics {
		if r.version == V4 && r.clients.ignores(group, topic) {
			continue
		}
		for id := range r.topics.configs[topic].ReadQueues {
			key, q := OffsetKey{group, topic, id}, r.store.queue(queueKey{topic, id})
			consumed := r.committed(key)
			if _, static := r.topics.mappings[topic]; !static {
				consumed = max(0, consumed)
			}
			pulled, found := r.pulled[key]
			if !found || pulled < consumed {
				pulled = consumed
			}
			stats.Queues[r.messageQueue(queueKey{topic, id})] = progress{
				End: q.max(), Consumed: consumed, LastMillis: max(0, q.storeMillis(consumed-1)),
				Pulled: byVersion(r.version, nil, &pulled),
			}
		}
	}
	return withBody(stats)
}

func (r *Replica) topicConsumers(x *exchange) *remoting.Command {
	groups := map[string]bool{}
	for key := range r.offsets {
		if key.Topic == x.Topic() {
			groups[key.Group] = true
		}
	}
	for name, online := range r.clients.consumers {
		if _, found := online.subscriptions[x.Topic()]; found {
			groups[name] = true
		}
	}
	return withBody(body.GroupList{Groups: slices.Sorted(maps.Keys(groups))})
}
