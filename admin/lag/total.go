package lag

import (
	"math"
	"time"
)

// Total sums up some queues, over those of which the figure is known.
type Total struct {
	Messages, Expired int64
	// Age is the highest, and ExpiresIn the lowest.
	Age, ExpiresIn *time.Duration
	// Counted and Timed are how much of Messages and of Age is known.
	Counted, Timed Coverage
	BeyondEnd      int
	Expiring       bool
}

// Coverage says for how many queues a figure is known.
type Coverage struct{ known, unknown int }

func (c *Coverage) add(known bool) {
	if known {
		c.known++
	} else {
		c.unknown++
	}
}

// Whole means all of them, and at least one.
func (c Coverage) Whole() bool { return c.known > 0 && c.unknown == 0 }

// Partial means some but not all, so that the figure is a lower bound.
func (c Coverage) Partial() bool { return c.known > 0 && c.unknown > 0 }

// Sum leaves out the queues that a running broker does not have: no message waits there.
func Sum(queues []Queue) (t Total) {
	for _, q := range queues {
		if q.Current && !q.Known() {
			continue
		}
		t.Counted.add(q.Known())
		if t.Timed.add(q.Age != nil); !q.Known() {
			continue
		}
		t.Messages += min(q.Lag(), math.MaxInt64-t.Messages)
		t.Expired += q.Expired()
		t.Expiring = t.Expiring || q.Expiring()
		if q.BeyondEnd() {
			t.BeyondEnd++
		}
		if q.Age != nil && (t.Age == nil || *q.Age > *t.Age) {
			t.Age = q.Age
		}
		if left := q.ExpiresIn(); left != nil && (t.ExpiresIn == nil || *left < *t.ExpiresIn) {
			t.ExpiresIn = left
		}
	}
	return t
}

// Seconds returns a duration as the API gives it.
func Seconds(d *time.Duration) *float64 {
	if d == nil {
		return nil
	}
	return Rounded(new(d.Seconds()))
}

// Rounded keeps three decimals.
func Rounded(figure *float64) *float64 {
	if figure == nil {
		return nil
	}
	return new(math.Round(*figure*1000) / 1000)
}
