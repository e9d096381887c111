package fsm

import "slices"

// Edit is an admin Command. Each is first planned as a Change, and every Change is
// applied in one way, so a preview, the effect and the history cannot disagree.
type Edit interface {
	Command
	plan(*State) (Change, Result)
}

// ChangeOptions are the conditions under which offsets are moved.
type ChangeOptions struct {
	// RequestID makes a repeated request return the first one's change, for as
	// long as that is in the history.
	RequestID string `json:"requestId,omitempty"`
	// Plan refuses the change unless it has this PlanID.
	Plan string `json:"plan,omitempty"`
	// Targets are those of the plan's preview, for a change whose own would have moved on since.
	Targets []int64 `json:"targets,omitempty"`
	// Note describes the change for its history.
	Note string `json:"note,omitempty"`
	// Members are the online clients of each group that is moved.
	Members map[string][]string `json:"members,omitempty"`
	// QuietMillis is for a shrink that the change starts.
	QuietMillis int64 `json:"quietMillis,omitempty"`
	// AtMillis is set only in entries of level 2, and is copied to their deliveries.
	AtMillis *int64 `json:"atMillis,omitempty"`

	dropOffsetsOn []string
}

// Preview returns what e would change in s, and the result that it would have.
func (s *State) Preview(e Edit) (Change, Result) { return s.planned(e.plan, ChangeOptions{}) }

// planned adds the safeguards that every operator's change gets.
func (s *State) planned(plan func(*State) (Change, Result), options ChangeOptions) (Change, Result) {
	change, result := plan(s)
	change.Fresh = s.Level() >= JobLevel && s.createsFreshGroups(change)
	if s.Level() < JobLevel || result.Refusal != nil || slices.Contains([]ChangeKind{ChangeBackup, ChangeRepair, ChangeAccept}, change.Kind) {
		return change, result
	}
	return s.holdReadQueues(s.keepDrained(change), result, options)
}

func (s *State) createsFreshGroups(c Change) (fresh bool) {
	for _, g := range c.Groups {
		if g.Before == nil && s.HasOffsetsOn(g.Scope, g.Name) {
			return false
		}
		fresh = fresh || g.Before == nil
	}
	return fresh
}

// binding reports whether an edit of level 1 has options that only a later level knows for it.
func (o ChangeOptions) binding() bool { return o.RequestID != "" || o.Plan != "" }

func (o ChangeOptions) level() int {
	if o.binding() {
		return JobLevel
	}
	return 1
}

// applyConfig applies an edit that leaves no record if it changes nothing.
func (s *State) applyConfig(e Edit, by Audit, options ChangeOptions) Result {
	if options.binding() {
		return s.applyWithOptions(e.plan, by, options)
	}
	change, result := s.planned(e.plan, options)
	if result.Refusal == nil && !change.empty() {
		result.Change = s.enact(change, by, options)
	}
	return result
}

// applyWithOptions applies an edit that moves offsets.
func (s *State) applyWithOptions(plan func(*State) (Change, Result), by Audit, options ChangeOptions) Result {
	return s.withOptions(options, plan, func(change Change) uint64 { return s.enact(change, by, options) })
}

// withOptions enacts a plan, unless its request is a repeat or it is not the plan that was agreed to.
func (s *State) withOptions(options ChangeOptions, plan func(*State) (Change, Result), enact func(Change) (id uint64)) Result {
	if first, repeated := s.Requested(options.RequestID); repeated {
		return Result{Change: first.ID, Repeated: true}
	}
	change, result := s.planned(plan, options)
	if result.Refusal != nil {
		return result
	}
	if result.Refusal = s.CheckPlan(change, options.Plan); result.Refusal == nil {
		result.Change = enact(change)
	}
	return result
}

// enact makes a change, records it, and queues it for the attached brokers.
func (s *State) enact(change Change, by Audit, options ChangeOptions) (id uint64) {
	change.Audit, change.Note, change.RequestID = by, options.Note, options.RequestID
	if change.Kind == ChangeBackup && s.brokers.Len() > 0 {
		return s.enactOnHold(change)
	}
	s.clampReborn(change.Topics, options.Members, by)
	s.storeConfigs(change, by)
	change.Raised = s.raisedBy(change)
	s.enactRows(change.Rows, options.Members)
	if change.ID = s.record(change); s.brokers.Len() > 0 {
		s.dispatch(change, options)
	}
	if change.Reshape != nil {
		s.addJob(change.ID, by, options, Job{Reshape: *change.Reshape})
	}
	s.noteDrains(change)
	return change.ID
}

// enactOnHold moves no consumer and writes to no broker: a backup may be far older
// than either.
func (s *State) enactOnHold(change Change) (id uint64) {
	s.storeConfigs(change, change.Audit)
	for _, r := range change.Rows {
		s.liftReset(r.RowKey)
		s.enactRow(r, nil, false)
	}
	for _, b := range slices.Collect(s.Brokers()) {
		s.hold(&b, HeldForRestore)
		s.revise(b)
	}
	return s.record(change)
}

// storeConfigs uses Load, which is Set with a shortcut for records that come in order.
func (s *State) storeConfigs(change Change, by Audit) {
	for _, t := range change.Topics {
		if t.After == nil {
			s.topics.Delete(topicKey(t.Scope, t.Name))
		} else {
			s.topics.Load(Topic{Broker: t.Scope, TopicConfig: *t.After})
		}
	}
	for _, g := range change.Groups {
		if g.After == nil {
			s.groups.Delete(groupKey(g.Scope, g.Name))
		} else {
			s.groups.Load(Group{Broker: g.Scope, GroupConfig: *g.After})
		}
	}
	for _, e := range change.Settings {
		if e.After == nil {
			s.settings.Delete(Setting{Namespace: e.Scope, Key: e.Name})
		} else {
			s.settings.Set(Setting{Namespace: e.Scope, Key: e.Name, Value: *e.After})
		}
	}
	s.storePauses(change)
	if len(change.Topics) > 0 {
		s.meta.TopicsVersion.advance(by)
	}
	if len(change.Groups) > 0 {
		s.meta.GroupsVersion.advance(by)
	}
}

func (s *State) enactRow(change RowChange, members []string, fenced bool) {
	old := s.offsets.row(change.RowKey).offsets
	offsets := append(make([]int64, 0, max(len(old), len(change.Queues))), old...)
	end := s.highest.row(highestKey(change.Broker, change.Topic))
	for i, queue := range change.Queues {
		key, after := QueueKey{change.RowKey, queue}, change.After[i]
		offsets = reaching(offsets, queue)
		offsets[queue] = after
		if end.at(queue) < after {
			s.highest.put(&end, queue, after)
		}
		if after == NoOffset { // There is no position to hold consumers to.
			s.fences.Delete(fence{QueueKey: key})
		} else if fenced {
			s.raiseFence(key, change.Before[i], members)
		}
	}
	for len(offsets) > 0 && offsets[len(offsets)-1] == NoOffset {
		offsets = offsets[:len(offsets)-1]
	}
	if len(offsets) > 0 {
		s.offsets.set(row{RowKey: change.RowKey, offsets: offsets, generation: s.offsets.generation})
	} else {
		s.offsets.delete(change.RowKey)
		s.liftReset(change.RowKey)
	}
}
