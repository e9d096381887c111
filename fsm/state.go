package fsm

// State is every replicated table at one log index.
type State struct {
	meta     meta
	topics   table[Topic]
	groups   table[Group]
	offsets  offsetTable
	highest  offsetTable // see ends.go
	resets   table[Reset]
	fences   table[fence]
	locks    table[Lease]
	settings table[Setting]
	pauses   table[Pause]
	sessions table[session]
	changes  ledger
	rewinds  ledger
	forwards ledger

	// These are empty unless the cluster is attached.
	brokers     table[Broker]
	relays      table[Relay]
	owners      table[Ownership]
	deliveries  table[Delivery]
	losses      table[Loss]
	lineages    table[Lineage]
	jobs        table[Job]
	redriven    table[redriven]
	replicaEnds offsetTable // see ends.go

	// now is the time of the entry being applied, by its proposer's clock.
	now int64
}

// meta is the state that belongs to no table.
type meta struct {
	Index         uint64        `json:"index"`
	Level         int           `json:"level"`
	LastChange    uint64        `json:"lastChange"`
	LastReset     uint64        `json:"lastReset"`
	Route         []RouteNode   `json:"route,omitempty"`
	TopicsVersion ConfigVersion `json:"topicsVersion"`
	GroupsVersion ConfigVersion `json:"groupsVersion"`
}

// ConfigVersion changes whenever a table of configurations does.
type ConfigVersion struct {
	Counter    int64 `json:"counter"`
	UnixMillis int64 `json:"unixMillis"`
}

func (v *ConfigVersion) advance(by Audit) {
	v.Counter++
	v.UnixMillis = by.UnixMillis
}

func newState() *State {
	return &State{
		topics:   newTable(compareTopics),
		groups:   newTable(compareGroups),
		offsets:  newOffsetTable(),
		highest:  newOffsetTable(),
		resets:   newTable(compareResets),
		fences:   newTable(compareFences),
		locks:    newTable(compareLeases),
		settings: newTable(compareSettings),
		pauses:   newTable(comparePauses),
		sessions: newTable(compareSessions),
		changes:  newLedger(),
		rewinds:  newLedger(),
		forwards: newLedger(),

		brokers:     newTable(compareBrokers),
		relays:      newTable(compareRelays),
		owners:      newTable(compareOwnerships),
		deliveries:  newTable(compareDeliveries),
		losses:      newTable(compareLosses),
		lineages:    newTable(compareLineages),
		jobs:        newTable(compareJobs),
		redriven:    newTable(compareRedriven),
		replicaEnds: newOffsetTable(),
	}
}

// freeze returns a copy that later changes to s do not touch. It writes to s.
func (s *State) freeze() *State {
	return &State{
		meta:     s.meta,
		topics:   s.topics.freeze(),
		groups:   s.groups.freeze(),
		offsets:  s.offsets.freeze(),
		highest:  s.highest.freeze(),
		resets:   s.resets.freeze(),
		fences:   s.fences.freeze(),
		locks:    s.locks.freeze(),
		settings: s.settings.freeze(),
		pauses:   s.pauses.freeze(),
		sessions: s.sessions.freeze(),
		changes:  s.changes.freeze(),
		rewinds:  s.rewinds.freeze(),
		forwards: s.forwards.freeze(),

		brokers:     s.brokers.freeze(),
		relays:      s.relays.freeze(),
		owners:      s.owners.freeze(),
		deliveries:  s.deliveries.freeze(),
		losses:      s.losses.freeze(),
		lineages:    s.lineages.freeze(),
		jobs:        s.jobs.freeze(),
		redriven:    s.redriven.freeze(),
		replicaEnds: s.replicaEnds.freeze(),
	}
}

// Index returns the log index that this state reflects.
func (s *State) Index() uint64 { return s.meta.Index }
