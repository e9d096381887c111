package metrics

import "github.com/prometheus/client_golang/prometheus"

// collector makes its series afresh for one scrape, so none outlives its subject.
type collector func(sink)

func (collector) Describe(chan<- *prometheus.Desc)       {}
func (c collector) Collect(out chan<- prometheus.Metric) { c(out) }

// sink takes the series of one scrape.
type sink chan<- prometheus.Metric

// family is the series of one name. It is absent until one is added.
type family struct {
	out  sink
	desc *prometheus.Desc
	kind prometheus.ValueType
}

func (out sink) gauge(name, help string, labels ...string) family {
	return family{out, prometheus.NewDesc(name, help, labels, nil), prometheus.GaugeValue}
}

func (out sink) counter(name, help string, labels ...string) family {
	return family{out, prometheus.NewDesc(name, help, labels, nil), prometheus.CounterValue}
}

// add leaves out a series with a label that is not UTF-8, rather than fail the scrape for it.
func (f family) add(value float64, labels ...string) {
	if metric, err := prometheus.NewConstMetric(f.desc, f.kind, value, labels...); err == nil {
		f.out <- metric
	}
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
