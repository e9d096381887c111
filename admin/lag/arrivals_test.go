package lag

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

func TestPastLagIsWorkedOutFromTheEnds(t *testing.T) {
	minute := func(n int) time.Time { return time.Unix(1700000000, 0).Add(time.Duration(n) * time.Minute) }
	type reading struct {
		minute int
		end    int64
	}
	steady := []reading{{0, 600}, {1, 660}, {2, 720}}
	for name, c := range map[string]struct {
		readings    []reading
		offset      int64
		now         Queue
		lag         int64
		age         time.Duration
		onlyAtLeast bool
	}{
		"at the end":                      {readings: steady, offset: 720},
		"between two readings":            {readings: steady, offset: 629, lag: 91, age: 90 * time.Second},
		"after a quiet hour":              {readings: []reading{{0, 600}, {60, 602}}, offset: 600, lag: 2, age: 30 * time.Second},
		"before the first reading":        {readings: steady, offset: 7, lag: 713, age: 2 * time.Minute, onlyAtLeast: true},
		"on the message that waits now":   {readings: steady, offset: 7, now: Queue{Offset: 7, End: 800, Age: new(time.Hour)}, lag: 713, age: 52 * time.Minute},
		"before the one that waits now":   {readings: steady, offset: 5, now: Queue{Offset: 7, End: 800, Age: new(time.Hour)}, lag: 715, age: 52 * time.Minute, onlyAtLeast: true},
		"in what came after a truncation": {readings: []reading{{0, 600}, {1, 660}, {2, 610}, {3, 670}}, offset: 639, lag: 31, age: 30 * time.Second},
		"without an offset":               {readings: steady, offset: fsm.NoOffset, now: Queue{Offset: fsm.NoOffset, Start: 689}, lag: 31, age: 30 * time.Second},
	} {
		c.now.QueueKey = key(0)
		a := Arrivals{Queues: []Queue{c.now}, Now: minute(10)}
		var last time.Time
		for _, r := range c.readings {
			last = minute(r.minute)
			a.Note(fsm.Row{RowKey: fsm.RowKey{Broker: "b", Topic: "orders"}, Offsets: []int64{r.end}}, minute(r.minute-1), last)
		}
		total, atLeast := a.Lag(map[fsm.RowKey]fsm.Row{key(0).RowKey: {RowKey: key(0).RowKey, Offsets: []int64{c.offset}}}, last)
		require.Equal(t, []any{c.lag, c.age, c.onlyAtLeast}, []any{total.Messages, *total.Age, atLeast}, name)
	}
}

func TestPastLagIsUnknownWithoutEndsOrOffsets(t *testing.T) {
	a, rows := Arrivals{Queues: []Queue{{QueueKey: key(0)}}}, map[fsm.RowKey]fsm.Row{key(0).RowKey: {RowKey: key(0).RowKey, Offsets: []int64{3}}}
	total, _ := a.Lag(rows, time.Now())
	require.False(t, total.Counted.Whole(), "as in a checkpoint of the last release")
	a.Note(fsm.Row{RowKey: fsm.RowKey{Broker: "b", Topic: "orders"}, Offsets: []int64{9}}, time.Now(), time.Now())
	total, _ = a.Lag(nil, time.Now())
	require.False(t, total.Counted.Whole(), "the group had yet to start")
}
