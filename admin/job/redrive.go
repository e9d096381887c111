package job

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	// stepTime and maxStepLetters bound what a new leader repeats.
	stepTime       = 250 * time.Millisecond
	maxStepLetters = 100
	// settleTime is by when a master's slaves and disk have the copies that it took.
	settleTime = 5 * time.Second
)

// redriver takes the steps of one redrive.
type redriver struct {
	open func(context.Context, *fsm.State, string) (Master, error)
	// due is when the next letter may be sent.
	due time.Time
	// turn moves on from a broker that fails, so that it does not hold up the others.
	turn int
}

func (r *redriver) step(ctx context.Context, state *fsm.State, job fsm.Job) (step fsm.AdvanceJob, err error) {
	step = fsm.AdvanceJob{ID: job.ID, Step: job.Step, Parts: slices.Clone(job.Redrive.Parts)}
	var unfinished []*fsm.RedrivePart
	for i := range step.Parts {
		if follow(&step.Parts[i], state, time.Now()); step.Parts[i].Next() < step.Parts[i].End {
			unfinished = append(unfinished, &step.Parts[i])
		}
	}
	if len(unfinished) == 0 {
		step.End = fsm.Done
		return step, nil
	}
	part := unfinished[r.turn%len(unfinished)]
	if err = r.send(ctx, state, job.Redrive, part); err != nil {
		r.turn++
		err = fmt.Errorf("at dead letter %d on %s: %w", part.Next(), part.Broker, err)
	}
	return step, err
}

// follow goes back to the settled cursor under a new master, which may lack the last one's last copies.
func follow(part *fsm.RedrivePart, state *fsm.State, now time.Time) {
	if b, _ := state.Broker(part.Broker); b.Since != part.Run {
		part.Run, part.Now, part.Marked = b.Since, part.Settled, part.Settled
	}
	if now.Sub(time.UnixMilli(part.MarkedMillis)) >= settleTime {
		part.Settled, part.Marked, part.MarkedMillis = part.Marked, part.Now, now.UnixMilli()
	}
}

// send goes one letter at a time, so that they keep their order and a failure repeats only its own.
func (r *redriver) send(ctx context.Context, state *fsm.State, redrive fsm.Redrive, part *fsm.RedrivePart) error {
	master, err := r.open(ctx, state, part.Broker)
	if err == nil {
		err = deadletter.CheckDeliverable(state, part.Broker, redrive.Group)
	}
	if err != nil {
		part.MarkedMillis = time.Now().UnixMilli() // Nothing settles on a master that may be gone.
		return err
	}
	passes, start, sentBefore := state.Passes(part.Broker, redrive.Group), time.Now(), part.Now.Sent
	for letter, err := range deadletter.Scan(ctx, master, redrive.Group, part.Next(), part.End) {
		if err != nil {
			return err
		}
		if deadletter.Due(redrive, passes, letter) {
			r.awaitTurn(ctx, redrive.Rate)
			if err := master.Retry(ctx, redrive.Group, letter); err != nil {
				return err
			}
			if part.Now.Sent++; deadletter.Redriven(passes, redrive.Group, letter) {
				part.Now.Again++
			}
		}
		if part.Now.Read = letter.Offset + 1 - part.From; time.Since(start) > stepTime || part.Now.Sent-sentBefore >= maxStepLetters {
			return nil
		}
	}
	part.Now.Read = part.End - part.From
	return nil
}

// awaitTurn makes up for the time between steps, but not for a longer pause.
func (r *redriver) awaitTurn(ctx context.Context, rate int32) {
	switch behind := time.Since(r.due); {
	case behind > stepTime:
		r.due = time.Now()
	case behind < 0:
		wait.Pause(ctx, -behind)
	}
	r.due = r.due.Add(time.Second / time.Duration(rate))
}
