package relay

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/doctor"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// A pull that went to a frozen node is stranded there for 30 s, whatever the client's route says
// meanwhile. No request cancels it. But a client that misses itself in the member list drops its
// queues, and at the next rebalance pulls them afresh by its new route.

const (
	// rescueWithin outlasts a late route refresh, and the pull that was sent just before it.
	rescueWithin = 70 * time.Second
	// rescueTime bounds the attempts for one client.
	rescueTime = 15 * time.Second
	// rebalanceTime is what a client gets to ask for the list of each of its topics, or to pull.
	rebalanceTime = 200 * time.Millisecond
	// nobody is a client id that no member has. Java would take an empty list for a failure.
	nobody = "gantry@rebalance"
)

// rescues is one connection's, by group.
type rescues struct {
	mu sync.Mutex
	// after is the loss of a node for which each was last begun.
	after map[string]time.Time
	// hidden holds the groups whose member list is to lack the client, and whether it has been given one.
	hidden map[string]bool
}

func (r *rescues) begin(group string, loss time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.after[group].Equal(loss) {
		return false
	}
	if r.after == nil {
		r.after, r.hidden = map[string]time.Time{}, map[string]bool{}
	}
	r.after[group] = loss
	return true
}

func (r *rescues) hides(group string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, hidden := r.hidden[group]; hidden {
		r.hidden[group] = true
	}
	return r.hidden[group]
}

func (r *rescues) hide(group string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hidden[group] = false
}

func (r *rescues) show(group string) (wasHidden bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer delete(r.hidden, group)
	return r.hidden[group]
}

// considerRescue is called for each commit, which shows that the client's route now leads here.
func (s *Session) considerRescue(group string) {
	loss := s.Node.LastLoss()
	if time.Since(loss) > rescueWithin {
		return
	}
	joined := s.Handle.Channels()
	i := slices.IndexFunc(joined, func(c *channels.Channel) bool { return c.Group == channels.Group{Name: group} })
	// A pull consumer would lose a position that it has not committed.
	if i >= 0 && joined[i].Mode.ConsumeType != body.Pulling && s.rescues.begin(joined[i].Group.Name, loss) {
		s.Work(remoting.GetConsumerList, func() { s.rescue(joined[i]) })
	}
}

func (s *Session) rescue(member *channels.Channel) {
	ctx, cancel := context.WithTimeout(s.Conn.Context(), rescueTime)
	defer cancel()
	group, pulled := member.Group.Name, s.Pulling()
	for wait.Pause(ctx, rebalanceTime) {
		maps.Copy(pulled, s.Pulling())
		switch stranded, holds := s.askIfStranded(ctx, member, pulled); {
		case !stranded:
			return
		case holds: // To drop its queues now would repeat those messages.
			continue
		}
		s.rescues.hide(group)
		_ = s.Conn.Send(channels.Notice(group)) // Failing that, its pulls time out.
		wait.Pause(ctx, rebalanceTime)
		if s.rescues.show(group) {
			_ = s.Conn.Send(channels.Notice(group))
			wait.Pause(ctx, rebalanceTime)
		}
	}
}

// askIfStranded reports whether a client has a queue on this broker name that it does not pull, and whether it holds messages of any.
func (s *Session) askIfStranded(ctx context.Context, member *channels.Channel, pulled map[fsm.QueueKey]bool) (stranded, holds bool) {
	var risk doctor.Risk
	s.Node.Local().Read(func(state *fsm.State) {
		risk = doctor.RiskOf(state, channels.Member{Channel: member, Channels: []*channels.Channel{member}})
	})
	if risk == doctor.DoNotAsk {
		return false, false
	}
	question := admin.RunningInfoQuestion(member.Group.Name, member.ClientID, false)
	reply, err := s.Conn.Call(ctx, &remoting.Command{Code: question.Code, Fields: question.Fields})
	var info body.RunningInfo
	if err != nil || reply.Code != remoting.Success || fastjson.Unmarshal(reply.Body, &info) != nil {
		return false, false
	}
	maps.Copy(pulled, s.Pulling())
	for q, state := range info.Queues {
		idle := state.Buffered+state.Working == 0
		holds = holds || !idle
		stranded = stranded || idle && q.BrokerName == s.Broker && !state.Dropped() && !pulled[fsm.NewQueueKey(s.Broker, member.Group.Name, q.Topic, q.QueueID)]
	}
	return stranded, holds
}
