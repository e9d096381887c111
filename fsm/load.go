package fsm

import (
	"bytes"
	"cmp"
	"slices"
)

// EncodeTables returns a snapshot that holds just these records.
func EncodeTables(topics []Topic, groups []Group, rows []Row) []byte {
	s := newState()
	for _, topic := range topics {
		topic.Attributes = topic.Attributes.orNil()
		s.topics.Set(topic)
	}
	for _, group := range groups {
		group.Attributes = group.Attributes.orNil()
		s.groups.Set(group)
	}
	for _, r := range rows {
		s.offsets.set(row{RowKey: r.RowKey, offsets: r.Offsets})
	}
	var data bytes.Buffer
	_ = s.WriteSnapshot(&data) // A buffer never fails to write.
	return data.Bytes()
}

// Load replaces stored records with those of a snapshot.
type Load struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	// Kind is ChangeImport, ChangeCheckpoint or ChangeBackup. A backup also removes
	// the records that it lacks, and brings its history to a cluster that has none.
	Kind   ChangeKind `json:"kind"`
	Tables []byte     `json:"tables"`

	// read is Tables as a State, if decodeLoad has kept that.
	read *State
}

func decodeLoad(payload []byte) (Command, error) {
	c, err := decodeStrictly[Load](payload)
	if err == nil {
		c.read, _ = c.readTables() // Validate reports a failure.
	}
	return c, err
}

func (c Load) readTables() (*State, error) {
	if c.read != nil {
		return c.read, nil
	}
	return ReadSnapshot(bytes.NewReader(c.Tables))
}

func (Load) kind() kind { return kindLoad }
func (Load) level() int { return 1 }

// Validate implements Command. Names need only be text: brokers name some topics
// after their host, dots and all.
func (c Load) Validate() error {
	if c.Kind != ChangeImport && c.Kind != ChangeCheckpoint && c.Kind != ChangeBackup {
		return Invalid("kind", "is %.40q", c.Kind)
	}
	tables, err := c.readTables()
	if err != nil {
		return Invalid("the data", "is %v", err)
	}
	for t := range tables.Topics() {
		err = cmp.Or(err, CheckText("topicName", t.Name), t.checkQueues())
	}
	for g := range tables.Groups() {
		err = cmp.Or(err, CheckText("groupName", g.Name), checkRange("retryQueueNums", int64(g.RetryQueues), 0, MaxQueues))
	}
	for r := range tables.offsets.all() {
		err = cmp.Or(err, CheckText("group", r.Group), CheckText("broker", r.Broker), CheckText("topic", r.Topic),
			checkOffsets(r.offsets))
	}
	return err
}

func (c Load) tables() *State {
	tables, err := c.readTables()
	if err != nil {
		panic(err) // Validate has read the same bytes.
	}
	return tables
}

func (c Load) plan(s *State) (Change, Result) { return c.planFrom(c.tables(), s), Result{} }

func (c Load) planFrom(tables, s *State) Change {
	change := Change{Kind: c.Kind, Rows: make([]RowChange, 0, tables.offsets.rows.Len())}
	for r := range tables.offsets.all() {
		direct := s.Level() >= PlanLevel && s.Ownership(r.Broker, r.Group).Bypassed()
		change.replaceRow(s, r.RowKey, r.offsets, direct || len(c.Options.Members[r.Group]) > 0)
	}
	change.Topics = slices.Grow(change.Topics, tables.topics.Len())
	for t := range tables.Topics() {
		change.setTopic(s, t.Broker, t.Name, &t.TopicConfig)
	}
	for g := range tables.Groups() {
		change.setGroup(s, g.Broker, g.Name, &g.GroupConfig)
	}
	for e := range tables.settings.all() {
		change.setSetting(s, e.Namespace, e.Key, &e.Value)
	}
	if c.Kind == ChangeBackup {
		change.removeAllBut(tables, s)
		for p := range tables.Pauses() {
			change.notePause(s, p.Group, &p)
		}
	}
	if len(change.Rows) < cap(change.Rows)/2 { // The history would hold on to the rest.
		change.Rows = append([]RowChange(nil), change.Rows...)
	}
	if len(change.Topics) < cap(change.Topics)/2 {
		change.Topics = append([]ConfigChange[TopicConfig](nil), change.Topics...)
	}
	return c.Options.pinned(change)
}

func (c *Change) removeAllBut(tables, s *State) {
	for r := range s.offsets.rows.without(tables.offsets.rows) {
		c.replaceRow(s, r.RowKey, nil, false)
	}
	for t := range s.topics.without(tables.topics) {
		c.setTopic(s, t.Broker, t.Name, nil)
	}
	for g := range s.groups.without(tables.groups) {
		c.setGroup(s, g.Broker, g.Name, nil)
	}
	for e := range s.settings.without(tables.settings) {
		c.setSetting(s, e.Namespace, e.Key, nil)
	}
}

func (c Load) apply(s *State) Result {
	tables := c.tables()
	return s.applyWithOptions(func(s *State) (Change, Result) {
		change := c.planFrom(tables, s)
		if c.Kind == ChangeBackup && s.CheckPlan(change, c.Options.Plan) == nil {
			s.adopt(tables)
		}
		return change, Result{}
	}, c.Audit, c.Options)
}

// adopt takes from a backup what no Change lists.
func (s *State) adopt(backup *State) {
	for r := range backup.highest.all() {
		end := s.highest.row(r.RowKey)
		for o := range r.stored {
			if end.at(o.Queue) < o.Offset {
				s.highest.put(&end, o.Queue, o.Offset)
			}
		}
	}
	if s.Level() >= LineageLevel {
		s.adoptLineages(backup)
	}
	if s.meta.LastChange == 0 {
		s.changes, s.rewinds, s.forwards, s.meta.LastChange = backup.changes, backup.rewinds, backup.forwards, backup.meta.LastChange
	}
}
