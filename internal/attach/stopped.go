package attach

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// A consumer that never registers, such as Flink's, moves a group that looks stopped. So only the
// first few forward moves are recorded, until the group has stood still for a while.
const (
	maxForwards  = 3
	forwardsRest = 10 * time.Minute
)

// activity is what tells a reset of a stopped group from a consumer's progress.
type activity struct {
	// online holds the groups that had members before or during the poll.
	online   map[string]bool
	forwards map[string]forwards
}

type forwards struct {
	count int
	last  time.Time
}

// findStopped names the groups that went forward although they had no members at this poll or the
// last. A departing member's final commit may show only one poll after it has gone.
func (c *comparison) findStopped() {
	now := activity{online: map[string]bool{}, forwards: map[string]forwards{}}
	for _, group := range c.state.GroupsWithDirectMembers() {
		now.online[group] = true
	}
	for group := range c.poll.relayed {
		now.online[group] = true
	}
	for group, f := range c.before.forwards {
		if c.poll.at.Sub(f.last) < forwardsRest {
			now.forwards[group] = f
		}
	}
	c.memory.activity = now
	if c.state.Level() < fsm.RewindLevel || c.known.Unchecked {
		return
	}
	for _, m := range c.Offsets {
		a, asked := c.poll.owners[m.Group]
		_, lost := c.state.Loss(m.Record())
		idle := asked && !a.Bypassed() && a.Owner != fsm.OwnerPOP && !now.online[m.Group] && !c.before.online[m.Group]
		seenToMove := m.Before != fsm.NoOffset && m.Before == c.before.offsets[m.RowKey].At(m.Queue) && m.After > m.Before && !lost
		if f := now.forwards[m.Group]; idle && seenToMove && f.last != c.poll.at {
			if now.forwards[m.Group] = (forwards{f.count + 1, c.poll.at}); f.count < maxForwards {
				c.Stopped = append(c.Stopped, m.Group)
			}
		}
	}
	slices.Sort(c.Stopped)
}
