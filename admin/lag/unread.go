package lag

import (
	"fmt"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// Unread counts, by group, the messages that wait in some queues.
type Unread map[string]int64

// UnreadIn goes by the last poll. It leaves out a group that has been deleted, or whose successor reads in its place.
func UnreadIn(state *fsm.State, brokers map[string]Broker, selected func(fsm.Queue) bool) Unread {
	unread := Unread{}
	for _, group := range state.GroupsWithOffsets() {
		if pause, _ := state.Pause(group); pause.Successor != "" || !state.IsConfigured(group) {
			continue
		}
		for _, q := range Queues(state, group, nil, brokers) {
			if q.Lag() > 0 && selected(q.OnBroker()) {
				unread[group] += q.Lag()
			}
		}
	}
	return unread
}

// Total adds them up.
func (u Unread) Total() (total int64) {
	for _, count := range u {
		total += count
	}
	return total
}

// Counts lists the first few, as "billing 40".
func (u Unread) Counts() string {
	var parts []string
	for _, group := range sorted.Keys(u) {
		parts = append(parts, fmt.Sprint(group, " ", u[group]))
	}
	return words.Abridge(parts)
}

// String is blank if there are none.
func (u Unread) String() string {
	if len(u) == 0 {
		return ""
	}
	return "unread messages: " + u.Counts()
}
