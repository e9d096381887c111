package ctl

import (
	"fmt"
	"math"
	"time"

	"github.com/gantrymq/gantry/admin/api"
)

// age is blank for a time that is unknown.
func age(seconds *float64) string {
	const day = 24 * time.Hour
	if seconds == nil {
		return ""
	}
	switch d := time.Duration(min(*seconds, math.MaxInt32) * float64(time.Second)).Round(time.Second); {
	case d >= 2*day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	default:
		return d.String()
	}
}

func rate(perSecond *float64) string {
	if perSecond == nil {
		return ""
	}
	return fmt.Sprintf("%.1f", *perSecond)
}

// orAtLeast takes a figure and its lower bound, of which one at most is not blank.
func orAtLeast(exact, least string) string {
	if least != "" {
		return "at least " + least
	}
	return exact
}

func lagOf(b api.Backlog) string { return orAtLeast(known(b.Lag), known(b.LagAtLeast)) }

func behindOf(b api.Backlog) string { return orAtLeast(age(b.LagSeconds), age(b.LagSecondsAtLeast)) }

func catchUpOf(b api.Backlog) string {
	if b.CatchUpSeconds == nil && b.ConsumeRate != nil {
		return "never"
	}
	return age(b.CatchUpSeconds)
}

func (a *app) warnUncounted(brokers []string) {
	if len(brokers) > 0 {
		a.toStderr().say("Warning: the figures of broker %s are unknown; `gantryctl broker list` says why.", list(brokers))
	}
}

func (a *app) printGroups(reply api.Groups) {
	groups, attached, paused := reply.Groups, len(reply.UncountedBrokers) > 0, false
	for _, g := range groups {
		attached = attached || lagOf(g.Backlog) != "" || g.DeadLetters != nil
		paused = paused || g.Pause != nil
	}
	headings := []any{"GROUP", "MEMBERS"}
	for _, heading := range []string{"LAG", "BEHIND", "IN/S", "OUT/S", "CATCH-UP", "RETRIES", "DEAD"} {
		headings = append(headings, columnIf(attached, heading))
	}
	t := a.newTable(append(headings, "OFFSETS ON", columnIf(paused, "STATE"))...)
	for _, g := range groups {
		topics := list(g.Topics)
		if g.LiteTopic != "" {
			topics = "lite topics of " + g.LiteTopic
		}
		t.row(g.Name, g.Members, lagOf(g.Backlog), behindOf(g.Backlog), rate(g.ArrivalRate), rate(g.ConsumeRate), catchUpOf(g.Backlog),
			known(g.Retries), known(g.DeadLetters), topics, pauseText(g.Pause))
	}
	t.print()
	for _, g := range groups {
		a.warnOfLag(g.Name, g.Backlog)
	}
}

func (a *app) warnOfLag(group string, b api.Backlog) {
	for _, warning := range b.Warnings {
		a.toStderr().say("Warning: group %s: %s.", group, warning)
	}
}

// printOffsets lists the queues with an offset, and those with messages and none.
func (a *app) printOffsets(group api.Group) {
	measured, noted := map[api.Queue]bool{}, false
	for _, p := range group.Progress {
		measured[p.Queue], noted = true, noted || noteOn(p) != ""
	}
	attached := len(measured) > 0
	t := a.newTable("TOPIC", "BROKER", "QUEUE", "OFFSET", columnIf(attached, "END"), columnIf(attached, "LAG"), columnIf(attached, "BEHIND"), columnIf(noted, "NOTE"))
	for _, p := range group.Progress {
		offset := &p.Offset
		if p.NoOffset {
			offset = nil
		}
		t.row(p.Topic, p.Broker, p.ID, offsetText(offset), p.End, p.Lag, age(p.LagSeconds), noteOn(p))
	}
	for _, o := range group.Offsets {
		if !measured[o.Queue] {
			t.row(o.Topic, o.Broker, o.ID, o.Offset, "", "", "", "")
		}
	}
	if t.print(); attached {
		a.printBacklog(group.Backlog)
	}
	a.warnOfLag(group.Name, group.Backlog)
}

func noteOn(p api.Progress) string {
	switch {
	case p.Stale:
		return "as last read"
	case p.BeyondEnd:
		return "beyond the end"
	case p.Expired > 0:
		return fmt.Sprintf("%d expired unread", p.Expired)
	default:
		return ""
	}
}

func (a *app) printBacklog(b api.Backlog) {
	switch {
	case b.Lag != nil:
		a.say("Total lag: %d.", *b.Lag)
	case b.LagAtLeast != nil:
		a.say("Total lag: at least %d; not every broker can be read.", *b.LagAtLeast)
	default:
		a.say("Total lag: unknown.")
		return
	}
	if behind := behindOf(b); behind == "" {
		a.say("The age of the oldest unread message is unknown.")
	} else if b.Lag == nil || *b.Lag > 0 {
		a.say("The oldest unread message is %s old.", behind)
	}
	if b.ConsumeRate != nil {
		pace := fmt.Sprintf("Each second %s messages arrive, and %s are consumed", rate(b.ArrivalRate), rate(b.ConsumeRate))
		switch {
		case b.CatchUpSeconds == nil:
			pace += ": the group is not catching up"
		case *b.CatchUpSeconds > 0:
			pace += ": the group catches up in " + age(b.CatchUpSeconds)
		}
		a.say("%s.", pace)
	}
	if b.Retries != nil && b.DeadLetters != nil {
		a.say("Retries waiting: %d. Dead letters: %d.", *b.Retries, *b.DeadLetters)
	}
}
