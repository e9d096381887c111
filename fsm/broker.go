package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Broker is a real broker name to which the cluster is attached.
type Broker struct {
	Name    string `json:"name"`
	Cluster string `json:"cluster"`
	// Slot places its relay port in a range, alike on every node.
	Slot   int      `json:"slot"`
	Master Master   `json:"master"`
	Slaves []string `json:"slaves,omitempty"`
	// SeenMillis is when the master was last known to hold what the state says of it.
	SeenMillis int64 `json:"seenMillis"`
	// Unchecked is set from a change of Master until its losses have been noted.
	Unchecked bool `json:"unchecked,omitempty"`
	// Held says why nothing is written to it or adopted from it.
	Held HoldReason `json:"held,omitempty"`
	// ClusterID is the id of the Gantry cluster that knows it so. A recovery changes that id.
	ClusterID string `json:"keeper"`
	// Revision changes with whatever would outdate a poll of the broker.
	Revision uint64 `json:"revision"`
	// Since is the log index at which Master was registered, and Preceding was Since until then.
	Since     uint64 `json:"since,omitempty"`
	Preceding uint64 `json:"preceding,omitempty"`
	// Drain is the job that has closed it to producers, whether or not that has ended.
	Drain uint64 `json:"drain,omitempty"`
	TopicTable
}

// TopicTable is what is known of a master's table of topics, apart from the topics.
type TopicTable struct {
	Version TableVersion `json:"version,omitzero"`
	// Static lists the static topics, sorted. Their clients count offsets across brokers.
	Static []string `json:"static,omitempty"`
}

// TableVersion is RocketMQ's dataVersion.
type TableVersion struct {
	// Epoch rises with each election in controller mode.
	Epoch      int64 `json:"epoch,omitempty"`
	Counter    int64 `json:"counter"`
	UnixMillis int64 `json:"unixMillis"`
}

// Follows reports whether one master can have got to v from an earlier version, by no more
// than changes to its topics.
func (v TableVersion) Follows(earlier TableVersion) bool {
	return v == earlier || earlier == TableVersion{} || v.Epoch == earlier.Epoch && v.Counter > earlier.Counter
}

// IsStatic reports whether a topic is.
func (t TopicTable) IsStatic(topic string) bool {
	_, found := slices.BinarySearch(t.Static, topic)
	return found
}

// Master is one run of one broker process.
type Master struct {
	Address    string `json:"address"`
	BootMillis int64  `json:"bootMillis"`
}

// HoldReason is why the state cannot be trusted to be newer than a broker.
type HoldReason string

// The reasons to hold a broker.
const (
	HeldForRestore  HoldReason = "a backup was restored"
	HeldForRecovery HoldReason = "the cluster was recovered"
	HeldForOldData  HoldReason = "Gantry had data under this broker name before it was attached"
)

func compareBrokers(a, b Broker) int { return strings.Compare(a.Name, b.Name) }

// Broker returns an attached broker.
func (s *State) Broker(name string) (Broker, bool) { return s.brokers.Get(Broker{Name: name}) }

// Brokers yields the attached brokers by name.
func (s *State) Brokers() iter.Seq[Broker] { return s.brokers.all() }

// BrokerNames returns their names, in order.
func (s *State) BrokerNames() (names []string) {
	for b := range s.Brokers() {
		names = append(names, b.Name)
	}
	return names
}

func (s *State) attached(broker string) bool {
	_, known := s.Broker(broker)
	return known
}

func (s *State) revise(b Broker) {
	b.Revision = s.meta.Index
	s.brokers.Set(b)
}

// hold drops what was pending: the operator decides from the drift, which shows it all.
func (s *State) hold(b *Broker, reason HoldReason) {
	b.Held = reason
	s.deliveries.deleteAll(s.Deliveries(b.Name))
	s.losses.deleteAll(s.Losses(b.Name))
}

// RegisterMaster records a broker name's first master, or one that has restarted or taken over,
// with the truncations of its queues. For the same master it records just those.
type RegisterMaster struct {
	Audit     Audit            `json:"audit"`
	Broker    string           `json:"broker"`
	Revision  uint64           `json:"revision"`
	Cluster   string           `json:"cluster"`
	Master    Master           `json:"master"`
	ClusterID string           `json:"keeper"`
	Points    TruncationPoints `json:"cuts"`
	// Again means that the same master was elected anew, or had its tables replaced by older ones.
	Again bool `json:"again,omitempty"`
}

func (RegisterMaster) kind() kind { return kindRegisterMaster }
func (RegisterMaster) level() int { return 2 }

// Validate implements Command.
func (c RegisterMaster) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckText("address", c.Master.Address), c.Points.validate())
}

func (c RegisterMaster) apply(s *State) Result {
	b, known := s.Broker(c.Broker)
	switch {
	case b.Revision != c.Revision:
		return outdated(c.Broker)
	case !known:
		b = Broker{Name: c.Broker, Slot: s.freeSlot(), SeenMillis: c.Audit.UnixMillis}
		if all := s.recordsOf(c.Broker); !all.empty() {
			b.Held = HeldForOldData
		}
	case b.ClusterID != c.ClusterID:
		s.hold(&b, HeldForRecovery)
	}
	before := b.Master
	if before != c.Master || c.Again {
		if b.Unchecked = true; s.Level() >= LineageLevel {
			b.Since, b.Preceding, b.Version = s.meta.Index, b.Since, TableVersion{}
			s.postpone(c.Broker, c.Points, before)
		}
		s.keepReplicas(b.Name, append(slices.Clone(b.Slaves), c.Master.Address))
	}
	b.Cluster, b.Master, b.ClusterID = c.Cluster, c.Master, c.ClusterID
	s.revise(b)
	s.clamp(c.Broker, c.Points, c.Audit, before == c.Master)
	return Result{}
}

func outdated(broker string) Result {
	return Result{Refusal: refuse(StalePlan, "what is known of broker %s has changed since it was read", broker)}
}

// recordsOf plans the removal of everything stored under a broker name.
func (s *State) recordsOf(broker string) (change Change) {
	for r := range filter(s.offsets.all(), func(r row) bool { return r.Broker == broker }) {
		change.replaceRow(s, r.RowKey, nil, false)
	}
	for t := range filter(s.Topics(), func(t Topic) bool { return t.Broker == broker }) {
		change.setTopic(s, broker, t.Name, nil)
	}
	for g := range filter(s.Groups(), func(g Group) bool { return g.Broker == broker }) {
		change.setGroup(s, broker, g.Name, nil)
	}
	return change
}

// ForgetBroker detaches a broker name. Nothing is deleted on the broker.
type ForgetBroker struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	Broker  string        `json:"broker"`
	// KeepRecords leaves its topics, groups and offsets, for a cluster that goes on standalone.
	KeepRecords bool `json:"keepRecords,omitempty"`
}

func (ForgetBroker) kind() kind { return kindForgetBroker }
func (ForgetBroker) level() int { return 2 }

// Validate implements Command.
func (c ForgetBroker) Validate() error { return CheckText("broker", c.Broker) }

func (c ForgetBroker) plan(s *State) (change Change, result Result) {
	if !c.KeepRecords {
		change = s.recordsOf(c.Broker)
	}
	if change.Kind = ChangeForget; change.empty() && !s.attached(c.Broker) {
		result.Refusal = refuse(NotFound, "there is no broker name %s", c.Broker)
	}
	return change, result
}

func (c ForgetBroker) apply(s *State) Result {
	result := s.applyWithOptions(c.plan, c.Audit, c.Options)
	if result.Refusal == nil && !result.Repeated {
		s.brokers.Delete(Broker{Name: c.Broker})
		s.keepReplicas(c.Broker, nil)
		s.deliveries.deleteAll(s.Deliveries(c.Broker))
		s.losses.deleteAll(s.Losses(c.Broker))
		s.lineages.deleteAll(s.Lineages(c.Broker))
		s.owners.deleteAll(filter(s.owners.all(), func(a Ownership) bool { return a.Broker == c.Broker }))
		s.redriven.deleteAll(filter(s.redriven.all(), func(r redriven) bool { return r.Broker == c.Broker }))
		s.relays.deleteAll(filter(s.relays.all(), func(r Relay) bool { return r.Broker == c.Broker }))
	}
	return result
}

// Relay is where one node stands in for one broker name. As a Command it records that,
// or with a blank address that it no longer does.
type Relay struct {
	Broker  string `json:"broker"`
	Node    string `json:"node"`
	Address string `json:"address"`
}

func compareRelays(a, b Relay) int {
	return cmp.Or(strings.Compare(a.Broker, b.Broker), strings.Compare(a.Node, b.Node))
}

// RelayAddress returns where a node stands in for a broker name, or "".
func (s *State) RelayAddress(broker, node string) string {
	relay, _ := s.relays.Get(Relay{Broker: broker, Node: node})
	return relay.Address
}

func (Relay) kind() kind { return kindRelay }
func (Relay) level() int { return 2 }

// Validate implements Command.
func (c Relay) Validate() error {
	return cmp.Or(CheckText("broker", c.Broker), CheckText("node", c.Node))
}

func (c Relay) apply(s *State) Result {
	if c.Address == "" {
		s.relays.Delete(c)
	} else {
		s.relays.Set(c)
	}
	return Result{}
}
