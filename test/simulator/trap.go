package simulator

import (
	"cmp"
	"slices"

	"github.com/gantrymq/gantry/remoting"
)

// Action is what a trap does with the request that it catches.
type Action int

// Each action has a form that leaves the request undone, and one that carries it out first.
const (
	// Hold keeps the request until Release.
	Hold Action = iota
	// HoldReply carries it out, and keeps the reply until Release.
	HoldReply
	// Drop never answers.
	Drop
	// DropReply carries it out, and never answers.
	DropReply
	// Fail answers with an error.
	Fail
	// FailAfter carries it out, and answers with an error.
	FailAfter
	// Disconnect closes the connection.
	Disconnect
	// DisconnectAfter carries it out, and closes the connection.
	DisconnectAfter
)

// Rule picks one request.
type Rule struct {
	// Code is that of the request, or 0 for any.
	Code remoting.Code
	// Match narrows the choice, unless it is nil. It must not call the simulator.
	Match func(Call) bool
	// Skip lets so many matching requests pass first.
	Skip   int
	Action Action
	// Reply is the code of Fail and FailAfter. The default is SystemError.
	Reply remoting.Code
}

// Trap catches one request.
type Trap struct {
	cluster *Cluster
	// server is nil for any.
	server *server
	rule   Rule
	caught chan struct{}

	exchange *exchange
	// held goes on with the exchange.
	held                func()
	released, cancelled bool
}

// Intercept sets a trap on every server.
func (c *Cluster) Intercept(rule Rule) *Trap { return c.intercept(nil, rule) }

// Intercept sets a trap on this server.
func (s *server) Intercept(rule Rule) *Trap { return s.cluster.intercept(s, rule) }

func (c *Cluster) intercept(s *server, rule Rule) *Trap {
	defer c.lock()()
	t := &Trap{cluster: c, server: s, rule: rule, caught: make(chan struct{})}
	c.traps = append(c.traps, t)
	return t
}

// Caught is closed once a request is caught, and has had any effect that the action allows.
func (t *Trap) Caught() <-chan struct{} { return t.caught }

// Call returns the request that was caught, or the zero Call.
func (t *Trap) Call() Call {
	defer t.cluster.lock()()
	if t.exchange == nil {
		return Call{}
	}
	return t.exchange.Call
}

// Release lets what is held go on, unless its server has crashed since. It disarms a trap
// that has caught nothing.
func (t *Trap) Release() {
	defer t.cluster.lock()()
	t.disarm()
	if t.released = true; t.held != nil {
		t.hold(t.held)
	}
}

// Cancel disarms the trap, and drops what it holds.
func (t *Trap) Cancel() {
	defer t.cluster.lock()()
	t.disarm()
	if t.cancelled = true; t.held != nil {
		t.hold(t.held)
	}
}

func (t *Trap) disarm() {
	t.cluster.traps = slices.DeleteFunc(t.cluster.traps, func(other *Trap) bool { return other == t })
}

// hold keeps next, unless the test has already said what becomes of it.
func (t *Trap) hold(next func()) {
	switch t.held = nil; {
	case t.cancelled:
		t.exchange.request.Drop()
	case t.released:
		t.exchange.server.within(t.exchange.process, next)
	default:
		t.held = next
	}
}

// admit serves a request, unless a trap wants it.
func (c *Cluster) admit(x *exchange) {
	for _, t := range c.traps {
		if !t.matches(x) {
			continue
		}
		if t.rule.Skip--; t.rule.Skip < 0 {
			t.spring(x)
			return
		}
	}
	x.serve()
}

func (t *Trap) matches(x *exchange) bool {
	return (t.server == nil || t.server == x.server) && (t.rule.Code == 0 || t.rule.Code == x.Code) &&
		(t.rule.Match == nil || t.rule.Match(x.Call))
}

func (t *Trap) spring(x *exchange) {
	defer close(t.caught)
	t.disarm()
	t.exchange = x
	fail := func() {
		x.request.Reply(refusal(cmp.Or(t.rule.Reply, remoting.SystemError), "the test failed this request"))
	}
	disconnect := func() {
		x.request.Drop()
		x.conn.Abort(errHungUp)
	}
	after := func(end func()) {
		x.divert = func(*remoting.Command) { end() }
		x.serve()
	}
	switch t.rule.Action {
	case Hold:
		t.hold(x.serve)
	case HoldReply:
		x.divert = func(reply *remoting.Command) { t.hold(func() { x.request.Reply(reply) }) }
		x.serve()
	case Drop:
		x.request.Drop()
	case DropReply:
		after(x.request.Drop)
	case Fail:
		fail()
	case FailAfter:
		after(fail)
	case Disconnect:
		disconnect()
	case DisconnectAfter:
		after(disconnect)
	}
}
