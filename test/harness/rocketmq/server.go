package rocketmq

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

// Dozens of JVMs may be starting at once.
const (
	patience = 100 * time.Second
	poll     = 100 * time.Millisecond
)

// QuietLogback keeps the logging library of a 5.x server from filling its output with news about itself.
const QuietLogback = "-Dlogback.statusListenerClass=org.apache.rocketmq.logging.ch.qos.logback.core.status.NopStatusListener"

// Server is a name server, a broker or a proxy. It lives as long as its owner, whichever
// subtest launches it.
type Server struct {
	*harness.Process // of the latest launch
	Addr             string
	Home             string

	owner    testing.TB
	jvm      JVM
	program  program
	launches int
}

type program struct {
	class      string
	configFlag string
	booted     string // what it prints once it serves
}

func newServer(tb testing.TB, jvm JVM, p program, home, addr string) *Server {
	tb.Helper()
	s := &Server{Addr: addr, Home: home, owner: tb, jvm: jvm, program: p}
	harness.LogOnFailure(tb, s.file(".log"))
	return s
}

func (s *Server) file(extension string) string {
	return filepath.Join(s.Home, s.program.class+extension)
}

func (s *Server) launch(tb testing.TB, config string) {
	tb.Helper()
	require.NoError(tb, os.WriteFile(s.file(".conf"), []byte(config), 0o600))
	var args []string
	for _, pkg := range []string{"java.nio", "sun.nio.ch", "jdk.internal.ref", "java.lang"} {
		args = append(args, "--add-opens=java.base/"+pkg+"=ALL-UNNAMED")
	}
	cmd, err := s.jvm.Command(s.Home, append(args, "org.apache.rocketmq."+s.program.class, s.program.configFlag, s.file(".conf"))...)
	require.NoError(tb, err)
	s.Process = harness.StartProcess(s.owner, cmd, s.file(".log"))
	s.launches++
}

func (s *Server) awaitBoot(tb testing.TB) {
	tb.Helper()
	await(tb, s.program.class+" has started", func() bool {
		require.True(tb, s.Running(), "%s exited", s.program.class)
		return strings.Count(s.Log(), s.program.booted) == s.launches
	})
}

// await runs done on the test's own goroutine, so done may fail the test.
func await(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	tick := time.NewTicker(poll)
	defer tick.Stop()
	for start := time.Now(); !done(); <-tick.C {
		require.Less(tb, time.Since(start), patience, "waiting until %s", what)
	}
}

// Dial connects until the test ends. Requests from the server go to serve, if given.
func (s *Server) Dial(tb testing.TB, serve ...func(*remoting.Request)) *harness.Client {
	tb.Helper()
	return harness.DialTLS(tb, s.Addr, s.jvm.TLS, serve...)
}

// Call makes one request on a connection of its own, and returns the reply whatever its code.
func (s *Server) Call(tb testing.TB, request *remoting.Command) *remoting.Command {
	tb.Helper()
	client := s.Dial(tb)
	defer client.Conn.Close()
	return client.Call(request)
}

// callOnce is Call for the port of a Controller or of DLedger.
func callOnce(tb testing.TB, addr string, request *remoting.Command) *remoting.Command {
	tb.Helper()
	return (&Server{Addr: addr}).Call(tb, request)
}

func portOf(addr string) string { return addr[strings.LastIndex(addr, ":")+1:] }
