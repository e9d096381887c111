package cluster

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

func TestOnlyUnchangedOnewayCommitsWaitForOthers(t *testing.T) {
	const gap = idleLinger / 10
	key := fsm.QueueKey{RowKey: fsm.RowKey{Group: "billing", Broker: "broker-a", Topic: "orders"}}
	idle := write{commit: fsm.Commit{QueueKey: key, Offset: 7}, unawaited: true}
	changed := write{commit: fsm.Commit{QueueKey: key, Offset: 8}, unawaited: true}
	awaited, marker := write{commit: idle.commit}, write{proposal: &proposal{}}
	for name, c := range map[string]struct {
		arrivals []write
		taken    int
		waited   time.Duration
	}{
		"unchanged":      {[]write{idle, idle, idle}, 3, idleLinger},
		"a change":       {[]write{changed, idle}, 1, 0},
		"awaited":        {[]write{awaited, idle}, 1, 0},
		"then a change":  {[]write{idle, idle, changed, idle}, 3, 2 * gap},
		"then awaited":   {[]write{idle, awaited, idle}, 2, gap},
		"then a command": {[]write{idle, marker, idle}, 1, gap},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				n := &Node{machine: fsm.New(), writes: writeQueue{wake: make(chan struct{}, 1)}}
				_, err := n.machine.Apply(1, fsm.Entry{Stamp: fsm.Stamp{Node: "n1"}, Commands: []fsm.Command{fsm.Commits{idle.commit}}}.Encode())
				require.NoError(t, err)
				start := time.Now()
				for i, w := range c.arrivals[1:] {
					time.AfterFunc(time.Duration(i+1)*gap, func() { n.writes.add(w) })
				}
				batch := (&batcher{node: n}).gatherIdle(c.arrivals[:1:1])
				require.Equal(t, c.waited, time.Since(start))
				require.Len(t, batch, c.taken)
				require.Equal(t, c.arrivals[c.taken-1].commit, batch[c.taken-1].commit)
			})
		})
	}
}
