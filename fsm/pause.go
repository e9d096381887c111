package fsm

import (
	"cmp"
	"iter"
	"strings"
)

// Pause says who has stopped a group, and until when. What stops it is consumeEnable in its
// configs, and a Pause lasts only as long as one of them has that off.
type Pause struct {
	Group string `json:"group"`
	Audit Audit  `json:"audit"`
	// UntilMillis is 0 for a pause without a deadline.
	UntilMillis int64 `json:"untilMillis,omitempty"`
	// Successor is the group to which this one has been handed over.
	Successor string `json:"successor,omitempty"`
}

func comparePauses(a, b Pause) int { return strings.Compare(a.Group, b.Group) }

// Pause returns a group's.
func (s *State) Pause(group string) (Pause, bool) { return s.pauses.Get(Pause{Group: group}) }

// Pauses yields them all.
func (s *State) Pauses() iter.Seq[Pause] { return s.pauses.all() }

// Disabled reports whether a group may not consume on some broker name, paused or not.
func (s *State) Disabled(group string) bool {
	for range filter(s.GroupsNamed(group), func(g Group) bool { return !g.ConsumeEnable }) {
		return true
	}
	return false
}

// setPause pauses a group on every broker name, or with nil resumes it.
func (c *Change) setPause(s *State, group string, after *Pause) {
	for g := range s.GroupsNamed(group) {
		g.ConsumeEnable = after == nil
		c.setGroup(s, g.Broker, group, &g.GroupConfig)
	}
	c.notePause(s, group, after)
}

func (c *Change) notePause(s *State, group string, after *Pause) {
	old, paused := s.Pause(group)
	c.Pauses = appendIfChanged(c.Pauses, "", group, presentIf(paused, old), after)
}

// storePauses comes after the configs.
func (s *State) storePauses(change Change) {
	for _, p := range change.Pauses {
		if s.pauses.Delete(Pause{Group: p.Name}); p.After != nil && s.Disabled(p.Name) {
			s.pauses.Set(*p.After)
		}
	}
	for _, g := range change.Groups {
		if s.pauses.Len() > 0 && !s.Disabled(g.Name) {
			s.pauses.Delete(Pause{Group: g.Name})
		}
	}
}

// extendPauses stops a paused group on a broker that has only now created it.
func (s *State) extendPauses(adopted []ConfigChange[GroupConfig], by Audit) {
	for _, g := range adopted {
		if p, paused := s.Pause(g.Name); paused && g.Before == nil && g.After.ConsumeEnable {
			change := Change{Kind: ChangePause}
			change.setPause(s, g.Name, &p)
			s.enact(change, by, ChangeOptions{})
		}
	}
}

// PauseGroup stops a group's pulls and pops, or gives its pause another deadline.
type PauseGroup struct {
	Options ChangeOptions `json:"terms"`
	Pause   Pause         `json:"pause"`
	// Like is a group whose settings this one gets wherever it does not exist yet. A group without
	// offsets gets that one's too, so that a consumer which waits does not take its place at the end.
	Like string `json:"like,omitempty"`
}

func (PauseGroup) kind() kind { return kindPauseGroup }
func (PauseGroup) level() int { return JobLevel }

// Validate implements Command.
func (c PauseGroup) Validate() error {
	if c.Like == "" {
		return CheckExistingGroup("group", c.Pause.Group)
	}
	return cmp.Or(CheckGroup("group", c.Pause.Group), CheckExistingGroup("like", c.Like))
}

func (c PauseGroup) plan(s *State) (Change, Result) {
	change, group := Change{Kind: ChangePause}, c.Pause.Group
	old, _ := s.Pause(group)
	if c.Pause.Successor = old.Successor; old.Audit.UnixMillis != 0 { // It goes on, with another deadline.
		c.Pause.Audit = old.Audit
	}
	change.createLike(s, group, c.Like, false)
	if c.Like != "" && len(s.Rows(group)) == 0 {
		change.Rows = c.Options.pinned(s.HandoverClone(c.Like, group, nil)).Rows
	}
	switch change.setPause(s, group, &c.Pause); {
	case c.Like != "" && !s.IsConfigured(c.Like):
		return change, Result{Refusal: refuse(NotFound, "group %s does not exist", c.Like)}
	case c.Like == "" && !s.IsConfigured(group):
		return change, Result{Refusal: refuse(NotFound, "group %s does not exist; to create it paused, name the group that it is to be like", group)}
	case c.Like != "" && !s.Disabled(group) && len(s.Rows(group)) > 0:
		return change, Result{Refusal: refuse(AlreadyExists, "group %s is in use, so it cannot be created like %s; check the order of the names, or pause it by itself", group, c.Like)}
	case old.Successor != "" && c.Pause.UntilMillis != 0:
		return change, Result{Refusal: refuse(AlreadyExists, "group %s has been handed over to %s, and at the end of this pause would repeat all that %s has consumed", group, old.Successor, old.Successor)}
	}
	return change, Result{Refusal: s.checkNoHandover(group)}
}

func (c PauseGroup) apply(s *State) Result {
	result := s.applyWithOptions(c.plan, c.Pause.Audit, c.Options)
	if result.Refusal == nil && !result.Repeated {
		s.inheritPOP(c.Pause.Group, c.Like)
	}
	return result
}

// ResumeGroup lets a group consume on every broker name.
type ResumeGroup struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	Group   string        `json:"group"`
	// UntilMillis, unless 0, is the deadline that has come. A pause with another one stays.
	UntilMillis int64 `json:"untilMillis,omitempty"`
}

func (ResumeGroup) kind() kind { return kindResumeGroup }
func (ResumeGroup) level() int { return JobLevel }

// Validate implements Command.
func (c ResumeGroup) Validate() error { return CheckExistingGroup("group", c.Group) }

func (c ResumeGroup) plan(s *State) (Change, Result) {
	change := Change{Kind: ChangeResume}
	change.setPause(s, c.Group, nil)
	switch p, _ := s.Pause(c.Group); {
	case !s.HasGroup(c.Group):
		return change, Result{Refusal: refuse(NotFound, "group %s does not exist", c.Group)}
	case c.UntilMillis != 0 && c.UntilMillis != p.UntilMillis:
		return change, Result{Refusal: refuse(StalePlan, "the pause of group %s has changed", c.Group)}
	}
	return change, Result{Refusal: s.checkNoHandover(c.Group)}
}

func (c ResumeGroup) apply(s *State) Result { return s.applyWithOptions(c.plan, c.Audit, c.Options) }
