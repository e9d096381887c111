//go:build interop

package interop

import (
	"bytes"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// readCodes change nothing on a server. Any other code counts as a write.
var readCodes = []remoting.Code{
	11, 14, 21, 26, 28, 29, 30, 31, 32, 38, 43, 101, 105, 106, 201, 202, 203, 204, 206, 208, 219, 223, 300, 303, 304, 305, 307,
	315, 317, 343, 345, 351, 402,
}

// spy stands between Gantry and a farm. Unlike a tap it keeps the servers
// apart: each has a front, which takes its place in every reply.
type spy struct {
	nameServer string
	owner      *testing.T

	mu     sync.Mutex // guards the rest
	fronts map[string]string
	writes []write
	// doomed names a group whose writes end the connection instead of arriving.
	doomed string
}

// write is a request that may have changed a server.
type write struct{ *remoting.Command }

// concerns reports whether the write names a topic or group.
func (w write) concerns(name string) bool {
	return slices.ContainsFunc(w.Fields, func(f remoting.Field) bool { return f.Value == name }) ||
		strings.Contains(string(w.Body), `"`+name+`"`)
}

func startSpy(t *testing.T, f *farm) *spy {
	t.Helper()
	s := &spy{owner: t, fronts: map[string]string{}}
	s.nameServer = s.cover(f.nameServer)
	for _, b := range f.masters {
		s.cover(b.Addr)
	}
	return s
}

// cover gives a server a front, and returns that.
func (s *spy) cover(addr string) string {
	front := harness.FreeAddress(s.owner)
	relay(s.owner, front, func() []string { return []string{addr} }, func(gantry, server net.Conn) {
		both(func() { pass(server, gantry, s.record) }, func() {
			pass(gantry, server, func(c *remoting.Command) bool {
				c.Body = s.disguise(c.Body)
				return true
			})
		})
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.fronts[addr] = front
	return front
}

// pass copies frames until visit, which may alter them, returns false.
func pass(to, from net.Conn, visit func(*remoting.Command) bool) {
	for {
		c, err := remoting.ReadFrame(from)
		if err != nil || !visit(c) {
			return
		}
		frame, _ := remoting.AppendFrame(nil, c) // It was a legal frame a moment ago.
		if _, err := to.Write(frame); err != nil {
			return
		}
	}
}

// record reports whether the request may pass.
func (s *spy) record(c *remoting.Command) bool {
	if c.Response || slices.Contains(readCodes, c.Code) {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	w := write{c}
	s.writes = append(s.writes, w)
	return s.doomed == "" || !w.concerns(s.doomed)
}

func (s *spy) disguise(body []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	for addr, front := range s.fronts {
		body = bytes.ReplaceAll(body, []byte(addr), []byte(front))
	}
	return body
}

// front returns the address under which Gantry knows a broker.
func (s *spy) front(b *realBroker) string { return string(s.disguise([]byte(b.Addr))) }

func (s *spy) cutWritesOf(group string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.doomed = group
}

// written returns the codes of the writes so far that name a topic or group, or of all for "".
func (s *spy) written(name string) (codes []remoting.Code) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.writes {
		if name == "" || w.concerns(name) {
			codes = append(codes, w.Code)
		}
	}
	return codes
}
