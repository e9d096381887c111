package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/big"
	"os"
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// TraceQuery asks where a group stood between two times.
type TraceQuery struct {
	Group string
	// Topics are those whose queue ends are wanted.
	Topics       map[string]bool
	Since, Until time.Time
	// Interval is how often a checkpoint is due.
	Interval time.Duration
	// MaxPoints is at least 2.
	MaxPoints int
	// MaxBytes bounds what is read, though one checkpoint is read whatever its size.
	MaxBytes int64
}

// Point is a group at a checkpoint.
type Point struct {
	Time time.Time
	// Queues counts those with an offset, and Sum adds their offsets.
	Queues int
	Sum    *big.Int
	Rows   map[fsm.RowKey]fsm.Row
	// Readings are all since the point before.
	Readings []Reading
}

// Reading is what one checkpoint says of the brokers. What differs in it happened After one time, and By another.
type Reading struct {
	After, By time.Time
	Ends      []fsm.Row
	Brokers   []fsm.Broker
}

// Trace returns evenly spaced points, oldest first. The first may be older than
// Since: it is the one that still held then.
func (s *Store) Trace(ctx context.Context, query TraceQuery) ([]Point, error) {
	// Reading is done without the lock, so that a plot never delays a checkpoint.
	s.mu.Lock()
	files := slices.Clone(s.files)
	s.mu.Unlock()

	var points []Point
	var readings []Reading
	var rows map[fsm.RowKey]fsm.Row // nil while there is no full checkpoint to build on
	for _, step := range planTrace(files, query) {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		state, err := read(s.path(step.file))
		switch {
		case errors.Is(err, os.ErrNotExist): // Pruned meanwhile.
			rows = nil
		case err != nil:
			return nil, fmt.Errorf("%s: %w", s.path(step.file), err)
		case step.full:
			rows = map[fsm.RowKey]fsm.Row{}
		}
		if rows == nil {
			continue
		}
		for _, key := range state.Rows(query.Group) {
			rows[key] = state.Row(key)
		}
		if readings = append(readings, step.reading(state, query)); step.wanted {
			points, readings = append(points, pointOf(step.at, rows, readings)), nil
		}
	}
	return points, nil
}

// traceStep is a file to read: for a point, or because a later one builds on it.
type traceStep struct {
	file
	wanted bool
	// passedSince, if files before it are passed over, is the time of the last that is read.
	passedSince time.Time
}

func (step traceStep) reading(state *fsm.State, query TraceQuery) Reading {
	// A checkpoint is left out only while nothing changes.
	r := Reading{After: cmp.Or(step.passedSince, step.at.Add(-query.Interval)), By: step.at, Brokers: slices.Collect(state.Brokers())}
	for ends := range state.CheckpointEnds() {
		if query.Topics[ends.Topic] {
			r.Ends = append(r.Ends, ends)
		}
	}
	return r
}

// planTrace gives up detail until the reading fits: first the deltas, then every
// other full checkpoint.
func planTrace(files []file, query TraceQuery) []traceStep {
	if len(files) == 0 {
		return nil
	}
	// No points are spent on the time before the first checkpoint.
	span := max(0, min(query.Until.Sub(query.Since), query.Until.Sub(files[0].at)))
	spacing := span / time.Duration(query.MaxPoints-1)
	var wanted []int
	for back := query.MaxPoints - 1; back >= 0; back-- {
		if count := countUpTo(files, query.Until.Add(-spacing*time.Duration(back))); count > 0 {
			wanted = append(wanted, count-1)
		}
	}
	steps, bytes := stepsTo(files, wanted)
	if bytes <= query.MaxBytes {
		return steps
	}
	for i := range wanted {
		wanted[i] = chainStart(files, wanted[i])
	}
	wanted = slices.Compact(wanted)
	for {
		if steps, bytes = stepsTo(files, wanted); bytes <= query.MaxBytes || len(wanted) <= 1 {
			return steps
		}
		var fewer []int
		for i := (len(wanted) - 1) % 2; i < len(wanted); i += 2 { // The newest stays.
			fewer = append(fewer, wanted[i])
		}
		wanted = fewer
	}
}

// stepsTo lists, once each, the files that the wanted ones need. wanted is sorted.
func stepsTo(files []file, wanted []int) (steps []traceStep, bytes int64) {
	next := 0
	for _, last := range wanted {
		var passedSince time.Time
		if next > 0 && chainStart(files, last) > next {
			passedSince = files[next-1].at
		}
		for next = max(next, chainStart(files, last)); next <= last; next++ {
			steps, bytes = append(steps, traceStep{files[next], next == last, passedSince}), bytes+files[next].bytes
			passedSince = time.Time{}
		}
	}
	return steps, bytes
}

func pointOf(at time.Time, rows map[fsm.RowKey]fsm.Row, readings []Reading) Point {
	point := Point{Time: at, Sum: new(big.Int), Rows: maps.Clone(rows), Readings: readings}
	for _, row := range rows {
		for _, offset := range row.Offsets {
			if offset != fsm.NoOffset {
				point.Queues++
				point.Sum.Add(point.Sum, big.NewInt(offset))
			}
		}
	}
	return point
}
