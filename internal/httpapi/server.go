// Package httpapi serves the operations of package admin as JSON over HTTP, with
// the health checks and metrics. It decides nothing itself.
package httpapi

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/api"
)

const (
	readyTimeout    = time.Second
	shutdownTimeout = 2 * time.Second
)

// Server answers health checks from the start, and the API once it has a Service.
type Server struct {
	node    *cluster.Node
	service atomic.Pointer[admin.Service]
	http    *http.Server
	done    chan struct{}
}

// Serve starts serving on a listener.
func Serve(listener net.Listener, node *cluster.Node, log hclog.Logger) *Server {
	s := &Server{node: node, done: make(chan struct{})}
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4}))
	for _, r := range routes() {
		mux.HandleFunc(r.pattern, s.withService(r))
	}
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, &api.Error{Code: api.CodeNotFound, Message: fmt.Sprintf("the API has no %s %.200q", r.Method, r.URL.Path)})
	})
	s.http = &http.Server{
		Handler:           http.NewCrossOriginProtection().Handler(mux),
		ReadHeaderTimeout: 10 * time.Second,
		IdleTimeout:       2 * time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          log.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // It returns only on Close.
	}()
	return s
}

// Attach opens the API.
func (s *Server) Attach(service *admin.Service) { s.service.Store(service) }

// Close gives requests in progress a moment to finish.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		s.http.Close()
	}
	<-s.done
}

func (s *Server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if s.service.Load() == nil {
		http.Error(w, s.node.Waiting(), http.StatusServiceUnavailable)
	} else if err := s.node.Ready(ctx); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
}

func (s *Server) withService(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		service := s.service.Load()
		if service == nil {
			writeError(w, &api.Error{Code: api.CodeUnavailable, Message: s.node.Waiting()})
			return
		}
		if err := route.checkQuery(r.URL.RawQuery); err != nil {
			writeError(w, err)
			return
		}
		ctx, cancel := context.WithTimeout(r.Context(), route.timeout)
		defer cancel()
		// The socket's deadlines come later, so that a timeout can still be explained.
		control, deadline := http.NewResponseController(w), time.Now().Add(route.timeout+30*time.Second)
		_ = control.SetReadDeadline(deadline)
		_ = control.SetWriteDeadline(deadline)
		if err := route.serve(w, request{Request: r.WithContext(ctx), service: service}); err != nil {
			writeError(w, err)
		}
	}
}
