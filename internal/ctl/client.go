package ctl

import (
	"bytes"
	"cmp"
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"os/user"
	"strings"
	"syscall"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/security/auth"
)

const (
	// probeTimeout is how long a node may take to show that it is alive.
	probeTimeout = 1500 * time.Millisecond
	readTimeout  = 15 * time.Second
	// changeTimeout is over the server's own, whose failure says more.
	changeTimeout = 60 * time.Second
	bulkTimeout   = 6 * time.Minute
	maxReplyBytes = 1 << 30
)

// client calls the first node that can answer.
type client struct {
	endpoints []string
	timeout   time.Duration
	actor     string
	account   auth.Credentials
	http      *http.Client
}

func newClient(endpoints string, timeout time.Duration, access accessFlags) (_ *client, err error) {
	transport, scheme := &http.Transport{DisableKeepAlives: true}, "http://"
	c := &client{timeout: timeout, actor: actorName(), http: &http.Client{Transport: transport}}
	if c.account, err = access.credentials(); err != nil {
		return nil, err
	}
	if access.caFile != "" {
		if transport.TLSClientConfig, err = access.trust(); err != nil {
			return nil, err
		}
		scheme = "https://"
	}
	for _, endpoint := range splitList(endpoints) {
		if !strings.Contains(endpoint, "://") {
			endpoint = scheme + endpoint
		}
		if strings.Contains(endpoint, "@") {
			return nil, errors.New("--endpoints must hold no credentials, which other users could read; use --credentials")
		}
		if u, err := url.Parse(endpoint); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
			return nil, fmt.Errorf("--endpoints: %q is not an HTTP URL", endpoint)
		}
		c.endpoints = append(c.endpoints, strings.TrimRight(endpoint, "/"))
	}
	if len(c.endpoints) == 0 {
		return nil, errors.New("--endpoints is empty")
	}
	return c, nil
}

func actorName() string {
	name := "unknown"
	if current, err := user.Current(); err == nil {
		name = current.Username
	}
	host, _ := os.Hostname()
	return name + "@" + host
}

// exchange is one request, which may be put to several nodes in turn.
type exchange struct {
	method, path string
	body         func() (io.Reader, error) // nil for none
	contentType  string
	timeout      time.Duration
	// repeatable means that sending it twice does no harm.
	repeatable bool
	// changes is set if it may write.
	changes bool
	read    func(io.Reader) error
}

func get[Reply any](ctx context.Context, c *client, path string) (Reply, error) {
	return getWithin[Reply](ctx, c, path, readTimeout)
}

func getWithin[Reply any](ctx context.Context, c *client, path string, timeout time.Duration) (reply Reply, _ error) {
	err := c.do(ctx, exchange{method: http.MethodGet, path: path, timeout: timeout, repeatable: true, read: decodeInto(&reply)})
	return reply, err
}

func remove[Reply any](ctx context.Context, c *client, path string) (reply Reply, _ error) {
	err := c.do(ctx, exchange{method: http.MethodDelete, path: path, changes: true, timeout: changeTimeout, read: decodeInto(&reply)})
	return reply, err
}

func post[Reply, Body any](ctx context.Context, c *client, path string, body Body) (reply Reply, _ error) {
	err := c.do(ctx, exchange{method: http.MethodPost, path: path, body: encoded(body), changes: true, timeout: changeTimeout, read: decodeInto(&reply)})
	return reply, err
}

// queryOf leaves out the empty values, which the API refuses.
func queryOf(values url.Values) string {
	maps.DeleteFunc(values, func(_ string, value []string) bool { return value[0] == "" })
	return "?" + values.Encode()
}

func encoded[Body any](body Body) func() (io.Reader, error) {
	return func() (io.Reader, error) {
		data, err := json.Marshal(body)
		return bytes.NewReader(data), err
	}
}

func decodeInto[Reply any](reply *Reply) func(io.Reader) error {
	return func(body io.Reader) error { return json.NewDecoder(io.LimitReader(body, maxReplyBytes)).Decode(reply) }
}

// do moves on from a node only if that cannot apply a change twice.
func (c *client) do(ctx context.Context, e exchange) error {
	var reasons []string
	code, summary := api.CodeUnavailable, "no node could answer; check that the cluster is running, and --endpoints"
	for _, endpoint := range c.endpoints {
		err := c.probe(ctx, endpoint)
		if err == nil {
			err = c.try(ctx, endpoint, e)
			failure, answered := errors.AsType[*api.Error](err)
			uncertain := err != nil && (!answered || failure.Code == api.CodeOutcomeUnknown)
			switch {
			case uncertain && e.changes:
				code, summary = api.CodeOutcomeUnknown, "the change may or may not have been applied"
			case err == nil, answered && failure.Code != api.CodeUnavailable:
				return err
			case answered && code == api.CodeUnavailable:
				summary = "no node can do that now"
			}
		}
		reasons = append(reasons, fmt.Sprintf("\n  %s: %s", endpoint, printable(err.Error())))
		if ctx.Err() != nil || code == api.CodeOutcomeUnknown && !e.repeatable {
			break
		}
	}
	return &api.Error{Code: code, Message: summary + strings.Join(reasons, "")}
}

// probe skips a node that accepts connections but is frozen, before a change is
// sent to it and its outcome lost.
func (c *client) probe(ctx context.Context, endpoint string) error {
	timeout := probeTimeout
	if len(c.endpoints) == 1 {
		timeout = cmp.Or(c.timeout, readTimeout)
	}
	err := c.send(ctx, endpoint, exchange{method: http.MethodGet, path: "/healthz"}, timeout)
	if _, untrusted := errors.AsType[x509.UnknownAuthorityError](err); untrusted {
		return fmt.Errorf("%w; pass the cluster's ca.pem as --ca-file", err)
	}
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) {
		return fmt.Errorf("it hung up (%w); is that the node's --http-listen port?", err)
	}
	return err
}

func (c *client) try(ctx context.Context, endpoint string, e exchange) error {
	return c.send(ctx, endpoint, e, cmp.Or(c.timeout, e.timeout))
}

func (c *client) send(ctx context.Context, endpoint string, e exchange, timeout time.Duration) (err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s", timeout))
	defer cancel()
	var body io.Reader
	if e.body != nil {
		if body, err = e.body(); err != nil {
			return invalid("%v", err)
		}
	}
	request, err := http.NewRequestWithContext(ctx, e.method, endpoint+e.path, body)
	if err != nil {
		return invalid("%v", err)
	}
	request.Header.Set(api.ActorHeader, url.QueryEscape(c.actor))
	if c.account.AccessKey != "" && e.path != "/healthz" {
		request.SetBasicAuth(c.account.AccessKey, string(c.account.SecretKey))
	}
	if body != nil {
		request.Header.Set("Content-Type", cmp.Or(e.contentType, "application/json"))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return cmp.Or(errors.Unwrap(err), err) // Without the URL, which the caller names.
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		var failure api.Error
		if decodeInto(&failure)(response.Body) != nil || failure.Code == "" {
			return fmt.Errorf("it answered %s, and may not be Gantry's HTTP port, or may want https://", response.Status)
		}
		if failure.Code == api.CodeUnauthenticated && c.account.AccessKey == "" {
			failure.Message = "this cluster needs an account: pass --credentials FILE, or set GANTRY_ACCESS_KEY and GANTRY_SECRET_KEY"
		}
		return &failure
	}
	if e.read == nil {
		return nil
	}
	return e.read(response.Body)
}
