package metrics

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gantrymq/gantry/remoting"
)

// latencyBounds reach from a read of memory to a pull that was suspended.
var latencyBounds = [...]time.Duration{
	500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond,
	25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, 30 * time.Second,
}

// Port counts the traffic of one remoting listener. Its methods neither lock nor allocate.
type Port struct {
	open     atomic.Int64
	accepted atomic.Uint64
	// requests has each code that is served, and never changes.
	requests map[remoting.Code]*requestCounts
	others   *requestCounts
}

func newPort(labels map[remoting.Code]string) *Port {
	p := &Port{requests: map[remoting.Code]*requestCounts{}, others: &requestCounts{label: otherCode}}
	for code, label := range labels {
		p.requests[code] = &requestCounts{label: label}
	}
	return p
}

type requestCounts struct {
	label   string
	replies [len(replyCodes) + 1]atomic.Uint64
	dropped atomic.Uint64
	buckets [len(latencyBounds) + 1]atomic.Uint64
	// micros, since nanoseconds would overflow within weeks under thousands of suspended pulls.
	micros atomic.Uint64
}

// Opened counts a new connection.
func (p *Port) Opened() {
	p.open.Add(1)
	p.accepted.Add(1)
}

// Closed counts the end of a connection that was Opened.
func (p *Port) Closed() { p.open.Add(-1) }

// Finished counts a request, whose reply is nil if it got none. It fits [remoting.Options].
func (p *Port) Finished(request remoting.Code, reply *remoting.Command, took time.Duration) {
	counts := cmp.Or(p.requests[request], p.others)
	if reply == nil {
		counts.dropped.Add(1)
	} else {
		counts.replies[replyPlace(reply.Code)].Add(1)
	}
	bucket, _ := slices.BinarySearch(latencyBounds[:], took)
	counts.buckets[bucket].Add(1)
	counts.micros.Add(uint64(max(0, took.Microseconds())))
}

type ports struct {
	labels map[remoting.Code]string

	mu     sync.Mutex
	byName map[string]*Port
}

func (ps *ports) get(name string) *Port {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byName == nil {
		ps.byName = map[string]*Port{}
	}
	if ps.byName[name] == nil {
		ps.byName[name] = newPort(ps.labels)
	}
	return ps.byName[name]
}

// collect leaves out what has never happened, which is most pairs of codes.
func (ps *ports) collect(out sink) {
	open := out.gauge("gantry_connections", "Open client connections.", "broker")
	accepted := out.counter("gantry_connections_accepted_total", "Client connections accepted.", "broker")
	requests := out.counter("gantry_requests_total", "Finished remoting requests, by request code and reply code.", "broker", "code", "reply")
	latency := prometheus.NewDesc("gantry_request_duration_seconds", "Time from reading a remoting request to its reply.", []string{"broker", "code"}, nil)
	ps.mu.Lock()
	byName := maps.Clone(ps.byName)
	ps.mu.Unlock()
	for name, p := range byName {
		open.add(float64(p.open.Load()), name)
		accepted.add(float64(p.accepted.Load()), name)
		for _, counts := range append(slices.Collect(maps.Values(p.requests)), p.others) {
			total, buckets := counts.histogram()
			if total == 0 {
				continue
			}
			out <- prometheus.MustNewConstHistogram(latency, total, float64(counts.micros.Load())/1e6, buckets, name, counts.label)
			for reply, n := range counts.byReply() {
				requests.add(float64(n), name, counts.label, reply)
			}
		}
	}
}

func (c *requestCounts) histogram() (total uint64, buckets map[float64]uint64) {
	buckets = make(map[float64]uint64, len(latencyBounds))
	for i, bound := range latencyBounds {
		total += c.buckets[i].Load()
		buckets[bound.Seconds()] = total
	}
	return total + c.buckets[len(latencyBounds)].Load(), buckets
}

func (c *requestCounts) byReply() map[string]uint64 {
	counts := map[string]uint64{"none": c.dropped.Load()}
	for place := range c.replies {
		counts[replyLabel(place)] = c.replies[place].Load()
	}
	maps.DeleteFunc(counts, func(_ string, n uint64) bool { return n == 0 })
	return counts
}

func collectBudget(out sink, clients *remoting.Budget) {
	out.gauge("gantry_connection_memory_bytes", "Memory that clients' frames, requests and replies hold.").add(float64(clients.Used()))
	out.counter("gantry_connections_evicted_total", "Client connections closed to bound that memory.").add(float64(clients.Evicted()))
}
