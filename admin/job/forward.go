package job

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/admin/retry"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/record"
)

const (
	// forwardPatience is how long after its end a job goes on failing, rather than strand a retry.
	forwardPatience = 24 * time.Hour
	// catchUpTime is what a new master gets to deliver the retries that came due without one.
	catchUpTime = time.Minute
	// maxRemembered bounds the messages that are known to have been sent.
	maxRemembered = 10000
)

// forwarder takes the steps of one fsm.Forward.
type forwarder struct {
	site Site
	turns
	// sent keeps the target from getting a message again with each attempt of a source that runs on.
	sent map[string]bool
}

// forwardIsDue reports whether a step would have anything to do. It rests while the source may be
// taking its place back, and then reads those retries itself.
func forwardIsDue(state *fsm.State, job fsm.Job, now time.Time) bool {
	f := job.Forward
	due := now.UnixMilli() > f.UntilMillis || !slices.EqualFunc(f.Parts, currentParts(state, f, now), func(a, b fsm.Part) bool {
		a.MarkedMillis = b.MarkedMillis
		return a == b && a.Next() >= a.End
	})
	if !due {
		return false
	}
	back, busy := state.HandoverOf(f.Source)
	return !busy || back.Handover.Target != f.Source
}

// currentParts brings a job's parts up to date with the retry queues, the masters and the target.
func currentParts(state *fsm.State, f fsm.Forward, now time.Time) (parts []fsm.Part) {
	for _, queue := range state.RetryQueues(f.Source, f.Cloned) {
		part, known := f.Part(queue)
		if !known {
			b, _ := state.Broker(queue.Broker)
			part = fsm.Part{Broker: queue.Broker, Topic: queue.Topic, Queue: queue.ID, Run: b.Since}
		}
		if pops := state.PopsLike(part.Broker, f.Target, f.Source); part.POP != pops { // It does not read where the copies went.
			part.POP, part.Now, part.Marked, part.Settled = pops, fsm.Cursor{}, fsm.Cursor{}, fsm.Cursor{}
		}
		follow(&part, state, now)
		part.End = max(part.End, state.KnownEnd(queue.Broker, queue.Topic, queue.ID))
		parts = append(parts, part)
	}
	return parts
}

func (w *forwarder) step(ctx context.Context, state *fsm.State, f fsm.Forward, step *fsm.AdvanceJob) error {
	ended, unread := time.Now().UnixMilli() > f.UntilMillis, map[string]string(nil)
	if ended {
		poll, err := w.site.Poll(ctx, []string{f.Source}, nil)
		if err != nil {
			return err
		}
		state, unread = poll.State, poll.Unread
	}
	step.Parts = currentParts(state, f, time.Now())
	for _, part := range step.Parts {
		before, known := f.Part(part.OnBroker())
		if known && part.Run != before.Run {
			ended, step.UntilMillis = false, time.Now().Add(catchUpTime).UnixMilli()
		}
		if part.Now.Sent < before.Now.Sent {
			w.sent = nil
		}
	}
	worked, err := w.work(step.Parts, func(part *fsm.Part) error {
		if err := w.send(ctx, state, f, part); err != nil {
			return fmt.Errorf("at message %d of %s on %s: %w", part.Next(), part.Topic, part.Broker, err)
		}
		return nil
	})
	if worked || !ended {
		return err
	}
	if i := slices.IndexFunc(f.Cloned, func(m fsm.Move) bool { return unread[m.Broker] != "" }); i >= 0 {
		return fmt.Errorf("at its last look for retries on %s: %s", f.Cloned[i].Broker, unread[f.Cloned[i].Broker])
	}
	step.End = fsm.Done
	return nil
}

func (w *forwarder) send(ctx context.Context, state *fsm.State, f fsm.Forward, part *fsm.Part) error {
	master, err := w.site.Open(ctx, state, part.Broker)
	if err != nil {
		return err
	}
	route, closed := retry.RouteOf(state, part.Broker, f.Target, f.Source, w.site.Members(ctx, f.Target))
	if closed == nil {
		closed = route.Check(ctx, state, master, nil)
	}
	if len(w.sent) > maxRemembered || w.sent == nil {
		w.sent = map[string]bool{}
	}
	return advance(ctx, master, part.Topic, part, func(m record.Record) (bool, error) {
		topic := deadletter.Topic(f.Source, m)
		if behind, err := liesBehind(ctx, master, f.Cloned, part.Broker, topic, m); err != nil || !behind || w.sent[m.ID()] {
			return false, err
		}
		if closed != nil {
			return false, closed
		}
		err := route.Send(ctx, master, topic, m)
		w.sent[m.ID()] = err == nil
		return true, err
	})
}

// liesBehind reports whether the target starts beyond a retry's original. One that cannot be found
// counts, since a repeat is better than a skip.
func liesBehind(ctx context.Context, master retry.Master, cloned fsm.Moves, broker, topic string, m record.Record) (bool, error) {
	if !slices.ContainsFunc(cloned, func(c fsm.Move) bool { return c.Topic == topic }) {
		return false, nil
	}
	originals, err := master.Originals(ctx, topic, m)
	return len(originals) == 0 || slices.ContainsFunc(originals, func(original record.Record) bool {
		i := slices.IndexFunc(cloned, func(c fsm.Move) bool {
			return c.OnBroker() == fsm.Queue{Broker: broker, Topic: topic, ID: original.Queue}
		})
		return i < 0 || cloned[i].After == fsm.NoOffset || original.Offset < cloned[i].After
	}), err
}
