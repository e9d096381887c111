package admin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/attach/lineage"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// guardHost is a relayed connection, as its lineage.Guard sees it.
type guardHost struct{ *session }

func (h guardHost) Read(read func(*fsm.State)) { h.service.node.Local().Read(read) }

func (h guardHost) Conn() (lineage.Conn, bool) {
	client, master, up := h.link.Current()
	return lineage.Conn{Broker: client, Master: master, Stalls: h.service.stalls.Count()}, up
}

func (h guardHost) Connect(ctx context.Context) (lineage.Conn, error) {
	client, master, err := h.link.Connect(ctx)
	return lineage.Conn{Broker: client, Master: master, Stalls: h.service.stalls.Count()}, err
}

// startTime is enough to hear from a leader, if there is a quorum.
const startTime = 3 * time.Second

func (h guardHost) Starting() bool {
	return !h.service.node.CaughtUp() && time.Since(h.service.started) < startTime
}

func (h guardHost) AwaitStart(ctx context.Context) {
	if h.Starting() {
		ctx, cancel := context.WithDeadline(ctx, h.service.started.Add(startTime))
		defer cancel()
		if h.service.node.Barrier(ctx) != nil {
			<-ctx.Done()
		}
	}
}

func (h guardHost) AwaitRegistration(ctx context.Context, master fsm.Master) {
	h.service.attached.AwaitCheck(ctx, h.broker, master)
}

func (h guardHost) Go(do func(context.Context)) {
	h.work(remoting.PullMessage, func() { do(h.service.ctx) })
}

// Consumer is a digest, since names may be long. Only a broadcasting client's id outlasts its restart.
func (h guardHost) Consumer(group string) string {
	name := group
	joined := h.handle.Channels()
	if i := slices.IndexFunc(joined, func(c *channels.Channel) bool { return c.Group == channels.Group{Name: group} }); i >= 0 && joined[i].Mode.MessageModel == body.Broadcasting {
		name += " " + joined[i].ClientID
	}
	digest := sha256.Sum256([]byte(name))
	return hex.EncodeToString(digest[:8])
}

func (h guardHost) Propose(command fsm.Command) {
	h.service.workers.Go(func() {
		_, _ = h.service.node.Propose(h.service.ctx, command) // Failing that, the consumer repeats more once it restarts.
	})
}

// passOn sends a request on the connection for which its verdict holds.
func (s *session) passOn(verdict lineage.Verdict, request *remoting.Command, done func(*remoting.Command, error)) {
	client, _ := verdict.Conn.Broker.(*rocketmq.Client)
	s.link.PassOn(client, request, done)
}

// isStatic reports whether a topic's clients count offsets otherwise than the state does, so
// that their pulls, commits and queries are the broker's alone.
func (s *session) isStatic(topic string) (static bool) {
	s.service.node.Local().Read(func(state *fsm.State) {
		b, _ := state.Broker(s.broker)
		static = b.IsStatic(topic)
	})
	return static
}

// relaySearch serves 29, 30 and 31.
func (s *session) relaySearch(request *remoting.Request) {
	fields := s.reader(request)
	if queue := (fsm.Queue{Broker: s.broker, Topic: fields.topic("topic"), ID: fields.queueID()}); fields.err == nil {
		s.guard.Searched(queue)
	}
	s.pass(request, remoting.SystemError)
}

// withField returns a copy of a request that has another number in a field.
func withField(request *remoting.Command, key string, value int64) *remoting.Command {
	changed := *request
	changed.Fields = slices.Clone(request.Fields)
	setField(&changed, key, value)
	return &changed
}
