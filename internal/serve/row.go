package serve

import (
	"cmp"
	"strconv"

	"github.com/gantrymq/gantry/internal/serve/nameserver"
	"github.com/gantrymq/gantry/internal/serve/relay"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/standalone"
	"github.com/gantrymq/gantry/remoting"
)

// row is all there is to know of one request code.
type row struct {
	code remoting.Code
	// name is RocketMQ's constant.
	name string
	from sender
	// permission is what an account that is no admin needs. Without one, no account may send it.
	permission *permission

	// A port that has no handling answers REQUEST_CODE_NOT_SUPPORTED.
	standalone *handling[alone]
	nameServer *handling[names]
	relay      *handling[relayed]
	// toClient serves a relayed broker's own request.
	toClient func(relayed, *remoting.Request)
}

// label is the code's value of the label "code" in the metrics.
func (r *row) label() string { return strconv.Itoa(int(r.code)) }

// sender is who sends a code. A fence lets a tool's commits through, and only an admin may make them.
type sender int

const (
	clients sender = iota
	tools
	brokers
)

func join(lists map[sender][]row) map[remoting.Code]*row {
	rows := map[remoting.Code]*row{}
	for from, list := range lists {
		for _, r := range list {
			r.from, rows[r.code] = from, &r
		}
	}
	return rows
}

var unlisted row

func rowOf(code remoting.Code) *row { return cmp.Or(table[code], &unlisted) }

// Labels returns each code's label in the metrics.
func Labels() map[remoting.Code]string {
	labels := map[remoting.Code]string{}
	for code, r := range table {
		labels[code] = r.label()
	}
	return labels
}

// The sessions of the three kinds of port.
type (
	alone   = *standalone.Session
	names   = *nameserver.Session
	relayed = *relay.Session
)

// kind is any of them.
type kind interface {
	RefusesMisaddressed(*remoting.Request) bool
	MarkAsTool(*remoting.Request)
	Spawn(*remoting.Request, session.Handler)
	SpawnAfterCommits(*remoting.Request, session.Handler)
	SpawnOrDrop(*remoting.Request, session.Handler)
	Closed()
}

// handling is how one kind of port serves a code.
type handling[S kind] struct {
	serve func(S, *remoting.Request)
	// note is for docs/compatibility.md.
	note string
}

// inOrder runs on the connection's reading goroutine, for a request whose order matters. It must not block.
func inOrder[S kind](serve func(S, *remoting.Request), note string) *handling[S] {
	return &handling[S]{serve, note}
}

// handler returns the reply, or an error that becomes one.
type handler[S kind] = func(S, *session.Call) (*remoting.Command, error)

// spawn gives a handler a goroutine of its own.
func spawn[S kind](handle handler[S], note string) *handling[S] {
	return started(S.Spawn, handle, note)
}

// afterCommits is spawn for one that must see the connection's earlier commits.
func afterCommits[S kind](handle handler[S], note string) *handling[S] {
	return started(S.SpawnAfterCommits, handle, note)
}

// orDrop is spawn for one whose failure a client would misread, and so does not get.
func orDrop[S kind](handle handler[S], note string) *handling[S] {
	return started(S.SpawnOrDrop, handle, note)
}

func started[S kind](start func(S, *remoting.Request, session.Handler), handle handler[S], note string) *handling[S] {
	return inOrder(func(s S, request *remoting.Request) {
		start(s, request, func(c *session.Call) (*remoting.Command, error) { return handle(s, c) })
	}, note)
}

// Handlings that many rows share.
var (
	pass    = inOrder(relayed.Pass, relayedAsIs)
	send    = inOrder(relayed.Send, relayedAsIs)
	pop     = inOrder(relayed.Pop, relayedAsIs)
	show    = inOrder(relayed.ShowMessages, "Relayed, with the relay port as the store host")
	askOne  = spawn(names.AskOne, "Passed to one real name server")
	tellAll = spawn(names.TellAll, "Passed to every real name server")
)

// Notes that several rows share.
const (
	served           = "Served"
	refused          = "Refused with `NO_PERMISSION`"
	recorded         = "A recorded change"
	paged            = "Served, in pages for the 5.5 tool"
	acrossNodes      = "Served across nodes"
	withoutQuorum    = "Served, also without a quorum"
	emptyQueue       = "As for a queue without messages"
	noSystemTopics   = "Served. There are none"
	recordedOnAll    = "A recorded change, on every real name server"
	withoutSecrets   = "Relayed, without secrets"
	withoutPasswords = "Relayed, without passwords"
	realRoute        = "The real reply, with the nodes in place of the brokers"
	relayedAsIs      = "Relayed"
	relayedByOne     = "Relayed by one node"
	relayedAndDirect = "For relayed and direct clients"
	fromState        = "From Gantry's state"
)
