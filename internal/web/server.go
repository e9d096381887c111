// Package web serves the operations of package admin as JSON over HTTP, with
// the health checks, metrics and console. It decides nothing itself.
package web

import (
	"container/list"
	"context"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/internal/web/console"
	"github.com/gantrymq/gantry/internal/web/metrics"
)

const (
	readyTimeout    = time.Second
	shutdownTimeout = 2 * time.Second
)

const metricsPattern = "GET /metrics"

// Config describes a Server.
type Config struct {
	Node    *cluster.Node
	Metrics *metrics.Metrics
	Logger  hclog.Logger
	// Guard is nil if there are no accounts.
	Guard   *auth.Guard
	Auditor *auth.Auditor
	// Hosts are the names, besides localhost and IP addresses, under which it may be reached.
	Hosts []string
}

// Server answers health checks from the start, and the API once it has a Service.
type Server struct {
	cfg     Config
	node    *cluster.Node
	service atomic.Pointer[admin.Service]
	http    *http.Server
	done    chan struct{}
}

// Serve starts serving on a listener.
func Serve(listener net.Listener, cfg Config) *Server {
	s := &Server{cfg: cfg, node: cfg.Node, done: make(chan struct{})}
	s.http = &http.Server{
		Handler:           s.keepBrowsersOut(s.newMux()),
		ConnState:         (&connections{open: map[net.Conn]*list.Element{}}).track,
		ConnContext:       s.withCaller,
		ReadHeaderTimeout: 10 * time.Second,
		// An API route extends these.
		ReadTimeout:    30 * time.Second,
		WriteTimeout:   30 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       cfg.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn}),
	}
	go func() {
		defer close(s.done)
		_ = s.http.Serve(listener) // It returns only on Close.
	}()
	return s
}

func (s *Server) newMux() *http.ServeMux {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc(metricsPattern, s.protect(metricsPattern, s.scrape))
	reads, changes, uploads := make(slots, maxReads), make(slots, maxChanges), make(slots, maxUploads)
	for _, r := range routes() {
		kind := reads
		switch {
		case r.request != nil:
			kind = changes
		case r.requestMedia != "":
			kind = uploads
		case r.pattern == messagePattern:
			kind = make(slots, maxMessages)
		}
		mux.HandleFunc(r.pattern, s.protect(r.pattern, kind.limit(s.withService(r))))
	}
	mux.HandleFunc("/v1/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, &api.Error{Code: api.CodeNotFound, Message: fmt.Sprintf("the API has no %s %.200q", r.Method, r.URL.Path)})
	})
	mux.Handle("/", console.Handler()) // Its files hold no data.
	return mux
}

func (s *Server) scrape(w http.ResponseWriter, r *http.Request) {
	var visible func(group, topic string) bool
	if a := accountOf(r); a != nil && !a.Admin {
		visible = func(group, topic string) bool {
			return (group == "" || a.MayUseGroup(group)) && (topic == "" || a.MayUseTopic(topic, auth.Pub|auth.Sub))
		}
	}
	s.cfg.Metrics.Serve(w, r, visible)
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
