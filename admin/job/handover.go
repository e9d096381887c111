package job

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
)

// rollbackWait is how long a rollback waits to see its delivery, which goes on without the job.
const rollbackWait = 15 * time.Second

// handover takes the steps of one fsm.Handover.
type handover struct {
	site Site
	stillness
}

// step returns nil while it waits for what it waited for before.
func (w *handover) step(ctx context.Context, job fsm.Job) fsm.Command {
	h := job.Handover
	next := fsm.AdvanceHandover{ID: job.ID, Step: job.Step, To: h.Stage}
	switch undecided := h.Stage == fsm.Draining || h.Stage == fsm.Cloning; {
	case h.Stage == fsm.RollingBack:
		return w.rollBack(ctx, job)
	case undecided && job.State == fsm.Cancelling:
		next.To = fsm.RollingBack
	case undecided && time.Now().UnixMilli() > h.GiveUpMillis:
		next.To, next.Problem = fsm.RollingBack, "it timed out: "+cmp.Or(job.Problem, "the cluster had no leader")
	case h.Stage == fsm.Draining:
		w.drain(ctx, h, &next)
	default:
		w.deliver(ctx, h, &next)
	}
	if next.To == h.Stage && next.Problem == job.Problem {
		return nil
	}
	return next
}

func (w *handover) poll(ctx context.Context, h fsm.Handover) (Poll, error) {
	return w.site.Poll(ctx, []string{h.Source, h.Target}, nil)
}

// drain asks the clients before the brokers, so that what they had committed by then is in the state.
func (w *handover) drain(ctx context.Context, h fsm.Handover, next *fsm.AdvanceHandover) {
	clients := w.site.Interview(ctx, h.Source)
	poll, err := w.poll(ctx, h)
	if err != nil {
		next.Problem = err.Error()
		return
	}
	if next.Problem = cmp.Or(poll.unpaused(h.Source), poll.unpaused(h.Target), poll.unsettled(h.Source)); next.Problem != "" {
		w.stillness = stillness{}
	} else if next.Problem = w.motion(poll.State, h.Source, clients, time.Now()); next.Problem == "" {
		next.To, next.Subscribed = fsm.Cloning, clients.members().Topics()
		next.Members = w.site.Members(ctx, h.Target).Where(func(m channels.Member) bool { return !m.Direct() && !poll.Pops(m.Broker, h.Target) }).IDs()
	}
}

// deliver waits for the target's offsets to arrive, or for its resumption to.
func (w *handover) deliver(ctx context.Context, h fsm.Handover, next *fsm.AdvanceHandover) {
	poll, err := w.poll(ctx, h)
	switch {
	case err != nil:
		next.Problem = err.Error()
	case h.Stage == fsm.Starting:
		if next.Problem = poll.unconfigured(h.Target); next.Problem == "" {
			next.To = fsm.HandedOver
		}
	default:
		if next.Problem = poll.unsettled(h.Target); next.Problem == "" {
			w.site.CopyToSlaves(ctx, poll.State, h.Target)
			next.To = fsm.Starting
		}
	}
}

func (w *handover) rollBack(ctx context.Context, job fsm.Job) fsm.Command {
	step := fsm.AdvanceJob{ID: job.ID, Step: job.Step, Problem: job.Problem, End: fsm.Failed}
	if job.Problem == "" {
		step.End = fsm.Cancelled
	}
	poll, err := w.poll(ctx, job.Handover)
	if (err != nil || poll.unconfigured(job.Handover.Source) != "") && time.Since(time.UnixMilli(job.Handover.StageMillis)) < rollbackWait {
		return nil
	}
	return step
}

// unconfigured says why some broker may not have a group's config as the state has it, or is blank.
func (p Poll) unconfigured(group string) string {
	for g := range p.GroupsNamed(group) {
		if problem := p.differs(fsm.GroupSubject(g.Broker, group).Config(), "settings"); problem != "" {
			return problem
		}
	}
	return ""
}

// unpaused is unconfigured, for a group that must not consume.
func (p Poll) unpaused(group string) string {
	for g := range p.GroupsNamed(group) {
		if g.ConsumeEnable {
			return fmt.Sprintf("group %s has been enabled again on %s", group, g.Broker)
		}
	}
	return p.unconfigured(group)
}

// unsettled is unconfigured, for its offsets too.
func (p Poll) unsettled(group string) string {
	for _, row := range p.Rows(group) {
		for o := range p.Offsets(row) {
			if problem := p.differs(o.Record(), "offsets on "+row.Topic); problem != "" {
				return problem
			}
		}
	}
	return p.unconfigured(group)
}

func (p Poll) differs(key fsm.RecordKey, what string) string {
	d, pending := p.Delivery(key.Subject)
	switch _, lost := p.Loss(key); {
	case p.Unread[key.Broker] != "":
		return p.unreadable(key.Broker)
	case pending && d.Stage != fsm.Delivered:
		return fmt.Sprintf("broker %s has yet to take the %s of group %s: %s", key.Broker, what, key.Group, cmp.Or(d.Problem, "that is "+string(d.Stage)))
	case lost:
		return fmt.Sprintf("broker %s has lost the %s of group %s; see `gantryctl drift`", key.Broker, what, key.Group)
	default:
		return ""
	}
}
