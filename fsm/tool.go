package fsm

import "slices"

// MoveByTool is an admin tool's commit to a group with live consumers, which would overwrite a
// plain one. It is fenced and delivered as a reset is, and recorded with the tool's other commits.
type MoveByTool struct {
	// Address is that of the tool's Sender.
	Address string      `json:"address"`
	Offset  QueueOffset `json:"offset"`
	// Members are the group's relayed clients.
	Members []string `json:"members,omitempty"`
}

func (MoveByTool) kind() kind { return kindMoveByTool }
func (MoveByTool) level() int { return JobLevel }

func (c MoveByTool) asReset() ResetOffsets { return ResetOffsets{Offsets: []QueueOffset{c.Offset}} }

// Validate implements Command.
func (c MoveByTool) Validate() error { return c.asReset().Validate() }

func (c MoveByTool) plan(s *State) (Change, Result) {
	change, result := c.asReset().plan(s)
	change.Kind = ChangeToolCommit
	return change, result
}

func (c MoveByTool) apply(s *State) Result {
	change, result := c.plan(s)
	if result.Refusal != nil {
		return result
	}
	record := (&notable{state: s}).open(Sender{Tool: true, Address: c.Address})
	record.add(c.Offset.QueueKey, s.Offset(c.Offset.QueueKey), c.Offset.Offset)
	record.Raised = slices.Concat(record.Raised, s.raisedBy(change))
	s.enactRows(change.Rows, map[string][]string{c.Offset.Group: c.Members})
	change.ID, change.Audit = s.record(record.Change), record.Audit
	s.dispatch(change, ChangeOptions{})
	return Result{Change: change.ID}
}
