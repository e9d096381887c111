package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
)

// PlanLevel is the first Level at which a plan outlasts consumers' progress.
const PlanLevel = 3

// PlanID identifies a change by what it touches and where that goes. It also covers the last
// earlier change to any of that, and the last truncation, so that either of those voids a plan.
func (s *State) PlanID(c Change) string {
	if s.Level() < PlanLevel {
		return c.fingerprint()
	}
	digest := sha256.New()
	var data []byte
	for move := range c.Moves() {
		data = appendOffset(appendOffset(appendRowKey(data[:0], move.RowKey), int64(move.Queue)), move.After)
		digest.Write(binary.AppendUvarint(data, s.lastTruncation(move.OnBroker(), c)))
	}
	digest.Write(appendJSON(nil, Change{ID: s.lastOverlap(c), Kind: c.Kind, Topics: c.Topics, Groups: c.Groups, Settings: c.Settings, Redrive: c.Redrive}))
	if c.Reshape != nil {
		digest.Write(appendJSON(nil, c.Reshape.Shrinks))
	}
	for _, p := range c.Pauses { // A deadline counts from when the plan is applied.
		digest.Write(fmt.Append(nil, p.Name, p.After != nil && p.After.UntilMillis != 0))
	}
	if c.Kind == ChangeHandover {
		digest.Write([]byte(c.Note))
	}
	return hex.EncodeToString(digest.Sum(nil)[:6])
}

// fingerprint identifies what c alters, from what and to what.
func (c *Change) fingerprint() string {
	digest := sha256.New()
	var data []byte
	for move := range c.Moves() {
		if move.Before != move.After {
			data = appendRowKey(data[:0], move.RowKey)
			digest.Write(appendOffset(appendOffset(appendOffset(data, int64(move.Queue)), move.Before), move.After))
		}
	}
	digest.Write(appendJSON(nil, Change{Topics: c.Topics, Groups: c.Groups, Settings: c.Settings}))
	return hex.EncodeToString(digest.Sum(nil)[:6])
}

func (s *State) lastOverlap(c Change) (id uint64) {
	overlaps := overlapping(c)
	for earlier := range s.History() {
		if (c.ID == 0 || earlier.ID < c.ID) && overlaps(earlier) {
			return earlier.ID
		}
	}
	return 0
}

func (s *State) lastTruncation(queue Queue, before Change) (index uint64) {
	for _, t := range s.Lineage(queue).Truncations {
		if before.ID == 0 || t.Index < before.Index {
			index = max(index, t.Index)
		}
	}
	return index
}

// CheckPlan refuses c if it is not the plan, unless that is blank.
func (s *State) CheckPlan(c Change, plan string) *Refusal {
	if plan == "" || plan == s.PlanID(c) {
		return nil
	}
	return refuse(StalePlan, "plan %.40s no longer holds: something that it lists has been changed since, as the history shows, or it is mistyped or has expired; nothing was applied, so ask for a new plan", plan)
}

// Targets returns where c takes things, for ChangeOptions.
func (c *Change) Targets() (targets []int64) {
	for _, r := range c.Rows {
		targets = append(targets, r.After...)
	}
	for _, bound := range c.bounds() {
		targets = append(targets, *bound)
	}
	return targets
}

// bounds are the numbers of a change's job that a preview pins.
func (c *Change) bounds() (bounds []*int64) {
	var parts []Part
	if c.Redrive != nil {
		bounds, parts = []*int64{&c.Redrive.Filter.SinceMillis, &c.Redrive.Filter.UntilMillis}, c.Redrive.Parts
	} else if c.Forward != nil {
		parts = c.Forward.Parts
	}
	for i := range parts {
		bounds = append(bounds, &parts[i].From, &parts[i].End)
	}
	return bounds
}

// pinned returns c with the Targets of its preview, if they fit. CheckPlan then tells whether they are its own.
func (o ChangeOptions) pinned(c Change) Change {
	targets := o.Targets
	if o.Plan == "" || len(targets) == 0 || len(targets) != len(c.Targets()) || slices.Min(targets) < NoOffset {
		return c
	}
	for i, r := range c.Rows {
		c.Rows[i].After, targets = slices.Clone(targets[:len(r.After)]), targets[len(r.After):]
	}
	for i, bound := range c.bounds() {
		*bound = targets[i]
	}
	return c
}
