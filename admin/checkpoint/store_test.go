package checkpoint

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

// past drives a store through minutes of a state machine's life.
type past struct {
	t       *testing.T
	store   *Store
	machine *fsm.Machine
	index   uint64
}

func minute(n int) time.Time {
	return time.UnixMilli(1700000000000).Add(time.Duration(n) * time.Minute)
}

func newPast(t *testing.T, maxAge time.Duration, maxBytes int64) *past {
	t.Helper()
	store, err := Open(Config{Dir: t.TempDir(), MaxAge: maxAge, MaxBytes: maxBytes})
	require.NoError(t, err)
	return &past{t: t, store: store, machine: fsm.New()}
}

func (p *past) apply(command fsm.Command) {
	p.index++
	_, err := p.machine.Apply(p.index, fsm.Entry{Stamp: fsm.Stamp{Node: "n1", Sequence: p.index}, Commands: []fsm.Command{command}}.Encode())
	require.NoError(p.t, err)
}

func (p *past) commit(group, topic string, offset int64) {
	p.apply(fsm.Commits{{QueueKey: fsm.QueueKey{RowKey: fsm.RowKey{Group: group, Broker: "b", Topic: topic}}, Offset: offset}})
}

func (p *past) save(n int) { require.NoError(p.t, p.store.Save(p.machine.View(), minute(n))) }

func (p *past) find(at time.Time) Past {
	found, err := p.store.Find("billing", at)
	require.NoError(p.t, err)
	return found
}

func (p *past) files() []string {
	files, _ := filepath.Glob(filepath.Join(p.store.cfg.Dir, "*"))
	return files
}

func TestEveryPastTimeGivesTheOffsetsOfThenAcrossRestartsAndDeletions(t *testing.T) {
	p, random := newPast(t, DefaultMaxAge, DefaultMaxBytes), rand.New(rand.NewPCG(1, 0))
	var truth [][]fsm.Row
	for n := range 120 {
		switch topic := []string{"x", "y", "z"}[random.IntN(3)]; random.IntN(10) {
		case 0:
			p.apply(fsm.DeleteTopic{Broker: "b", Name: topic})
		case 1:
			var err error
			p.store, err = Open(p.store.cfg)
			require.NoError(t, err)
		case 2, 3:
			p.commit("other", topic, int64(n))
		default:
			p.commit("billing", topic, random.Int64N(5))
		}
		p.save(n)
		truth = append(truth, slices.DeleteFunc(slices.Collect(p.machine.View().RowsOn("b")), func(r fsm.Row) bool { return r.Group != "billing" }))
	}
	for n, rows := range truth {
		require.ElementsMatch(t, rows, p.find(minute(n)).Rows, "minute %d", n)
		require.ElementsMatch(t, rows, p.find(minute(n+1).Add(-time.Millisecond)).Rows, "minute %d", n)
	}
	require.Equal(t, Past{Oldest: minute(0)}, p.find(minute(-1)))
}

func TestNothingIsWrittenWhileNothingChangesAndTheLastCheckpointNeverExpires(t *testing.T) {
	p := newPast(t, time.Hour, DefaultMaxBytes)
	p.commit("billing", "x", 1)
	for n := range 200 {
		p.save(n)
	}
	require.Len(t, p.files(), 1)
	require.Equal(t, minute(0), p.find(minute(199)).Time)
}

func TestCheckpointsStayWithinTheirAgeAndSize(t *testing.T) {
	aged, sized := newPast(t, 40*time.Minute, DefaultMaxBytes), newPast(t, DefaultMaxAge, 16*diskBlock)
	for n := range 100 {
		for _, p := range []*past{aged, sized} {
			p.commit("billing", "x", int64(n))
			p.save(n)
		}
		require.LessOrEqual(t, len(sized.files()), 16)
	}
	oldest := aged.find(minute(59))
	require.Equal(t, []int64{59}, oldest.Rows[0].Offsets, "the whole age is covered")
	require.WithinRange(t, oldest.Oldest, minute(53), minute(59))
	require.Equal(t, []int64{90}, sized.find(minute(90)).Rows[0].Offsets)
}

func TestADamagedCheckpointIsNamedAndNotBuiltOn(t *testing.T) {
	p := newPast(t, DefaultMaxAge, DefaultMaxBytes)
	p.commit("billing", "x", 1)
	p.save(0)
	require.NoError(t, os.Truncate(p.files()[0], 30))
	_, err := p.store.Find("billing", minute(0))
	require.ErrorContains(t, err, p.files()[0])
	p.save(1)
	require.Equal(t, []int64{1}, p.find(minute(1)).Rows[0].Offsets)
}
