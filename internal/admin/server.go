// Package admin is a worker's HTTP side.
package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"
)

// Server serves the probes and the metrics.
type Server struct {
	http  *http.Server
	ready atomic.Pointer[func() error]
}

// Listen starts serving. The server is not ready until SetReady says so.
func Listen(addr string, metrics http.Handler) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, fmt.Errorf("http.listen: %w; each worker on a machine needs its own port, and port 0 picks a free one", err)
	}
	mux := http.NewServeMux()
	s := &Server{http: &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}}
	s.SetReady(func() error { return errors.New("the worker is starting") })
	mux.Handle("GET /metrics", metrics)
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := (*s.ready.Load())(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	slog.Info("listening", "url", "http://"+listener.Addr().String())
	go s.http.Serve(listener) //nolint:errcheck // it returns when closed
	return s, nil
}

// SetReady sets what /readyz asks.
func (s *Server) SetReady(ready func() error) { s.ready.Store(&ready) }

// Close stops serving.
func (s *Server) Close() error { return s.http.Close() }
