package checkpoint

import (
	"math"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func (p *past) trace(query TraceQuery) []Point {
	query.Group = "billing"
	points, err := p.store.Trace(p.t.Context(), query)
	require.NoError(p.t, err)
	return points
}

func TestATraceIsTrueWithinItsBounds(t *testing.T) {
	p := newPast(t, DefaultMaxAge, DefaultMaxBytes)
	p.commit("billing", "refunds", 1000) // In no delta, so each point must build on its chain.
	for n := range 41 {
		p.commit("billing", "orders", int64(n))
		p.commit("audit", "orders", 7)
		p.save(n)
	}
	for name, c := range map[string]struct {
		maxPoints, maxFiles, want int
	}{
		"everything":        {maxPoints: 100, maxFiles: 41, want: 41},
		"few points":        {maxPoints: 7, maxFiles: 41, want: 7},
		"full ones only":    {maxPoints: 100, maxFiles: 40, want: 9},
		"some of those":     {maxPoints: 100, maxFiles: 4, want: 3},
		"never less than 1": {maxPoints: 100, maxFiles: 0, want: 1},
	} {
		query := TraceQuery{Since: minute(0), Until: minute(40), MaxPoints: c.maxPoints, MaxBytes: int64(c.maxFiles) * diskBlock}
		require.LessOrEqual(t, len(planTrace(p.store.files, query)), max(c.maxFiles, 1), name)
		points := p.trace(query)
		require.Len(t, points, c.want, name)
		require.Equal(t, minute(40), points[len(points)-1].Time, name)
		for _, point := range points {
			require.Equal(t, 2, point.Queues, name)
			require.Equal(t, 1000+int64(point.Time.Sub(minute(0))/time.Minute), point.Sum.Int64(), name)
		}
	}
	require.Len(t, p.trace(TraceQuery{Since: minute(-10000), Until: minute(40), MaxPoints: 41, MaxBytes: DefaultMaxBytes}), 41, "a short past keeps its detail")
}

func TestATraceKeepsEveryDigitAndSkipsWhatWasPruned(t *testing.T) {
	p := newPast(t, DefaultMaxAge, DefaultMaxBytes)
	query := TraceQuery{Since: minute(5), Until: minute(9), MaxPoints: 10, MaxBytes: DefaultMaxBytes}
	require.Empty(t, p.trace(query))
	for n, topic := range []string{"a", "b", "c"} {
		p.commit("billing", topic, math.MaxInt64)
		p.save(n)
	}
	points := p.trace(query)
	require.Len(t, points, 1, "the last checkpoint before the span still holds")
	require.Equal(t, "27670116110564327421", points[0].Sum.String())

	require.NoError(t, os.Remove(p.files()[0]))
	require.Empty(t, p.trace(query), "deltas alone would give a wrong sum")
}
