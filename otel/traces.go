package otel

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	"go.opentelemetry.io/otel/sdk/trace"
)

// One batch of orders ends more spans at once than the SDK's queue of 2,048 holds.
const spanQueue = 20_000

// otlp reads an OTLP setting, in its traces-only form first.
func otlp(setting string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+setting), os.Getenv("OTEL_EXPORTER_OTLP_"+setting))
}

// tracerProvider returns nil if the environment does not ask for traces.
func tracerProvider(ctx context.Context, res *resource.Resource) (*trace.TracerProvider, error) {
	switch choice := os.Getenv("OTEL_TRACES_EXPORTER"); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), choice == "none", choice == "" && otlp("ENDPOINT") == "":
		return nil, nil
	case choice != "" && choice != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER: %q is not otlp or none", choice)
	}
	sampler, err := sampler()
	if err != nil {
		return nil, err
	}

	var exporter trace.SpanExporter
	switch protocol := otlp("PROTOCOL"); protocol {
	case "grpc":
		exporter, err = otlptracegrpc.New(ctx)
	case "", "http/protobuf", "http/json":
		exporter, err = otlptracehttp.New(ctx)
	default:
		err = fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL: %q is not grpc or http/protobuf", protocol)
	}
	if err != nil {
		return nil, err
	}
	var batching []trace.BatchSpanProcessorOption
	if os.Getenv("OTEL_BSP_MAX_QUEUE_SIZE") == "" {
		batching = append(batching, trace.WithMaxQueueSize(spanQueue))
	}
	return trace.NewTracerProvider(trace.WithResource(res), trace.WithSampler(sampler), trace.WithBatcher(exporter, batching...)), nil
}

// sampler reads the variables itself, because the SDK's reading cannot be wrapped.
func sampler() (trace.Sampler, error) {
	name := strings.ToLower(cmp.Or(os.Getenv("OTEL_TRACES_SAMPLER"), "parentbased_always_on"))
	base, parentBased := strings.CutPrefix(name, "parentbased_")
	var root trace.Sampler
	switch base {
	case "always_on":
		root = trace.AlwaysSample()
	case "always_off":
		root = trace.NeverSample()
	case "traceidratio":
		arg := cmp.Or(os.Getenv("OTEL_TRACES_SAMPLER_ARG"), "1")
		ratio, err := strconv.ParseFloat(arg, 64)
		if err != nil || ratio < 0 || ratio > 1 {
			return nil, fmt.Errorf("OTEL_TRACES_SAMPLER_ARG: %q is not a number from 0 to 1", arg)
		}
		root = trace.TraceIDRatioBased(ratio)
	default:
		// A platform may set this for every service, and it must not stop orders from being cancelled.
		slog.Warn("OTEL_TRACES_SAMPLER is not always_on, always_off or traceidratio, with or without parentbased_; using parentbased_always_on", "value", name)
		root, parentBased = trace.AlwaysSample(), true
	}
	if parentBased {
		return trace.ParentBased(FollowLinks(root)), nil
	}
	return FollowLinks(root), nil
}

// FollowLinks samples a span that links to a sampled one, and leaves all others
// to next. An order whose checkout was traced then has its timeout traced too.
func FollowLinks(next trace.Sampler) trace.Sampler { return followLinks{next} }

type followLinks struct{ trace.Sampler }

func (s followLinks) ShouldSample(p trace.SamplingParameters) trace.SamplingResult {
	for _, link := range p.Links {
		if link.SpanContext.IsSampled() {
			return trace.SamplingResult{Decision: trace.RecordAndSample}
		}
	}
	return s.Sampler.ShouldSample(p)
}
