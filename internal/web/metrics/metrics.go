// Package metrics owns what a node tells Prometheus.
//
// Every node reports its own traffic and Raft state. Only the leader reports what all
// nodes share: offsets, lag and brokers. A value that is not known is left out. A scrape
// reads the local replica, and never waits for a quorum. Start with [Metrics].
package metrics

import (
	"context"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/remoting"
)

const (
	// maxScrapes bounds memory: each scrape holds all its series until they are sent.
	maxScrapes = 4
	// sendTimeout frees the place of a scraper that has stopped reading.
	sendTimeout = 30 * time.Second
)

// Metrics is one node's series. Its methods may be called from any goroutine.
type Metrics struct {
	node    *cluster.Node
	service atomic.Pointer[admin.Service]
	own     []prometheus.Collector // what every scraper may see
	scrapes chan struct{}

	ports      ports
	denied     *prometheus.CounterVec
	aclReloads *prometheus.CounterVec
	aclLoaded  *prometheus.GaugeVec // a vector, so as to be absent until the first reload
}

// New returns the metrics of a node, which need not have started. codes has the label of
// each request code that is served.
func New(node *cluster.Node, clients *remoting.Budget, version string, codes map[remoting.Code]string) *Metrics {
	m := &Metrics{
		node: node, scrapes: make(chan struct{}, maxScrapes), ports: ports{labels: codes},
		denied: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "gantry_denied_requests_total", Help: "Requests that were refused.",
		}, []string{"surface", "reason"}),
		aclReloads: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "gantry_acl_reloads_total", Help: "Attempts to load a changed ACL file.",
		}, []string{"result"}),
		aclLoaded: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "gantry_acl_last_reload_successful", Help: "0 while the ACL file is broken and the old accounts apply.",
		}, nil),
	}
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "gantry_build_info", Help: "Always 1.", ConstLabels: prometheus.Labels{"version": version, "node": node.Self().ID},
	})
	build.Set(1)
	m.own = []prometheus.Collector{
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		build, collector(m.ports.collect), m.denied, m.aclReloads, m.aclLoaded,
		collector(func(out sink) { collectBudget(out, clients) }),
	}
	return m
}

// Attach adds the series that need a running service.
func (m *Metrics) Attach(service *admin.Service) { m.service.Store(service) }

// Serve answers a scrape. Unless visible is nil, it chooses the series of groups and topics;
// a blank name means that the series has none.
func (m *Metrics) Serve(w http.ResponseWriter, r *http.Request, visible func(group, topic string) bool) {
	select {
	case m.scrapes <- struct{}{}:
		defer func() { <-m.scrapes }()
	default:
		w.Header().Set("Retry-After", "1")
		http.Error(w, "too many scrapes at once", http.StatusServiceUnavailable)
		return
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(sendTimeout)) // Not every writer has deadlines.
	registry := prometheus.NewRegistry()
	registry.MustRegister(m.own...)
	registry.MustRegister(collector(func(out sink) { m.collect(r.Context(), out, visible) }))
	promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
}

func (m *Metrics) collect(ctx context.Context, out sink, visible func(group, topic string) bool) {
	stats := m.node.Stats()
	collectRaft(out, stats)
	service := m.service.Load()
	reports := service != nil && stats.SoleLeader
	out.gauge("gantry_reporting", "1 on the one node that reports offsets, lag and brokers.").add(truth(reports))
	if !reports {
		return
	}
	if visible == nil {
		visible = func(string, string) bool { return true }
	}
	shared := service.Figures(ctx)
	collectBrokers(out, shared)
	collectGroups(out, shared, visible)
	collectLag(out, shared, visible)
	collectTopics(out, shared, visible)
}

// Port returns the counters of the main client port for "", or else of a broker name's relay port.
func (m *Metrics) Port(name string) *Port { return m.ports.get(name) }

// Denied counts a refused request. Both words must be constants: each pair is a series.
func (m *Metrics) Denied(surface, reason string) { m.denied.WithLabelValues(surface, reason).Inc() }

// ACLReload records whether a changed ACL file could be loaded.
func (m *Metrics) ACLReload(ok bool) {
	result := "failed"
	if ok {
		result = "ok"
	}
	m.aclReloads.WithLabelValues(result).Inc()
	m.aclLoaded.WithLabelValues().Set(truth(ok))
}
