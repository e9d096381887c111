package simulator

import (
	"maps"
	"time"

	"github.com/gantrymq/gantry/remoting/body"
)

// Replica is one broker process with its disk. It keeps its address across restarts.
type Replica struct {
	server
	cfg      BrokerConfig
	slaveID  int64
	reserved []string
	skew     time.Duration
	// leads and epoch are what the replica believes.
	leads            bool
	epoch            int64
	paused, isolated bool

	// A crash keeps these.
	store   store
	topics  topicTable
	groups  groupTable
	flushed map[OffsetKey]int64
	// unclean is RocketMQ's abort file, which only a clean shutdown removes.
	unclean bool

	// A crash loses these.
	bootMillis int64
	offsets    map[OffsetKey]int64
	// resets wait for their queue's next pull or pop.
	resets  map[OffsetKey]int64
	pulled  map[OffsetKey]int64
	pulls   []*heldPull
	batches map[OffsetKey]*orderedBatch
	clients clientTable
}

func newReplica(b *Broker, slaveID int64) *Replica {
	r := &Replica{cfg: b.cfg, slaveID: slaveID, store: store{queues: map[queueKey]*queue{}}, flushed: map[OffsetKey]int64{}}
	r.server = server{
		cluster: b.cluster, broker: b, version: b.cfg.Version, addresses: brokerAddresses(b.cluster.tb),
		handle: r.dispatch, disconnected: r.dropClient,
	}
	r.topics, r.groups, r.reserved = r.systemTopics(), r.systemGroups(), r.reservedNames()
	r.forget()
	return r
}

// VIPAddr returns the address of the VIP channel, which serves everything but pulls.
func (r *Replica) VIPAddr() string { return r.addresses[1] }

// Broker returns the replica's broker name.
func (r *Replica) Broker() *Broker { return r.broker }

// ID returns the broker id that the replica registers with.
func (r *Replica) ID() int64 {
	defer r.cluster.lock()()
	return r.id()
}

func (r *Replica) id() int64 {
	if r.leads {
		return 0
	}
	return r.slaveID
}

// IsMaster reports whether the replica believes that it is the master.
func (r *Replica) IsMaster() bool { return r.ID() == 0 }

// Start boots a replica that is down, in the role that it has now.
func (r *Replica) Start() {
	defer r.cluster.lock()()
	r.start()
}

func (r *Replica) start() {
	if !r.boot() {
		return
	}
	nextMillisecond()
	r.bootMillis, r.isolated = r.nowMillis(), false
	r.store.recover(r.version, r.unclean)
	r.unclean = true
	r.learnRole()
	r.broker.settle()
}

// Crash is kill -9. It loses the offsets that were not flushed. See RollLog too.
func (r *Replica) Crash() {
	defer r.cluster.lock()()
	r.crash()
}

func (r *Replica) crash() {
	r.halt()
	r.forget()
	for _, n := range r.cluster.nameServers {
		if n.listening() {
			n.unregister(r)
		}
	}
}

func (r *Replica) forget() {
	for _, p := range r.pulls {
		p.timer.Stop()
	}
	r.offsets, r.resets, r.pulled = maps.Clone(r.flushed), map[OffsetKey]int64{}, map[OffsetKey]int64{}
	r.pulls, r.batches, r.clients = nil, map[OffsetKey]*orderedBatch{}, newClientTable()
}

// Stop is a clean shutdown.
func (r *Replica) Stop() {
	defer r.cluster.lock()()
	if r.process != nil {
		r.flushed, r.unclean = maps.Clone(r.offsets), false
	}
	r.crash()
}

// Restart is Crash and then Start.
func (r *Replica) Restart() {
	defer r.cluster.lock()()
	r.crash()
	r.start()
}

// Thaw ends a freeze, and serves what has waited. A master that was replaced meanwhile
// registers as one, which name servers refuse only if they know a later epoch.
func (r *Replica) Thaw() {
	defer r.cluster.lock()()
	if r.process == nil {
		return
	}
	r.thaw()
	if !r.isolated && (!r.leads || r == r.broker.master) {
		r.learnRole()
	}
	r.broker.settle()
	r.register()
}

// Isolate cuts a replica off from its controller and its peers until Demote, its own
// promotion or a restart. Clients and name servers still reach it.
func (r *Replica) Isolate() {
	defer r.cluster.lock()()
	r.isolated = true
}

// Demote ends Isolate, and tells a replaced master that it is a slave. It truncates in place.
func (r *Replica) Demote() {
	defer r.cluster.lock()()
	r.isolated = false
	if p := r.process; p != nil {
		if r.version == V4 { // DLedger stores no send that waited in a frozen leader, since no majority takes it.
			r.learnRole()
		}
		r.within(p, func() {
			r.learnRole()
			r.broker.settle()
		})
	}
}

func (r *Replica) learnRole() {
	b := r.broker
	if r.leads = r == b.master; r.epoch != b.epoch {
		nextMillisecond()
		if r.epoch = b.epoch; r.showsEpoch() {
			r.advance(&r.topics.version)
		}
	}
	if r.leads {
		r.adoptDeliveries()
	}
}

func (r *Replica) showsEpoch() bool { return r.cfg.Controller && r.version == V5 }

func (r *Replica) advance(version *body.DataVersion) {
	version.Counter++
	version.UnixMillis = r.nowMillis()
	if r.showsEpoch() {
		version.StateVersion = r.epoch
	}
}

// SetClockSkew sets how far the replica's clock is ahead.
func (r *Replica) SetClockSkew(skew time.Duration) {
	defer r.cluster.lock()()
	r.skew = skew
}

// Now reads the replica's clock.
func (r *Replica) Now() time.Time {
	defer r.cluster.lock()()
	return time.Now().Add(r.skew)
}

func (r *Replica) nowMillis() int64 { return time.Now().Add(r.skew).UnixMilli() }

// nextMillisecond keeps apart the times before and after a step that no real broker makes in less.
func nextMillisecond() { time.Sleep(time.Millisecond) }
