package relay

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
type guardHost struct{ *Session }

func (h guardHost) Read(read func(*fsm.State)) { h.Node.Local().Read(read) }

func (h guardHost) Index() uint64 { return h.Node.Local().Index() }

func (h guardHost) Conn() (lineage.Conn, bool) {
	client, master, up := h.link.Current()
	return lineage.Conn{Broker: client, Master: master, Stalls: h.Host.Stalls.Count()}, up
}

func (h guardHost) Connect(ctx context.Context) (lineage.Conn, error) {
	client, master, err := h.link.Connect(ctx)
	return lineage.Conn{Broker: client, Master: master, Stalls: h.Host.Stalls.Count()}, err
}

// startTime is enough to hear from a leader, if there is a quorum.
const startTime = 3 * time.Second

func (h guardHost) Starting() bool {
	return !h.Node.CaughtUp() && time.Since(h.Host.Started) < startTime
}

func (h guardHost) AwaitStart(ctx context.Context) {
	if h.Starting() {
		ctx, cancel := context.WithDeadline(ctx, h.Host.Started.Add(startTime))
		defer cancel()
		if h.Node.Barrier(ctx) != nil {
			<-ctx.Done()
		}
	}
}

func (h guardHost) AwaitRegistration(ctx context.Context, master fsm.Master) {
	h.relay.brokers.AwaitCheck(ctx, h.Broker, master)
}

func (h guardHost) Go(do func(context.Context)) {
	h.Work(remoting.PullMessage, func() { do(h.Host.Ctx) })
}

// Consumer is a digest, since names may be long. Only a broadcasting client's id outlasts its restart.
func (h guardHost) Consumer(group string) string {
	name := group
	joined := h.Handle.Channels()
	if i := slices.IndexFunc(joined, func(c *channels.Channel) bool { return c.Group == channels.Group{Name: group} }); i >= 0 && joined[i].Mode.MessageModel == body.Broadcasting {
		name += " " + joined[i].ClientID
	}
	digest := sha256.Sum256([]byte(name))
	return hex.EncodeToString(digest[:8])
}

func (h guardHost) Propose(command fsm.Command) {
	h.Host.Go(func() {
		_, _ = h.Node.Propose(h.Host.Ctx, command) // Failing that, the consumer repeats more once it restarts.
	})
}

// passOn sends a request on the connection for which its verdict holds.
func (s *Session) passOn(verdict lineage.Verdict, request *remoting.Command, done func(*remoting.Command, error)) {
	client, _ := verdict.Conn.Broker.(*rocketmq.Client)
	s.link.PassOn(client, request, done)
}
