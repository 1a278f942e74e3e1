package telemetry

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"time"

	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/smithy-go/middleware"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/api"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/app/config"
)

const (
	serviceName = "memanto-mcp"
	// flushTimeout is the maximum latency that a collector outage adds to a request.
	flushTimeout = 500 * time.Millisecond
)

// Tracer exports spans over OTLP/HTTP. A nil Tracer traces nothing.
type Tracer struct{ provider *sdktrace.TracerProvider }

// StartTracer returns nil unless OpenTelemetry's standard variables name an endpoint.
func StartTracer(ctx context.Context, env config.Variables) (*Tracer, error) {
	if env.OTLPEndpoint+env.OTLPTracesEndpoint == "" ||
		strings.EqualFold(env.OTelDisabled, "true") || env.TracesExporter == "none" {
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx)
	if err != nil {
		return nil, fmt.Errorf("starting OpenTelemetry: %w", err)
	}
	traceResource, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", serviceName)), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	return &Tracer{sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(traceResource))}, nil
}

// Wrap returns a handler that runs next in a span of the trace named by the traceparent header.
func (t *Tracer) Wrap(next http.Handler) http.Handler {
	if t == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx := propagation.TraceContext{}.Extract(r.Context(), propagation.HeaderCarrier(r.Header))
		ctx, span := t.provider.Tracer(serviceName).Start(ctx, r.Method, trace.WithSpanKind(trace.SpanKindServer),
			trace.WithAttributes(attribute.String("url.path", r.URL.Path)))
		defer span.End()
		next.ServeHTTP(w, r.WithContext(ctx))
	})
}

// Flush exports the buffered spans. Lambda suspends a process after its response, so export cannot be deferred.
func (t *Tracer) Flush(ctx context.Context) {
	if t == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	if err := t.provider.ForceFlush(ctx); err != nil {
		slog.Warn("traces were not exported", "error", err)
	}
}

// startChildSpan starts a span that records only if the span in ctx does.
func startChildSpan(ctx context.Context, name string, options ...trace.SpanStartOption) trace.Span {
	_, span := trace.SpanFromContext(ctx).TracerProvider().Tracer(serviceName).Start(ctx, name, options...)
	return span
}

// traceCall records a span for r. It omits the agent, whose name may be confidential; the request id identifies it in the log.
func traceCall(ctx context.Context, r api.Record) {
	if r.Tool == "" || !trace.SpanFromContext(ctx).IsRecording() {
		return
	}
	span := startChildSpan(ctx, "tools/call "+r.Tool, trace.WithTimestamp(r.Started), trace.WithAttributes(
		attribute.String("mcp.method.name", "tools/call"), attribute.String("gen_ai.tool.name", r.Tool), attribute.String("memanto.request_id", r.RequestID)))
	if r.Outcome != "ok" {
		span.SetStatus(codes.Error, r.Outcome)
	}
	span.End(trace.WithTimestamp(r.Started.Add(r.Duration)))
}

// TraceAWS is an SDK option that gives each AWS call a span.
func TraceAWS(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Trace",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			span := startChildSpan(ctx, awsmiddleware.GetServiceID(ctx)+"."+awsmiddleware.GetOperationName(ctx), trace.WithSpanKind(trace.SpanKindClient))
			defer span.End()
			out, metadata, err := next.HandleInitialize(ctx, in)
			if err != nil {
				span.SetStatus(codes.Error, "")
			}
			return out, metadata, err
		}), middleware.After)
}
