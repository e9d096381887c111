package channels

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// noticePause lets a crowd that joins at once share its notices.
const noticePause = 20 * time.Millisecond

// notices tracks which groups' consumers must rebalance. Each node tells its own
// connections once its own list has changed, so the list that they then ask it
// for is never the old one.
type notices struct {
	dirty     map[Group]bool
	announced map[Group]lineup
	wake      chan struct{}
}

// lineup is what a rebalance depends on.
type lineup struct{ clients, topics []string }

func newNotices() notices {
	return notices{dirty: map[Group]bool{}, announced: map[Group]lineup{}, wake: make(chan struct{}, 1)}
}

func (n *notices) mark(group Group) {
	if group.Producer {
		return
	}
	n.dirty[group] = true
	wait.Nudge(n.wake)
}

// Notice is the NOTIFY_CONSUMER_IDS_CHANGED that has a client rebalance.
func Notice(group string) *remoting.Command {
	return &remoting.Command{Code: remoting.NotifyConsumersChanged, Fields: remoting.Fields{{Key: "consumerGroup", Value: group}}}
}

func (r *Registry) sendNotices() {
	for ok := true; ok; ok = wait.Pause(r.ctx, noticePause) {
		select {
		case <-r.notices.wake:
		case <-r.ctx.Done():
			return
		}
		for group, conns := range r.dueNotices() {
			if !r.cfg.Notifies(group) {
				continue
			}
			notice := Notice(group)
			for _, conn := range conns {
				_ = conn.Send(notice) // A client that misses it rebalances within 20 s anyway.
			}
		}
	}
}

func (r *Registry) dueNotices() map[string][]Conn {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := map[string][]Conn{}
	for group := range r.notices.dirty {
		members := r.members(group, nil)
		now, before := lineup{members.IDs(), members.Topics()}, r.notices.announced[group]
		changed := !slices.Equal(now.clients, before.clients) || !slices.Equal(now.topics, before.topics)
		if r.notices.announced[group] = now; len(members) == 0 {
			delete(r.notices.announced, group)
		}
		for _, member := range members {
			for _, c := range member.Channels {
				own := r.own[c.Key]
				if own != nil && own.conn != nil && (changed || !own.greeted) && c.Mode.MessageModel != body.Broadcasting {
					own.greeted = true
					due[group.Name] = append(due[group.Name], own.conn)
				}
			}
		}
	}
	clear(r.notices.dirty)
	return due
}
