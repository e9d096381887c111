package lineage

import (
	"context"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting/body"
)

var (
	first     = fsm.Master{Address: "10.0.0.1:10911", BootMillis: 1000}
	restarted = fsm.Master{Address: first.Address, BootMillis: 9000}
	promoted  = fsm.Master{Address: "10.0.0.2:10911", BootMillis: 1000}
)

// queue is one queue of a master.
type queue struct {
	messages   []rocketmq.Message
	expired    int64
	unreadable bool
	reads      int
}

// stored returns q after a master has stored some messages, a millisecond apart.
func (q queue) stored(by fsm.Master, count int, fromMillis int64) queue {
	q.messages = slices.Clone(q.messages)
	for i := range int64(count) {
		q.messages = append(q.messages, rocketmq.Message{Offset: int64(len(q.messages)), StoreMillis: fromMillis + i, StoreHost: netip.MustParseAddrPort(by.Address)})
	}
	return q
}

func (q queue) truncated(length int) queue {
	q.messages = q.messages[:length]
	return q
}

func (q queue) anchors(offsets ...int64) (anchors []fsm.Anchor) {
	for _, offset := range offsets {
		anchors = append(anchors, fsm.Anchor{Offset: offset, StoreMillis: q.messages[offset-1].StoreMillis})
	}
	return anchors
}

func (q *queue) Message(_ context.Context, _ string, _ int32, offset int64) (rocketmq.Message, error) {
	switch q.reads++; {
	case q.unreadable:
		return rocketmq.Message{}, &rocketmq.RefusalError{}
	case offset < q.expired:
		return rocketmq.Message{}, rocketmq.ErrExpired
	case offset >= int64(len(q.messages)):
		return rocketmq.Message{}, rocketmq.ErrBeyondEnd
	default:
		return q.messages[offset], nil
	}
}

// Range leaves the start at 0, as 4.9 does for a queue that has expired as a whole.
func (q *queue) Range(context.Context, string, int32) (body.QueueRange, error) {
	r := body.QueueRange{Max: int64(len(q.messages))}
	if r.Max > q.expired {
		r.Min, r.UpdatedMillis = q.expired, q.messages[r.Max-1].StoreMillis
	}
	return r, nil
}

func (q *queue) check(t *testing.T, e Evidence) (Finding, error) {
	t.Helper()
	r, _ := q.Range(t.Context(), "", 0)
	return Check(t.Context(), q, r, e)
}

func TestACheckFindsWhereAQueueForked(t *testing.T) {
	old := queue{}.stored(first, 120, 5000)
	expired := old
	expired.expired = 120
	for name, c := range map[string]struct {
		now      queue
		evidence Evidence
		want     int64
	}{
		"a failover that lost nothing":           {old.stored(promoted, 50, 6000), Evidence{Anchors: old.anchors(80, 120), Now: promoted}, 120},
		"the same, beyond the last anchor":       {old.stored(promoted, 50, 6000), Evidence{Anchors: old.anchors(10), Now: promoted}, 120},
		"a lost tail":                            {old.truncated(100), Evidence{Anchors: old.anchors(80, 120), Now: promoted}, 100},
		"a lost tail that was written over":      {old.truncated(100).stored(promoted, 50, 6000), Evidence{Anchors: old.anchors(80, 120), Now: promoted}, 100},
		"the same, by a clock that is behind":    {old.truncated(100).stored(promoted, 50, 2000), Evidence{Anchors: old.anchors(80, 120), Now: promoted}, 100},
		"the same, beyond the last anchor, too":  {old.truncated(100).stored(promoted, 50, 2000), Evidence{Anchors: old.anchors(80), Now: promoted}, 100},
		"the same, with no anchor":               {old.truncated(100).stored(promoted, 50, 2000), Evidence{Now: promoted}, 100},
		"a failover and back, unseen":            {old.truncated(100).stored(promoted, 5, 6000).stored(first, 45, 7000), Evidence{Delivered: old.messages[119:], Now: promoted}, 100},
		"a crash that lost the tail":             {old.truncated(100).stored(first, 50, 9500), Evidence{Anchors: old.anchors(80), Now: restarted}, 100},
		"a failover between two runs":            {old.truncated(100).stored(promoted, 50, 2000), Evidence{Anchors: old.anchors(80), Now: restarted}, 100},
		"a restart":                              {old.stored(first, 50, 9500), Evidence{Anchors: old.anchors(80), Now: restarted}, 120},
		"a second election of one master":        {old.truncated(100).stored(first, 50, 7000), Evidence{Anchors: old.anchors(80, 120), Now: first, Reelected: true}, 80},
		"the same, by a clock that was set back": {old.truncated(100).stored(first, 50, 10), Evidence{Anchors: old.anchors(120), Now: first, Reelected: true}, 0},
		"another master in the same millisecond": {
			old.truncated(100).stored(promoted, 19, 6000).stored(promoted, 9, old.messages[119].StoreMillis),
			Evidence{Anchors: old.anchors(80, 120), Delivered: old.messages[119:], Now: promoted}, 100,
		},
		"the same, above what was delivered": {
			old.truncated(100).stored(promoted, 19, 6000).stored(promoted, 9, old.messages[119].StoreMillis),
			Evidence{Anchors: old.anchors(80, 120), Delivered: old.messages[109:110], Now: promoted}, 100,
		},
		"a topic that was created again":        {queue{}.stored(first, 150, 7000), Evidence{Anchors: old.anchors(80, 120), Now: first}, 0},
		"a queue that was destroyed":            {queue{}, Evidence{Anchors: []fsm.Anchor{{Offset: 120}}, Now: first}, 0},
		"a restart after all has expired":       {expired, Evidence{Anchors: old.anchors(80), Now: restarted}, 120},
		"an idle queue of an earlier master":    {queue{}.stored(fsm.Master{Address: "10.0.0.3:1"}, 120, 500), Evidence{Unanchored: true, Now: promoted}, 120},
		"two failovers before the first anchor": {old.truncated(100).stored(fsm.Master{Address: "10.0.0.3:1"}, 12, 6000).stored(promoted, 9, 7000), Evidence{Now: promoted}, 100},
	} {
		t.Run(name, func(t *testing.T) {
			c.evidence.Before, c.evidence.UpTo = first, 120
			found, err := c.now.check(t, c.evidence)
			require.NoError(t, err)
			want := Finding{Point: c.want, Reach: 120}
			if c.want > c.now.expired {
				want.StoreMillis = c.now.messages[c.want-1].StoreMillis
			}
			require.Equal(t, want, found)
		})
	}
}

func TestAnIdleQueueIsCheckedWithoutReadingIt(t *testing.T) {
	q := queue{}.stored(first, 120, 5000)
	found, err := q.check(t, Evidence{Anchors: q.anchors(40, 80, 120), Before: first, Now: promoted})
	require.NoError(t, err)
	require.False(t, found.Truncated())
	require.Zero(t, q.reads)
}

func TestAnUnreadableQueueOfANewMasterIsLeftForLater(t *testing.T) {
	q := queue{unreadable: true}.stored(first, 120, 5000)
	_, err := q.check(t, Evidence{Anchors: q.anchors(80), Before: first, Now: promoted})
	require.True(t, rocketmq.Refused(err))
	found, err := q.check(t, Evidence{Anchors: q.anchors(80), Before: first, Now: first})
	require.NoError(t, err)
	require.False(t, found.Truncated())
}

func TestACheckIsExactAfterOneChangeAndNeverTooHighAfterSeveral(t *testing.T) {
	for seed := range uint64(20000) {
		random := rand.New(rand.NewPCG(seed, 0))
		masters := []fsm.Master{first, promoted, {Address: "10.0.0.3:10911", BootMillis: 1000}}
		skews := []int64{0, random.Int64N(120000) - 60000, random.Int64N(120000) - 60000}
		at, clock := 0, int64(1000000)
		old := queue{}.stored(first, 1+random.IntN(200), clock)
		e := Evidence{Before: first, UpTo: int64(len(old.messages))}
		if random.IntN(2) == 0 {
			e.Delivered = old.messages[len(old.messages)-1:]
		}
		for offset := random.Int64N(150) + 1; offset <= int64(len(old.messages)); offset += 1 + random.Int64N(80) {
			e.Anchors = append(e.Anchors, old.anchors(offset)...)
		}
		now, fork, changes := old, len(old.messages), 1+random.IntN(3)
		for change := range changes {
			next := random.IntN(3)
			if e.Delivered == nil && change < changes-1 { // Only a message can tell one server's first run from its second of three.
				next = 1 + random.IntN(2)
			}
			if clock += 1000; next == at || random.IntN(2) == 0 {
				masters[next].BootMillis = clock + skews[next]
			}
			kept := len(now.messages) - random.IntN(2)*random.IntN(len(now.messages)+1)
			at, now, fork = next, now.truncated(kept).stored(masters[next], random.IntN(100), clock+skews[next]), min(fork, kept)
		}
		e.Now, e.Reelected = masters[at], masters[at] == first
		found, err := now.check(t, e)
		require.NoError(t, err)
		require.LessOrEqual(t, found.Point, int64(fork), "seed %d: %+v", seed, e)
		if changes == 1 {
			require.EqualValues(t, fork, found.Point, "seed %d", seed)
		}
	}
}

func TestALossReachesAsFarAsAnUnregisteredMasterHadDelivered(t *testing.T) {
	old := queue{}.stored(first, 100, 1000)
	interim := old.stored(restarted, 30, 9500)
	for want, now := range map[int64]queue{100: interim.stored(promoted, 5, 9900), 130: old.stored(promoted, 50, 9900)} {
		found, err := now.check(t, Evidence{Anchors: old.anchors(100), Interim: interim.messages[129:], Before: first, Now: promoted})
		require.NoError(t, err)
		require.Equal(t, [2]int64{100, want}, [2]int64{found.Point, found.Reach})
	}
}
