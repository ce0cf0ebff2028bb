// Package metrics describes an appliance to Prometheus. No label takes its
// value from a request or a guest, so the number of series is bounded.
package metrics

import (
	"log/slog"
	"net/http"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/ingle-sh/ingle/appliance/api"
)

// scrapeTimeout is under Prometheus's own default, so that a database that hangs hides no other metric.
const scrapeTimeout = 8 * time.Second

// Metrics counts what it is told of.
type Metrics struct {
	registry                                 *prometheus.Registry
	requests, crashes, egress, auditDrops    *prometheus.CounterVec
	requestTimes, operationTimes, buildTimes *prometheus.HistogramVec
	certificates                             *prometheus.GaugeVec
}

// New returns the metrics of a release.
func New(version string) *Metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return add.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	histogram := func(name, help string, buckets []float64, labels ...string) *prometheus.HistogramVec {
		return add.NewHistogramVec(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets}, labels)
	}
	gauge("ingle_build_info", "Always 1, with the release.", "version", "goversion").WithLabelValues(version, runtime.Version()).Set(1)
	short := []float64{0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300}
	m := &Metrics{
		registry:     registry,
		requests:     counter("ingle_http_requests_total", "Requests to the API.", "method", "route", "status"),
		requestTimes: histogram("ingle_http_request_duration_seconds", "Time to the end of the response.", short, "method", "route"),
		operationTimes: histogram("ingle_sandbox_operation_duration_seconds",
			"Changes to sandboxes, by the state that they ended in.", short, "operation", "state"),
		crashes: counter("ingle_sandbox_crashes_total", "Running sandboxes whose VM ended unasked."),
		buildTimes: histogram("ingle_template_build_duration_seconds", "Builds that ended ready or failed.",
			[]float64{5, 15, 30, 60, 120, 300, 600, 1800, 3600}, "state"),
		egress:       counter("ingle_egress_events_total", "Sandboxes' lookups, connections and requests.", "kind", "verdict"),
		auditDrops:   counter("ingle_audit_drops_total", "Entries lost since the trail could not be written, and marks of those dropped at a limit.", "cause"),
		certificates: gauge("ingle_certificate_expiry_timestamp_seconds", "When a certificate in use expires.", "certificate"),
	}
	// An alert on an increase misses the first event of a series that is not there before it.
	m.crashes.WithLabelValues()
	m.auditDrops.WithLabelValues(dropUnwritten)
	m.auditDrops.WithLabelValues(dropLimit)
	m.buildTimes.WithLabelValues(string(api.BuildReady))
	m.buildTimes.WithLabelValues(string(api.BuildFailed))
	return m
}

// Handler serves the metrics. What cannot be read is logged and left out.
func (m *Metrics) Handler(log *slog.Logger) http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelError), ErrorHandling: promhttp.ContinueOnError, Registry: m.registry,
		MaxRequestsInFlight: 3, // a scrape needs no key, and shares the database's few connections
	})
}

var methods = []string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete}

// Request counts a request. route is a pattern, or empty if none matched.
func (m *Metrics) Request(method, route string, status int, took time.Duration) {
	if !slices.Contains(methods, method) {
		method = "other"
	}
	if route == "" {
		route = "other"
	}
	m.requests.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
	m.requestTimes.WithLabelValues(method, route).Observe(took.Seconds())
}

const (
	dropUnwritten = "unwritten"
	dropLimit     = "limit"
)

// AuditEvent counts what an entry of the audit trail tells of.
func (m *Metrics) AuditEvent(e api.AuditEvent) {
	switch {
	case e.Action == api.ActionDrop:
		m.auditDrops.WithLabelValues(dropLimit).Inc()
	case e.Network != nil:
		m.egress.WithLabelValues(e.Network.Kind, e.Network.Verdict).Inc()
	case e.Kind != api.AuditLifecycle:
	case e.Action == api.ActionCrash:
		m.crashes.WithLabelValues().Inc()
	default:
		m.operationTimes.WithLabelValues(e.Action, string(e.State)).Observe(float64(e.DurationMS) / 1000)
	}
}

// AuditLoss counts an entry that the trail had no room for.
func (m *Metrics) AuditLoss() { m.auditDrops.WithLabelValues(dropUnwritten).Inc() }

// Build counts a build that has ended.
func (m *Metrics) Build(state api.BuildState, took time.Duration) {
	m.buildTimes.WithLabelValues(string(state)).Observe(took.Seconds())
}

// Certificate notes when the certificate that is now in use for something expires.
func (m *Metrics) Certificate(use string, expiry time.Time) {
	m.certificates.WithLabelValues(use).Set(float64(expiry.Unix()))
}
