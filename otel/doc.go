// Package otel sets up OpenTelemetry for a program that runs Lapse.
//
// Traces are configured by the standard OTEL_* variables alone, and sent by OTLP
// over HTTP or gRPC. With no endpoint set, nothing is exported and nothing is
// logged. A dead collector costs spans, never time. Metrics are served in
// Prometheus's format. Lapse's libraries use only the OpenTelemetry API, so a
// program that has its own providers does not need this package.
package otel
