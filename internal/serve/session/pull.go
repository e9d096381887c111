package session

import (
	"math"
	"time"

	"github.com/gantrymq/gantry/admin/fence"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
)

// Bits of a pull's sysFlag.
const (
	PullCommits = 1
	PullMayWait = 2
)

// maxSuspension stays under the 30 s after which clients give a pull up.
const maxSuspension = 25 * time.Second

// Pull is a PULL_MESSAGE or a LITE_PULL_MESSAGE.
type Pull struct {
	fence.Pull
	Request *remoting.Request
	// Wait is how long it may be suspended.
	Wait time.Duration
}

// ReadPull answers a pull that is faulty.
func (s *Session) ReadPull(request *remoting.Request) (_ Pull, ok bool) {
	fields := s.Reader(request)
	p := Pull{Request: request, Pull: fence.Pull{Key: fields.Queue(), Offset: fields.Number("queueOffset", 0, math.MaxInt64), Commit: fsm.NoOffset}}
	flags := fields.Int32("sysFlag")
	if flags&PullCommits != 0 {
		p.Commit = fields.Number("commitOffset", fsm.NoOffset, math.MaxInt64)
	}
	if flags&PullMayWait != 0 {
		p.Wait = time.Duration(min(fields.Number("suspendTimeoutMillis", 0, math.MaxInt64), maxSuspension.Milliseconds())) * time.Millisecond
	}
	if fields.Err != nil {
		request.Reply(wire.ErrorReply(fields.Err))
	}
	return p, fields.Err == nil
}

// QueueView is what a pull's reply depends on, read at one moment.
type QueueView struct {
	// Untracked is as for IsUntracked.
	Untracked bool

	stored, end int64
	fence       fsm.Fence
	lastReset   uint64
	// early means that the node had yet to catch up, and so to know of any fence.
	early bool
}

// ViewQueue reads the local state, so that consumers carry on without a quorum.
func (s *Session) ViewQueue(key fsm.QueueKey) QueueView { return s.viewQueueAs(key, s.sender(key)) }

func (s *Session) viewQueueAs(key fsm.QueueKey, by fsm.Sender) QueueView {
	local, view := s.Node.Local(), QueueView{early: !s.Node.CaughtUp()}
	local.Read(func(state *fsm.State) {
		view.Untracked, view.lastReset = untracked(state, key, by), local.LastReset()
		view.stored, view.end = state.Offset(key), state.QueueEnd(key.Broker, key.Topic, key.Queue)
		if !view.early { // Its log has fences that clients passed long ago.
			view.fence = state.Fence(key, by)
		}
	})
	return view
}

// IsUntracked reports whether this connection's pulls, commits and queries of a queue are the broker's alone.
func (s *Session) IsUntracked(key fsm.QueueKey) (is bool) {
	by := s.sender(key)
	s.Node.Local().Read(func(state *fsm.State) { is = untracked(state, key, by) })
	return is
}

// untracked holds for a static topic, whose clients count offsets otherwise than the state does, and for
// a proxy, whose clients no fence can tell apart.
func untracked(state *fsm.State, key fsm.QueueKey, by fsm.Sender) bool {
	b, _ := state.Broker(key.Broker)
	return b.IsStatic(key.Topic) || by.Client == "" && !by.Tool && state.Ownership(key.Broker, key.Group).Unlisted
}

// AdmitPull answers a pull that a fence keeps back.
func (s *Session) AdmitPull(p Pull, view QueueView) bool {
	admitted := s.Passes.Admits(p.Pull, view.fence, view.stored)
	if !admitted {
		p.Request.Reply(view.moved())
	}
	return admitted
}

// MeetFence returns a queue's stored offset if a fence of up to that epoch keeps the client back,
// and the client has yet to learn of it. The caller must then tell it.
func (s *Session) MeetFence(key fsm.QueueKey, epoch uint64) (stored int64, unmet bool) {
	view := s.ViewQueue(key)
	return view.stored, !view.Untracked && view.fence.Blocks && view.fence.Epoch <= epoch && s.Passes.Meet(key, view.fence.Epoch)
}

// moved sends a client to the stored offset. PULL_NOT_FOUND would not do: a client takes
// a lower offset from it as its place to pull, but not as its offset to commit.
func (v QueueView) moved() *remoting.Command {
	return PullReply(remoting.PullOffsetMoved, v.stored, v.end)
}

// PullReply is one without messages.
func PullReply(code remoting.Code, next, end int64) *remoting.Command {
	return &remoting.Command{Code: code, Fields: remoting.Fields{
		wire.NumberField("nextBeginOffset", next), wire.NumberField("minOffset", 0),
		wire.NumberField("maxOffset", max(end, next)), wire.NumberField("suggestWhichBrokerId", 0),
	}}
}
