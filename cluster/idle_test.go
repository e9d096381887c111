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
	carried := write{commit: changed.commit, unawaited: true, carried: true}
	awaited, marker := write{commit: idle.commit}, write{proposal: &proposal{}}
	for name, c := range map[string]struct {
		arrivals []write
		taken    int
		waited   time.Duration
	}{
		"unchanged":      {[]write{idle, idle, idle}, 3, idleLinger},
		"carried":        {[]write{carried, carried, carried}, 3, idleLinger},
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

func TestACarriedCommitIsLeftOutOnlyWhereThatChangesNothing(t *testing.T) {
	commit := func(queue int32, offset int64, advance bool) write {
		return write{commit: fsm.Commit{QueueKey: fsm.QueueKey{Queue: queue}, Offset: offset, Advance: advance}, carried: true, committed: func(error) {}}
	}
	byAnother, command := commit(0, 9, true), write{proposal: &proposal{}}
	byAnother.commit.Sender.Client = "other"
	for name, c := range map[string]struct {
		batch []write
		left  []int64
	}{
		"progress":          {[]write{commit(0, 1, true), commit(1, 5, true), commit(0, 2, true), commit(0, 3, true)}, []int64{5, 3}},
		"a rewind":          {[]write{commit(0, 5, true), commit(0, 1, false), commit(0, 2, true)}, []int64{5, 1, 2}},
		"another sender":    {[]write{commit(0, 1, true), byAnother}, []int64{1, 9}},
		"a command between": {[]write{commit(0, 1, true), command, commit(0, 2, true)}, []int64{1, 0, 2}},
	} {
		var left []int64
		for _, w := range dropSuperseded(c.batch) {
			left = append(left, w.commit.Offset)
		}
		require.Equal(t, c.left, left, name)
	}
}
