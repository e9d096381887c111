package simulator

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/remoting"
)

// BrokerConfig describes a broker name. Its zero value has RocketMQ's default settings.
type BrokerConfig struct {
	Name    string
	Version Version
	Slaves  int
	// Controller makes the replicas report what they do in controller mode, or under DLedger
	// on 4.9. Only 5.5 then shows the epoch. Promote works without it too.
	Controller bool
	// FlushInterval is how often offsets are written to disk. 0 leaves it to Flush.
	FlushInterval time.Duration
	// SyncInterval is how often slaves copy tables and offsets. 0 leaves it to SyncMetadata.
	SyncInterval time.Duration
	// RetryDelay is how long a send-back of any level takes to reach the retry topic.
	RetryDelay time.Duration

	NoAutoCreateTopic bool // autoCreateTopicEnable=false
	NoAutoCreateGroup bool // autoCreateSubscriptionGroup=false
	NoTimerWheel      bool // timerWheelEnable=false
	NoServerSideReset bool // useServerSideResetOffset=false, as 4.9 always behaves
	NoReservedTime    bool // fileReservedTime=0; messages still expire only by Expire
	SlaveRead         bool // slaveReadEnable=true
	NoMessageInMemory bool // accessMessageInMemoryMaxRatio=0, so that with SlaveRead any backlog is a slave's

	// Reported changes what GET_BROKER_CONFIG says of other settings, and nothing else.
	Reported remoting.Fields
}

// Broker is a broker name: a master and its slaves. The test is their controller.
type Broker struct {
	cluster  *Cluster
	cfg      BrokerConfig
	replicas []*Replica

	master *Replica
	epoch  int64
	// unacked has the latest delivery of each message that its group has yet to acknowledge.
	unacked map[groupMessage]*deferral
}

func newBroker(c *Cluster, cfg BrokerConfig) *Broker {
	b := &Broker{cluster: c, cfg: cfg, epoch: 1, unacked: map[groupMessage]*deferral{}}
	for i := range cfg.Slaves + 1 {
		slaveID := i
		if cfg.Controller {
			slaveID++
		} else if i == 0 {
			slaveID = cfg.Slaves + 1
		}
		b.replicas = append(b.replicas, newReplica(b, int64(slaveID)))
	}
	b.master = b.replicas[0]
	return b
}

// Name returns the broker name.
func (b *Broker) Name() string { return b.cfg.Name }

// Version returns the release of all its replicas.
func (b *Broker) Version() Version { return b.cfg.Version }

// Replicas returns them all, always in one order: the first master comes first.
func (b *Broker) Replicas() []*Replica { return slices.Clone(b.replicas) }

// Master returns the replica that was promoted last, running or not.
func (b *Broker) Master() *Replica {
	defer b.cluster.lock()()
	return b.master
}

// Slaves returns the replicas other than Master.
func (b *Broker) Slaves() []*Replica {
	master := b.Master()
	return slices.DeleteFunc(b.Replicas(), func(r *Replica) bool { return r == master })
}

// Epoch is 1 at first, and rises with each promotion.
func (b *Broker) Epoch() int64 {
	defer b.cluster.lock()()
	return b.epoch
}

// Promote makes a replica the master, with the messages that it has. The others drop what it
// lacks. An old master that runs is demoted in place, and keeps its connections. One that is
// frozen or isolated goes on as a master until its Demote, or a restart.
func (b *Broker) Promote(r *Replica) {
	defer b.cluster.lock()()
	b.promote(r)
}

func (b *Broker) promote(next *Replica) {
	b.master, next.paused, next.isolated = next, false, false
	b.epoch++
	for _, r := range b.replicas {
		if r.awake() && !r.isolated {
			r.learnRole()
		}
	}
	b.settle()
}

// Failover crashes the master, and promotes the first slave that runs and is not frozen.
// If there is none, it does nothing and returns nil.
func (b *Broker) Failover() *Replica {
	defer b.cluster.lock()()
	for _, r := range b.replicas {
		if r != b.master && r.awake() {
			b.master.crash()
			b.promote(r)
			return r
		}
	}
	return nil
}

// settle does at once what replication and the next registrations would.
func (b *Broker) settle() {
	b.replicate()
	for _, r := range b.replicas {
		if r != b.master && !r.leads {
			r.register()
		}
	}
	b.master.register()
	b.releaseDue()
}

func (b *Broker) replicate() {
	if !b.master.awake() {
		return
	}
	for _, r := range b.replicas {
		if !r.awake() || r.leads || r.isolated {
			continue
		}
		r.store.dropWhatDiffers(&b.master.store)
		if !r.paused {
			r.store.catchUp(&b.master.store)
		}
		r.wakePulls()
	}
}
