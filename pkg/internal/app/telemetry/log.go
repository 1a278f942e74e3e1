// Package telemetry writes the call log, CloudWatch metrics and traces. None of them contains memory text, a query or a credential.
// Pass [Log.Call] as the observer of a dispatcher, and wrap the HTTP handler with [Tracer.Wrap].
package telemetry

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// namespace is the CloudWatch namespace that the stack's alarms and dashboard read.
const namespace = "Memanto"

// Log writes one JSON object per line.
type Log struct {
	*slog.Logger
	// metrics is true if CloudWatch reads the log.
	metrics bool
}

// NewLog returns a log that writes to w and adds tenant to each line. If metrics is true, lines include CloudWatch's embedded metric
// format.
func NewLog(w io.Writer, tenant string, metrics bool) Log {
	logger := slog.New(slog.NewJSONHandler(w, nil))
	if tenant != "" {
		logger = logger.With("tenant", tenant)
	}
	return Log{logger, metrics}
}

// Metric is one measurement.
type Metric struct {
	Name, Unit string
	value      float64
}

// Count returns the metric name with the value n and the unit Count.
func Count(name string, n int) Metric { return Metric{name, "Count", float64(n)} }

// LogMetrics logs message with attrs, and with metrics if they are enabled.
func (l Log) LogMetrics(ctx context.Context, message string, metrics []Metric, attrs ...slog.Attr) {
	if l.metrics && len(metrics) > 0 {
		type directive struct {
			Namespace  string
			Dimensions [][]string
			Metrics    []Metric
		}
		for _, m := range metrics {
			attrs = append(attrs, slog.Float64(m.Name, m.value))
		}
		attrs = append(attrs, slog.Any("_aws", struct {
			Timestamp         int64
			CloudWatchMetrics []directive
		}{time.Now().UnixMilli(), []directive{{namespace, [][]string{{"tenant"}}, metrics}}}))
	}
	l.LogAttrs(ctx, slog.LevelInfo, message, attrs...)
}

// LogCall logs the call r, including the ids that it read, and records its span if the request is traced.
func (l Log) LogCall(ctx context.Context, r api.Record) {
	traceCall(ctx, r)
	ms := float64(r.Duration.Microseconds()) / 1000
	attrs := []slog.Attr{slog.String("request_id", r.RequestID), slog.String("outcome", r.Outcome), slog.Float64("duration_ms", ms)}
	add := func(present bool, name string, value any) {
		if present {
			attrs = append(attrs, slog.Any(name, value))
		}
	}
	add(r.Principal != "", "principal", r.Principal)
	add(r.Tool != "", "tool", r.Tool)
	add(r.Agent != "", "agent_id", r.Agent)
	add(len(r.IDs) > 0, "ids", r.IDs)
	add(r.Ledger.Seq > 0, "ledger", r.Ledger)
	add(len(r.Ledgers) > 0, "ledgers", r.Ledgers)
	add(r.Degraded, "degraded", true)
	add(r.Cause != nil, "error", r.Cause)

	var metrics []Metric
	if r.Tool != "" {
		metrics = append(metrics, Metric{"Duration", "Milliseconds", ms})
	}
	if r.Outcome == string(apierror.Unavailable) || r.Outcome == string(apierror.Internal) { // one alarm covers both
		metrics = append(metrics, Count("Unavailable", 1))
	} else if r.Outcome != "ok" {
		metrics = append(metrics, Count("Refused", 1))
	}
	l.LogMetrics(ctx, "call", metrics, attrs...)
}
