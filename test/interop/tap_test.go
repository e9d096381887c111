//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// tap stands between one client and the servers and records their frames. It
// puts itself in every route, which pins the client to the first broker that
// is up; left alone, a client talks to every node.
type tap struct {
	nameServer, broker string // what the client dials

	mu        sync.Mutex // guards the rest, and the fields of every link
	links     []*link
	exchanges []*exchange
}

// link is one connection through a tap.
type link struct {
	client net.Conn
	deaf   bool // the server's frames are dropped
	open   map[callID]*exchange
}

type callID struct {
	fromServer bool
	opaque     int32
}

// exchange is a request and, once there is one, its reply.
type exchange struct {
	at             time.Time
	link           *link
	fromServer     bool
	request, reply *remoting.Command
	// The frames as they arrived.
	requestFrame, replyFrame []byte
}

var brokerAddrs = regexp.MustCompile(`"brokerAddrs":\{[^}]*\}`)

// startTap relays to the first of nameServers, and of brokers, that accepts.
func startTap(t *testing.T, nameServers, brokers []string) *tap {
	t.Helper()
	p := &tap{nameServer: harness.FreeAddress(t), broker: harness.FreeAddress(t)}
	relay(t, p.nameServer, func() []string { return nameServers }, p.serve)
	relay(t, p.broker, func() []string { return brokers }, p.serve)
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("last requests through %s:\n%s", p.broker, p.transcript())
		}
	})
	return p
}

// relay hands serve each connection to addr, with one to the first backend that accepts.
func relay(t *testing.T, addr string, backends func() []string, serve func(client, server net.Conn)) {
	t.Helper()
	listener, err := net.Listen("tcp", addr)
	require.NoError(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			// A reset, which is what Gantry's own death sends, frees a Java 4 client's held pulls.
			_ = client.(*net.TCPConn).SetLinger(0)
			go func(backends []string) {
				defer client.Close()
				for _, backend := range backends {
					if server, err := net.Dial("tcp", backend); err == nil {
						defer server.Close()
						serve(client, server)
						return
					}
				}
			}(backends())
		}
	}()
}

// both runs the two directions of a relayed connection until either ends.
func both(up, down func()) {
	done := make(chan struct{}, 2)
	go func() { up(); done <- struct{}{} }()
	go func() { down(); done <- struct{}{} }()
	<-done
}

func (p *tap) serve(client, server net.Conn) {
	l := &link{client: client, open: map[callID]*exchange{}}
	p.mu.Lock()
	p.links = append(p.links, l)
	p.mu.Unlock()
	both(func() { p.copyFrames(l, server, client, false) }, func() { p.copyFrames(l, client, server, true) })
}

func (p *tap) copyFrames(l *link, to, from net.Conn, fromServer bool) {
	for {
		var frame bytes.Buffer
		c, err := remoting.ReadFrame(io.TeeReader(from, &frame))
		if err == nil {
			_, err = to.Write(p.record(l, c, frame.Bytes(), fromServer))
		}
		if err != nil {
			return
		}
	}
}

// record returns the bytes to pass on.
func (p *tap) record(l *link, c *remoting.Command, frame []byte, fromServer bool) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	if fromServer && l.deaf {
		return nil
	}
	if !c.Response {
		x := &exchange{at: time.Now(), link: l, fromServer: fromServer, request: c, requestFrame: frame}
		l.open[callID{fromServer, c.Opaque}] = x
		p.exchanges = append(p.exchanges, x)
		return frame
	}
	x := l.open[callID{!fromServer, c.Opaque}]
	if x == nil || x.reply != nil {
		return nil
	}
	x.reply, x.replyFrame = c, frame
	if brokerAddrs.Match(c.Body) {
		pinned := *c
		pinned.Body = brokerAddrs.ReplaceAll(c.Body, fmt.Appendf(nil, `"brokerAddrs":{"0":%q}`, p.broker))
		frame, _ = remoting.AppendFrame(nil, &pinned) // It was a legal frame a moment ago.
	}
	return frame
}

// deafen makes the client miss whatever servers send on its present connections.
func (p *tap) deafen() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, l := range p.links {
		l.deaf = true
	}
}

// seen returns the requests with one of codes, oldest first. A topic other than "" narrows them.
func (p *tap) seen(topic string, codes ...remoting.Code) []exchange {
	p.mu.Lock()
	defer p.mu.Unlock()
	var found []exchange
	for _, x := range p.exchanges {
		if slices.Contains(codes, x.request.Code) && (topic == "" || x.request.Fields.Get("topic") == topic) {
			found = append(found, *x)
		}
	}
	return found
}

func (p *tap) pulls(topic string) []exchange {
	return p.seen(topic, remoting.PullMessage, remoting.LitePullMessage)
}

// transcript leaves out routes and retry topics, which would drown the rest.
func (p *tap) transcript() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	var lines []string
	for _, x := range p.exchanges {
		req := x.request
		if req.Code == remoting.GetRoute || strings.HasPrefix(req.Fields.Get("topic"), "%RETRY%") {
			continue
		}
		line := fmt.Sprintf("%s link %d: %d%s", x.at.Format("15:04:05.000"), slices.Index(p.links, x.link), req.Code, offsetFields(req))
		if x.reply != nil {
			line += fmt.Sprintf(" -> %d%s %s", x.reply.Code, offsetFields(x.reply), x.reply.Remark)
		}
		lines = append(lines, line)
	}
	return strings.Join(lines[max(0, len(lines)-60):], "\n")
}

func offsetFields(c *remoting.Command) (text string) {
	for _, key := range []string{"queueId", "queueOffset", "commitOffset", "offset", "nextBeginOffset"} {
		if value, ok := c.Fields.Lookup(key); ok {
			text += " " + key + "=" + value
		}
	}
	return text
}
