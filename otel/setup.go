package otel

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"go.opentelemetry.io/otel"
	otelprometheus "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/metric"
	"go.opentelemetry.io/otel/sdk/metric/exemplar"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.43.0"
	"golang.org/x/time/rate"
)

// flushTimeout is all that a dead collector can add to a shutdown.
const flushTimeout = 2 * time.Second

// Telemetry is the installed providers.
type Telemetry struct {
	// Metrics serves /metrics.
	Metrics http.Handler

	traces *trace.TracerProvider // nil when tracing is off
}

// Setup installs the global providers. OTEL_SERVICE_NAME overrides service.
func Setup(ctx context.Context, service string) (*Telemetry, error) {
	seldom := &rate.Sometimes{Interval: time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		seldom.Do(func() { slog.Warn("cannot export telemetry", "error", withoutURL(err)) })
	}))
	res, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName(service)),
		resource.WithHost(), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil && !errors.Is(err, resource.ErrPartialResource) {
		return nil, err
	}

	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := otelprometheus.New(otelprometheus.WithRegisterer(registry), otelprometheus.WithoutScopeInfo())
	if err != nil {
		return nil, err
	}
	otel.SetMeterProvider(metric.NewMeterProvider(metric.WithReader(reader), metric.WithResource(res),
		metric.WithExemplarFilter(exemplar.AlwaysOffFilter)))

	t := &Telemetry{Metrics: promhttp.HandlerFor(registry, promhttp.HandlerOpts{})}
	if t.traces, err = tracerProvider(ctx, res); t.traces != nil {
		otel.SetTracerProvider(t.traces)
		otel.SetTextMapPropagator(propagation.TraceContext{})
	}
	return t, err
}

// Close sends the spans that are still waiting.
func (t *Telemetry) Close() error {
	if t.traces == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	return t.traces.Shutdown(ctx)
}

// withoutURL drops the collector's URL, which may hold a token.
func withoutURL(err error) error {
	if request, ok := errors.AsType[*url.Error](err); ok {
		return request.Err
	}
	return err
}

// ServiceName is the name under which [Setup] has a service's spans appear.
func ServiceName(service string) string {
	if name, ok := resource.Environment().Set().Value(semconv.ServiceNameKey); ok {
		return name.AsString()
	}
	return service
}
