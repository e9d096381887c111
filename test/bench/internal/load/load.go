// Package load is the one load generator that Gantry and its peers all face.
//
// It is a closed loop: each slot has one request in flight, and sends the next
// when the reply has come.
package load

import (
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// Conn is one connection, used by one goroutine. Its slots count from 0.
type Conn interface {
	// Send starts a slot's next request. It may hold it back until Receive.
	Send(slot int) error
	// Receive waits for a reply, checks it, and says whose it is.
	Receive() (slot int, err error)
}

// Result describes a run in which every request succeeded.
type Result struct {
	Requests      int
	Took          time.Duration
	P50, P99, Max time.Duration
}

// PerSecond returns the throughput.
func (r Result) PerSecond() float64 { return float64(r.Requests) / r.Took.Seconds() }

// Run keeps slotsEach requests in flight on each connection for a time, then waits for the last replies.
func Run(conns []Conn, slotsEach int, duration time.Duration) (Result, error) {
	start := time.Now()
	each := make([][]time.Duration, len(conns))
	var drivers errgroup.Group
	for i, conn := range conns {
		drivers.Go(func() (err error) {
			each[i], err = drive(conn, slotsEach, start, duration)
			return err
		})
	}
	if err := drivers.Wait(); err != nil {
		return Result{}, err
	}
	took, latencies := time.Since(start), slices.Concat(each...)
	slices.Sort(latencies)
	count := len(latencies)
	return Result{Requests: count, Took: took, P50: latencies[count/2], P99: latencies[count*99/100], Max: latencies[count-1]}, nil
}

func drive(conn Conn, slots int, start time.Time, duration time.Duration) (latencies []time.Duration, _ error) {
	sent := make([]time.Duration, slots)
	for slot := range sent {
		sent[slot] = time.Since(start)
		if err := conn.Send(slot); err != nil {
			return nil, err
		}
	}
	for waiting := slots; waiting > 0; {
		slot, err := conn.Receive()
		if err != nil {
			return nil, err
		}
		now := time.Since(start)
		latencies, sent[slot] = append(latencies, now-sent[slot]), now
		if now >= duration {
			waiting--
		} else if err := conn.Send(slot); err != nil {
			return nil, err
		}
	}
	return latencies, nil
}
