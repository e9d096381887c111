package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/words"
)

// A look costs a poll, so the rest between two grows with the job's age.
const minRest, maxRest = 500 * time.Millisecond, 10 * time.Second

// reshaper takes the steps of one fsm.Reshape.
type reshaper struct {
	site Site
	// due is when it looks next.
	due     time.Time
	silence map[fsm.Subject]silence
	// cleared holds what the last look found nothing to wait for in.
	cleared map[fsm.Subject]bool
	// passed is kept for Master.WithheldFor.
	passed map[fsm.Shrink]map[fsm.Queue]int64
}

// silence is how long some queues have had no message.
type silence struct {
	ends  map[fsm.Queue]int64
	since time.Time
}

// step returns nil while it waits for what it waited for before.
func (w *reshaper) step(ctx context.Context, job fsm.Job) fsm.Command {
	next := fsm.AdvanceReshape{ID: job.ID, Step: job.Step}
	if job.State == fsm.Cancelling {
		next.End, next.Left = fsm.Cancelled, job.Reshape.Left
		return next
	}
	if w.silence == nil {
		w.silence, w.cleared, w.passed = map[fsm.Subject]silence{}, map[fsm.Subject]bool{}, map[fsm.Shrink]map[fsm.Queue]int64{}
	}
	var shrinking []string
	for _, s := range job.Reshape.Shrinks {
		shrinking = append(shrinking, s.Topic)
	}
	poll, err := w.site.Poll(ctx, nil, shrinking)
	if err != nil { // This node no longer leads.
		return nil
	}
	switch _, known := poll.Broker(job.Reshape.Broker); {
	case job.Kind() == fsm.ChangeShrink:
		w.shrink(ctx, poll, job.Reshape, &next)
	case !known:
		next.Problem, next.End = "broker "+job.Reshape.Broker+" has been forgotten", fsm.Failed
	case job.Kind() == fsm.ChangeAddBroker:
		awaitAddition(poll, job, &next)
	default:
		w.drain(ctx, poll, job.Reshape, &next)
	}
	w.due = time.Now().Add(min(max(minRest, time.Since(time.UnixMilli(job.Audit.UnixMillis))/60), maxRest))
	if next.Problem == "" && next.End == "" && len(next.Drained) == 0 {
		next.End = fsm.Done
	}
	if next.End == "" && len(next.Drained) == 0 && next.Problem == job.Problem && next.Left == job.Reshape.Left {
		return nil
	}
	return next
}

func awaitAddition(poll Poll, job fsm.Job, next *fsm.AdvanceReshape) {
	for d := range poll.Deliveries(job.Reshape.Broker) {
		if d.Change == job.ID {
			next.Left, next.Problem = next.Left+1, cmp.Or(next.Problem, poll.untaken(d.Subject))
		}
	}
	next.Problem = cmp.Or(poll.unreadable(job.Reshape.Broker), next.Problem)
}

func (w *reshaper) shrink(ctx context.Context, poll Poll, r fsm.Reshape, next *fsm.AdvanceReshape) {
	for _, k := range r.Shrinks {
		topic := fsm.TopicSubject(k.Broker, k.Topic)
		if _, known := poll.Broker(k.Broker); !known {
			continue
		}
		problem := cmp.Or(poll.unreadable(k.Broker), poll.untaken(topic))
		if k.Due(poll.State) && problem == "" {
			var left int64
			if left, problem = w.undrained(ctx, poll, k, r); problem == "" {
				next.Drained = append(next.Drained, k)
			}
			next.Left += left
		}
		next.Problem = cmp.Or(next.Problem, problem)
	}
}

// undrained says why a read count cannot be lowered yet, or is blank.
func (w *reshaper) undrained(ctx context.Context, poll Poll, k fsm.Shrink, r fsm.Reshape) (left int64, problem string) {
	goes := func(q fsm.Queue) bool { return q.Broker == k.Broker && q.Topic == k.Topic && q.ID >= k.ReadQueues }
	unread, topic := lag.UnreadIn(poll.State, poll.Brokers, goes), fsm.TopicSubject(k.Broker, k.Topic)
	problem = cmp.Or(unread.String(), w.noise(topic, endsOf(poll.State, k.Broker, []string{k.Topic}, goes), r))
	if problem == "" {
		master, err := w.site.Open(ctx, poll.State, k.Broker)
		if w.passed[k] == nil {
			w.passed[k] = map[fsm.Queue]int64{}
		}
		if err == nil {
			left, err = master.WithheldFor(ctx, k.Topic, k.ReadQueues, w.passed[k])
		}
		problem = describeCount("delayed or uncommitted messages", left, err)
	}
	if problem = w.confirmed(topic, problem); problem != "" {
		problem = fmt.Sprintf("%s on %s: %s", k.Topic, k.Broker, problem)
	}
	return left + unread.Total(), problem
}

func (w *reshaper) drain(ctx context.Context, poll Poll, r fsm.Reshape, next *fsm.AdvanceReshape) {
	here, whole := func(q fsm.Queue) bool { return q.Broker == r.Broker }, fsm.TopicSubject(r.Broker, "")
	next.Problem = poll.unreadable(r.Broker)
	var topics []string
	for t := range poll.Topics() {
		if t.Broker == r.Broker {
			topics, next.Problem = append(topics, t.Name), cmp.Or(next.Problem, poll.untaken(fsm.TopicSubject(r.Broker, t.Name)))
		}
	}
	if open := poll.WritableTopics(r.Broker); len(open) > 0 && next.Problem == "" {
		next.Problem = "these topics take messages there; close each with `gantryctl topic update TOPIC --broker " + r.Broker + " --perm 4`: " + words.Abridge(open)
	}
	if next.Problem != "" {
		next.Left = r.Left
		delete(w.silence, whole)
		return
	}
	unread, dead := lag.UnreadIn(poll.State, poll.Brokers, here), lag.Unread{}
	if !r.LeaveDeadLetters {
		dead = poll.DeadLetters(r.Broker)
	}
	var delayed, undecided int64
	master, err := w.site.Open(ctx, poll.State, r.Broker)
	if err == nil {
		delayed, undecided, err = master.Withheld(ctx)
	}
	problems := []string{unread.String(), describeCount("delayed or in flight", delayed, err), describeCount("open transactions", undecided, nil)}
	if len(dead) > 0 {
		problems = append(problems, "dead letters to redrive, or to leave with --leave-dead-letters: "+dead.Counts())
	}
	next.Left = unread.Total() + dead.Total() + delayed + undecided
	next.Problem = w.confirmed(whole, words.Sentences(append(problems, w.noise(whole, endsOf(poll.State, r.Broker, topics, here), r))...))
}

func describeCount(what string, count int64, err error) string {
	switch {
	case err != nil:
		return fmt.Sprintf("%s cannot be counted: %v", what, err)
	case count > 0:
		return fmt.Sprintf("%s: %d", what, count)
	default:
		return ""
	}
}

func endsOf(state *fsm.State, broker string, topics []string, selected func(fsm.Queue) bool) map[fsm.Queue]int64 {
	ends := map[fsm.Queue]int64{}
	for _, topic := range topics {
		for id, end := range state.KnownEnds(broker, topic).Offsets {
			if q := (fsm.Queue{Broker: broker, Topic: topic, ID: int32(id)}); selected(q) && end > 0 {
				ends[q] = end
			}
		}
	}
	return ends
}

// noise is blank once some queues have had no message for long enough. A broker takes sends to them for as long as producers make any.
func (w *reshaper) noise(of fsm.Subject, ends map[fsm.Queue]int64, r fsm.Reshape) string {
	quiet := time.Duration(cmp.Or(r.QuietMillis, fsm.DefaultQuietMillis)) * time.Millisecond
	if last, watched := w.silence[of]; !watched || !maps.Equal(ends, last.ends) {
		w.silence[of] = silence{ends: ends, since: time.Now()}
	}
	if time.Since(w.silence[of].since) < quiet {
		return fmt.Sprintf("%s without a new message, since producers may still have old routes", quiet)
	}
	return ""
}

// confirmed asks for two clear looks in a row: a delayed message may come due between the poll and its count.
func (w *reshaper) confirmed(of fsm.Subject, problem string) string {
	before := w.cleared[of]
	if w.cleared[of] = problem == ""; problem == "" && !before {
		return "one more poll, to be sure"
	}
	return problem
}

// unreadable says why the state may not be what a broker has, or is blank.
func (p Poll) unreadable(broker string) string {
	if p.Unread[broker] == "" {
		return ""
	}
	return fmt.Sprintf("broker %s %s", broker, p.Unread[broker])
}

// untaken says why a broker may not have a topic or a group as the state has it, or is blank.
func (p Poll) untaken(subject fsm.Subject) string {
	d, pending := p.Delivery(subject)
	switch _, lost := p.Loss(subject.Config()); {
	case pending && slices.Contains([]fsm.Stage{fsm.Waiting, fsm.Sent}, d.Stage):
		return words.Sentences(fmt.Sprintf("broker %s has yet to take %s", subject.Broker, cmp.Or(subject.Topic, subject.Group)), d.Problem)
	case lost:
		return fmt.Sprintf("broker %s has lost the settings of %s; see `gantryctl drift`", subject.Broker, cmp.Or(subject.Topic, subject.Group))
	default:
		return ""
	}
}
