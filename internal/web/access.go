package web

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/security/auth"
)

// A need says what an account that is no admin lacks for a request.
type need func(*auth.Account, *http.Request) error

// needOf leaves to admins every route that it does not name.
func needOf(pattern string) need {
	switch {
	case pattern == "GET /v1/cluster", pattern == "GET /v1/cluster/leader", pattern == metricsPattern:
		return func(*auth.Account, *http.Request) error { return nil }
	case pattern == messagePattern:
		return func(a *auth.Account, r *http.Request) error { return a.CheckTopic(r.PathValue("topic"), auth.Sub) }
	case pattern == "GET /v1/groups/{group}/dead-letters": // Keys are part of a message.
		return func(a *auth.Account, r *http.Request) error {
			return a.CheckTopic(fsm.DeadLetterTopic(r.PathValue("group")), auth.Sub)
		}
	case strings.HasPrefix(pattern, "GET /v1/groups/{group}"):
		return func(a *auth.Account, r *http.Request) error { return a.CheckGroup(r.PathValue("group")) }
	default:
		return func(*auth.Account, *http.Request) error { return auth.ErrNotAdmin }
	}
}

type (
	accountKey struct{}
	callerKey  struct{}
)

// withCaller gives a connection its caller. The port speaks only HTTP/1, so its requests come one at a time.
func (s *Server) withCaller(ctx context.Context, conn net.Conn) context.Context {
	if s.cfg.Guard == nil {
		return ctx
	}
	return context.WithValue(ctx, callerKey{}, s.cfg.Guard.Caller(auth.HTTP, conn.RemoteAddr().String()))
}

// accountOf returns who made a request, or nil if there are no accounts.
func accountOf(r *http.Request) *auth.Account {
	account, _ := r.Context().Value(accountKey{}).(*auth.Account)
	return account
}

// protect lets only those requests through that their account may make.
func (s *Server) protect(pattern string, next http.HandlerFunc) http.HandlerFunc {
	if s.cfg.Guard == nil {
		return next
	}
	check := needOf(pattern)
	return func(w http.ResponseWriter, r *http.Request) {
		key, secret, given := r.BasicAuth()
		if !given {
			s.challenge(w, r, errors.New("this node needs an account: send its accessKey and secretKey as HTTP Basic credentials"))
			return
		}
		caller := r.Context().Value(callerKey{}).(*auth.Caller)
		account, err := caller.Authenticate(r.Context(), auth.Credentials{AccessKey: key, SecretKey: auth.Secret(secret)})
		if errors.Is(err, auth.ErrThrottled) {
			w.Header().Set("Retry-After", "1")
			s.refuse(w, r, auth.Throttled, err)
			return
		} else if err != nil {
			s.challenge(w, r, err)
			return
		}
		r = r.WithContext(context.WithValue(r.Context(), accountKey{}, account))
		if err := check(account, r); err != nil && !account.Admin {
			s.refuse(w, r, auth.Forbidden, err)
			return
		}
		next(w, r)
	}
}

func (s *Server) challenge(w http.ResponseWriter, r *http.Request, err error) {
	if r.Header.Get("X-Requested-With") == "" { // The console has a form of its own.
		w.Header().Set("WWW-Authenticate", `Basic realm="Gantry", charset="UTF-8"`)
	}
	s.refuse(w, r, auth.Unauthenticated, err)
}

func (s *Server) refuse(w http.ResponseWriter, r *http.Request, reason auth.Reason, err error) {
	refusal := auth.Refusal{Surface: auth.HTTP, Request: fmt.Sprintf("%.16s %.200s", r.Method, r.URL.EscapedPath()), From: r.RemoteAddr, Reason: reason, Err: err}
	if account := accountOf(r); account != nil {
		refusal.Account = account.AccessKey
	}
	s.cfg.Auditor.Note(refusal)
	code := api.CodeForbidden
	switch reason {
	case auth.Unauthenticated:
		code = api.CodeUnauthenticated
	case auth.Throttled: // Another node may have no line.
		code = api.CodeUnavailable
	default:
	}
	writeError(w, &api.Error{Code: code, Message: err.Error()})
}

// keepBrowsersOut stops a web page from using its visitor's browser against the node, whether
// from its own origin or by pointing its own name at the node's address.
func (s *Server) keepBrowsersOut(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Over TLS a browser has checked the name itself. Probes send any name, and learn nothing.
		switch {
		case r.TLS == nil && r.URL.Path != "/healthz" && r.URL.Path != "/readyz" && !ownHost(r.Host, s.cfg.Hosts):
			s.refuse(w, r, auth.ForeignHost, fmt.Errorf("this node is not known as %.100q; add the name to --http-hosts, or use its IP address", r.Host))
		case origins.Check(r) != nil:
			s.refuse(w, r, auth.CrossSite, errors.New("a page of another origin may change nothing"))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func ownHost(header string, names []string) bool {
	host, _, err := net.SplitHostPort(header)
	if err != nil {
		host = strings.Trim(header, "[]")
	}
	host = strings.TrimSuffix(host, ".")
	_, err = netip.ParseAddr(host)
	return err == nil || host == "" || slices.ContainsFunc(append([]string{"localhost"}, names...), func(name string) bool { return strings.EqualFold(name, host) })
}
