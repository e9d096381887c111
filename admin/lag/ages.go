package lag

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gantrymq/gantry/fsm"
)

const (
	// maxCalls bounds one caller's requests in flight to a broker.
	maxCalls = 16
	// keptFor is how long a reading serves while its offsets stand still.
	keptFor = 10 * time.Minute
	// keepingUp is both how far behind a healthy group may be, and how long its reading serves a listing.
	keepingUp = 15 * time.Second
	// lastResort is the oldest reading that stands in for one which there was no time to take.
	lastResort = time.Minute
)

// Clock is the master of a broker name, as Ages asks it.
type Clock interface {
	Ages(ctx context.Context, group, topic string) (map[int32]time.Duration, error)
	Retention(context.Context) (_ time.Duration, known bool, _ error)
}

// Ages finds out how old groups' next messages are. It asks only about rows with lag, and
// not again until their offsets have moved.
type Ages struct {
	Open func(ctx context.Context, state *fsm.State, broker string) (Clock, error)

	mu         sync.Mutex
	readings   map[fsm.RowKey]reading
	retentions map[string]retention
	swept      time.Time
}

type reading struct {
	at     time.Time
	queues []aged // those that had lag, by id
}

type aged struct {
	id    int32
	next  int64
	age   time.Duration
	known bool
}

type retention struct {
	until time.Time
	value *time.Duration
}

func (r reading) of(q Queue) (aged, bool) {
	i, found := slices.BinarySearchFunc(r.queues, q.Queue, func(a aged, id int32) int { return int(a.id - id) })
	if !found {
		return aged{}, false
	}
	return r.queues[i], true
}

// stands reports whether every message that is next now was so then.
func (r reading) stands(row []Queue) bool {
	return time.Since(r.at) < keptFor && !slices.ContainsFunc(row, func(q Queue) bool {
		then, found := r.of(q)
		return q.Lag() > 0 && (!found || then.next != q.Next() || then.known && then.age == 0)
	})
}

// serves reports whether a group has only gone forward since a reading that is younger than limit.
func (r reading) serves(row []Queue, limit time.Duration) bool {
	return time.Since(r.at) < limit && !slices.ContainsFunc(row, func(q Queue) bool {
		then, found := r.of(q)
		return found && then.next > q.Next()
	})
}

func (r reading) keptUp() bool {
	return !slices.ContainsFunc(r.queues, func(a aged) bool { return a.age > keepingUp })
}

func (r reading) fill(row []Queue) {
	for i, q := range row {
		switch then, found := r.of(q); {
		case q.Lag() == 0, found && !then.known:
		case !found: // It had no lag then, so the message is no older than the reading.
			row[i].Age = new(time.Duration)
		case then.next == q.Next() && then.age > 0:
			row[i].Age = new(then.age + time.Since(r.at))
		default:
			row[i].Age = &then.age
		}
	}
}

// Fill gives queues their Age and Retention, as far as the brokers answer before ctx ends. For a
// listing, a group that keeps up is asked about only every so often.
func (a *Ages) Fill(ctx context.Context, state *fsm.State, queues []Queue, listing bool) {
	lagging := map[string][][]Queue{}
	for row := range Rows(queues) {
		for i, q := range row {
			if q.Known() && q.Lag() == 0 {
				row[i].Age = new(time.Duration)
			}
		}
		if first := row[0]; first.Current && slices.ContainsFunc(row, func(q Queue) bool { return q.Lag() > 0 }) && agreed(state, row) {
			lagging[first.Broker] = append(lagging[first.Broker], row)
		}
	}
	a.sweep()
	var asking sync.WaitGroup
	for broker, rows := range lagging {
		open := sync.OnceValues(func() (Clock, error) { return a.Open(ctx, state, broker) })
		asking.Go(func() { a.fillRows(ctx, open, rows, listing) })
	}
	asking.Wait()
}

// agreed reports whether the broker, which goes by its own offsets, has the state's.
func agreed(state *fsm.State, row []Queue) bool {
	return !state.Undelivered(row[0].Subject()) && !slices.ContainsFunc(row, func(q Queue) bool {
		_, lost := state.Loss(q.Record())
		return lost
	})
}

func (a *Ages) fillRows(ctx context.Context, open func() (Clock, error), rows [][]Queue, listing bool) {
	var asking errgroup.Group
	asking.SetLimit(maxCalls)
	var kept *time.Duration
	asking.Go(func() error {
		kept = a.retention(ctx, open, rows[0][0].Broker)
		return nil
	})
	type job struct {
		row  []Queue
		last reading
	}
	var due []job
	for _, row := range rows {
		if last := a.last(row[0].RowKey); last.stands(row) || listing && last.keptUp() && last.serves(row, keepingUp) {
			last.fill(row)
		} else {
			due = append(due, job{row, last})
		}
	}
	slices.SortFunc(due, func(x, y job) int { return x.last.at.Compare(y.last.at) }) // Each gets its turn if time is short.
	for _, j := range due {
		asking.Go(func() error {
			if now, err := a.read(ctx, open, j.row); err == nil {
				now.fill(j.row)
			} else if j.last.serves(j.row, lastResort) {
				j.last.fill(j.row)
			}
			return nil
		})
	}
	_ = asking.Wait() // A failure leaves an age unknown.
	for _, row := range rows {
		for i := range row {
			row[i].Retention = kept
		}
	}
}

func (a *Ages) read(ctx context.Context, open func() (Clock, error), row []Queue) (reading, error) {
	clock, err := open()
	if err != nil || ctx.Err() != nil {
		return reading{}, errors.Join(err, ctx.Err())
	}
	ages, err := clock.Ages(ctx, row[0].Group, row[0].Topic)
	if err != nil {
		return reading{}, err
	}
	r := reading{at: time.Now()}
	for _, q := range row {
		if age, known := ages[q.Queue]; q.Lag() > 0 {
			r.queues = append(r.queues, aged{id: q.Queue, next: q.Next(), age: age, known: known})
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.readings[row[0].RowKey] = r
	return r, nil
}

func (a *Ages) last(key fsm.RowKey) reading {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.readings[key]
}

func (a *Ages) retention(ctx context.Context, open func() (Clock, error), broker string) *time.Duration {
	a.mu.Lock()
	r := a.retentions[broker]
	a.mu.Unlock()
	if time.Now().Before(r.until) {
		return r.value
	}
	clock, err := open()
	if err != nil {
		return r.value
	}
	value, known, err := clock.Retention(ctx)
	if r.until = time.Now().Add(keptFor); err != nil {
		r.until = time.Now().Add(keepingUp)
	}
	if known && (err == nil || r.value == nil) {
		r.value = &value
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.retentions[broker] = r
	return r.value
}

func (a *Ages) sweep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.readings == nil {
		a.readings, a.retentions = map[fsm.RowKey]reading{}, map[string]retention{}
	}
	if time.Since(a.swept) > lastResort {
		a.swept = time.Now()
		maps.DeleteFunc(a.readings, func(_ fsm.RowKey, r reading) bool { return time.Since(r.at) > keptFor })
	}
}
