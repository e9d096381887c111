package metrics

import (
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gantrymq/gantry/remoting"
)

// latencyBounds reach from a read of memory to a pull that was held.
var latencyBounds = [...]time.Duration{
	500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond,
	25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, 30 * time.Second,
}

// Port counts the traffic of one remoting listener. Its methods neither lock nor allocate.
type Port struct {
	open     atomic.Int64
	accepted atomic.Uint64
	requests [len(requestCodes) + 1]requestCounts
}

type requestCounts struct {
	replies [len(replyCodes) + 1]atomic.Uint64
	dropped atomic.Uint64
	buckets [len(latencyBounds) + 1]atomic.Uint64
	// micros, since nanoseconds would overflow within weeks under thousands of held pulls.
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
	counts := &p.requests[placeOf(requestCodes[:], request)]
	if reply == nil {
		counts.dropped.Add(1)
	} else {
		counts.replies[placeOf(replyCodes[:], reply.Code)].Add(1)
	}
	bucket, _ := slices.BinarySearch(latencyBounds[:], took)
	counts.buckets[bucket].Add(1)
	counts.micros.Add(uint64(max(0, took.Microseconds())))
}

// ports is the prometheus.Collector of every Port.
type ports struct {
	open, accepted, requests, latency *prometheus.Desc

	mu     sync.Mutex
	byName map[string]*Port
}

func newPorts() *ports {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(name, help, append([]string{"broker"}, labels...), nil)
	}
	return &ports{
		open:     describe("gantry_connections", "Open client connections."),
		accepted: describe("gantry_connections_accepted_total", "Client connections accepted."),
		requests: describe("gantry_requests_total", "Finished remoting requests, by request code and reply code.", "code", "reply"),
		latency:  describe("gantry_request_duration_seconds", "Time from reading a remoting request to its reply.", "code"),
		byName:   map[string]*Port{},
	}
}

func (ps *ports) get(name string) *Port {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if ps.byName[name] == nil {
		ps.byName[name] = new(Port)
	}
	return ps.byName[name]
}

func (ps *ports) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{ps.open, ps.accepted, ps.requests, ps.latency} {
		out <- desc
	}
}

func (ps *ports) Collect(out chan<- prometheus.Metric) {
	ps.mu.Lock()
	byName := maps.Clone(ps.byName)
	ps.mu.Unlock()
	for name, p := range byName {
		out <- prometheus.MustNewConstMetric(ps.open, prometheus.GaugeValue, float64(p.open.Load()), name)
		out <- prometheus.MustNewConstMetric(ps.accepted, prometheus.CounterValue, float64(p.accepted.Load()), name)
		for place := range p.requests {
			ps.collectCode(out, name, labelAt(requestCodes[:], place), &p.requests[place])
		}
	}
}

// collectCode leaves out what has never happened, which is most pairs of codes.
func (ps *ports) collectCode(out chan<- prometheus.Metric, name, code string, counts *requestCounts) {
	var total uint64
	buckets := make(map[float64]uint64, len(latencyBounds))
	for i, bound := range latencyBounds {
		total += counts.buckets[i].Load()
		buckets[bound.Seconds()] = total
	}
	if total += counts.buckets[len(latencyBounds)].Load(); total == 0 {
		return
	}
	out <- prometheus.MustNewConstHistogram(ps.latency, total, float64(counts.micros.Load())/1e6, buckets, name, code)
	count := func(reply string, n uint64) {
		if n > 0 {
			out <- prometheus.MustNewConstMetric(ps.requests, prometheus.CounterValue, float64(n), name, code, reply)
		}
	}
	count("none", counts.dropped.Load())
	for place := range counts.replies {
		count(labelAt(replyCodes[:], place), counts.replies[place].Load())
	}
}
