// Package metrics exposes a server's calls and background jobs to Prometheus. No label contains a tenant, an agent, a caller or any
// text. Create [Metrics] with [New], register its Observe methods, and serve [Metrics.Handler].
package metrics

import (
	"cmp"
	"net/http"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
)

// Metrics counts calls for the whole server, and separately for each tenant.
type Metrics struct {
	server  *callMetrics
	jobRuns *prometheus.CounterVec
	tenants sync.Map // *callMetrics, by tenant
}

// callMetrics is a registry with a call counter and a latency histogram.
type callMetrics struct {
	registry *prometheus.Registry
	calls    *prometheus.CounterVec
	seconds  *prometheus.HistogramVec
}

func newCounter(name, help string, labels ...string) *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

func newCallMetrics() *callMetrics {
	m := &callMetrics{
		registry: prometheus.NewRegistry(),
		calls:    newCounter("memanto_calls_total", "Calls, by their outcome: ok, or an error's code.", "tool", "outcome"),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "memanto_call_seconds", Help: "How long calls took.", Buckets: prometheus.ExponentialBuckets(0.001, 3, 10),
		}, []string{"tool"}),
	}
	m.registry.MustRegister(m.calls, m.seconds)
	return m
}

// New returns Metrics with all counters at zero.
func New() *Metrics {
	m := &Metrics{
		server:  newCallMetrics(),
		jobRuns: newCounter("memanto_background_total", "Pieces of background work, by their outcome: ok or failed.", "follower", "outcome"),
	}
	m.server.registry.MustRegister(m.jobRuns, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Handler serves the calls of tenant's callers or, if tenant is "", every metric of the server.
func (m *Metrics) Handler(tenant string) http.Handler {
	return promhttp.HandlerFor(m.forTenant(tenant).registry, promhttp.HandlerOpts{})
}

func (m *Metrics) forTenant(tenant string) *callMetrics {
	if tenant == "" {
		return m.server
	}
	stored, ok := m.tenants.Load(tenant)
	if !ok {
		stored, _ = m.tenants.LoadOrStore(tenant, newCallMetrics())
	}
	return stored.(*callMetrics)
}

// ObserveCall counts the call r. A request that was rejected before it named a tool has the tool "none".
func (m *Metrics) ObserveCall(r api.Record) {
	m.server.observe(r)
	if r.Tenant != "" {
		m.forTenant(r.Tenant).observe(r)
	}
}

func (m *callMetrics) observe(r api.Record) {
	tool := cmp.Or(strings.TrimPrefix(r.Tool, api.Prefix), "none")
	m.calls.WithLabelValues(tool, r.Outcome).Inc()
	m.seconds.WithLabelValues(tool).Observe(r.Duration.Seconds())
}

// ObserveJob counts one run of job, for worker.Runner.Observe. Only the first word of the name is used, since the rest may be a
// tenant.
func (m *Metrics) ObserveJob(job string, err error) {
	kind, _, _ := strings.Cut(job, " ")
	outcome := "ok"
	if err != nil {
		outcome = "failed"
	}
	m.jobRuns.WithLabelValues(kind, outcome).Inc()
}
