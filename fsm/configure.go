package fsm

import (
	"cmp"
	"slices"
)

// Configure puts and deletes topics and groups on any broker names. It is refused unless each is still as it was Before.
type Configure struct {
	Audit   Audit                       `json:"audit"`
	Options ChangeOptions               `json:"terms"`
	Kind    ChangeKind                  `json:"kind"`
	Topics  []ConfigChange[TopicConfig] `json:"topics,omitempty"`
	Groups  []ConfigChange[GroupConfig] `json:"groups,omitempty"`
	// Settings are what a deleted group takes with it on a real broker. They are only recorded, for an undo.
	Settings []ConfigChange[string] `json:"settings,omitempty"`
	// DropOffsets names the brokers on which a deleted group loses its offsets too. A topic always does.
	DropOffsets []string `json:"dropOffsets,omitempty"`
	// Reshape is the job that goes with an addition or a drain.
	Reshape *Reshape `json:"reshape,omitempty"`
}

func (Configure) kind() kind { return kindConfigure }
func (Configure) level() int { return JobLevel }

// Validate implements Command. A name that is stored already need only be text.
func (c Configure) Validate() error {
	if !slices.Contains([]ChangeKind{ChangeTopics, ChangeGroups, ChangeDeleteGroup, ChangeAddBroker, ChangeDrainBroker}, c.Kind) {
		return Invalid("kind", "is %.40q", c.Kind)
	}
	return cmp.Or(
		checkEach(c.Topics, func(t ConfigChange[TopicConfig]) error { return checkConfig(t, TopicConfig.checkSettings) }),
		checkEach(c.Groups, func(g ConfigChange[GroupConfig]) error { return checkConfig(g, GroupConfig.checkSettings) }),
	)
}

func checkConfig[Config any](c ConfigChange[Config], check func(Config) error) error {
	if err := cmp.Or(CheckText("broker", c.Scope), CheckText("name", c.Name)); err != nil || c.After == nil {
		return err
	}
	return check(*c.After)
}

func (c Configure) apply(s *State) Result {
	c.Options.dropOffsetsOn = c.DropOffsets
	return s.applyWithOptions(c.plan, c.Audit, c.Options)
}

func (c Configure) plan(s *State) (Change, Result) {
	change, stale := Change{Kind: c.Kind, Settings: c.Settings, Deletes: true}, false
	var refusal *Refusal
	for _, t := range c.Topics {
		old, exists := s.Topic(t.Scope, t.Name)
		stale = stale || !SameConfig(t.Before, presentIf(exists, old.TopicConfig))
		if change.setTopic(s, t.Scope, t.Name, t.After); t.After != nil {
			refusal = cmp.Or(refusal, s.checkNoPendingDelete(t.Scope, t.Name))
		}
	}
	for _, g := range c.Groups {
		old, exists := s.Group(g.Scope, g.Name)
		stale = stale || !SameConfig(g.Before, presentIf(exists, old.GroupConfig))
		change.setGroup(s, g.Scope, g.Name, g.After)
		refusal = cmp.Or(refusal, s.checkNoHandover(g.Name))
	}
	change.dropRows(s, func(row RowKey) bool {
		return slices.Contains(c.DropOffsets, row.Broker) && slices.ContainsFunc(c.Groups, func(g ConfigChange[GroupConfig]) bool {
			return g.After == nil && g.Scope == row.Broker && g.Name == row.Group
		})
	})
	if stale {
		refusal = refuse(StalePlan, "somebody has just changed what this is to change; nothing was applied, so try again")
	}
	if c.Reshape != nil {
		change.Reshape, refusal = new(*c.Reshape), cmp.Or(refusal, s.checkNoReshape(c.Reshape.Broker))
	}
	return change, Result{Refusal: refusal}
}

// dropRows adds the removal of some rows, and of all on the topics that c deletes, in place of any other move there.
func (c *Change) dropRows(s *State, dropped func(RowKey) bool) {
	deleted := map[Subject]bool{}
	for _, t := range c.Topics {
		deleted[TopicSubject(t.Scope, t.Name)] = t.After == nil
	}
	goes := func(row RowKey) bool { return deleted[TopicSubject(row.Broker, row.Topic)] || dropped(row) }
	c.Rows = slices.DeleteFunc(c.Rows, func(r RowChange) bool { return goes(r.RowKey) })
	for r := range filter(s.offsets.all(), func(r row) bool { return goes(r.RowKey) }) {
		c.replaceRow(s, r.RowKey, nil, false)
	}
	slices.SortStableFunc(c.Rows, func(a, b RowChange) int { return a.compare(b.RowKey) })
}
