package job

import (
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/admin/retry"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting/record"
)

// maxRedriveFailures in a row take about three minutes.
const maxRedriveFailures = 11

// redriver takes the steps of one redrive.
type redriver struct {
	site Site
	turns
	// due is when the next letter may be sent.
	due time.Time
}

func (r *redriver) step(ctx context.Context, state *fsm.State, redrive fsm.Redrive, step *fsm.AdvanceJob) error {
	for i := range step.Parts {
		follow(&step.Parts[i], state, time.Now())
	}
	worked, err := r.work(step.Parts, func(part *fsm.Part) error {
		if err := r.send(ctx, state, redrive, part); err != nil {
			return fmt.Errorf("at dead letter %d on %s: %w", part.Next(), part.Broker, err)
		}
		return nil
	})
	if !worked {
		step.End = fsm.Done
	}
	return err
}

func (r *redriver) send(ctx context.Context, state *fsm.State, redrive fsm.Redrive, part *fsm.Part) error {
	master, err := r.site.Open(ctx, state, part.Broker)
	if err != nil {
		return err
	}
	route, err := retry.RouteOf(state, part.Broker, redrive.Group, "", nil)
	if err == nil {
		err = route.Check(ctx, state, master, nil)
	}
	if err != nil {
		return err
	}
	passes := state.Passes(part.Broker, redrive.Group)
	return advance(ctx, master, fsm.DeadLetterTopic(redrive.Group), part, func(letter record.Record) (bool, error) {
		if !deadletter.Due(redrive, passes, letter) {
			return false, nil
		}
		if r.awaitTurn(ctx, redrive.Rate); route.POP {
			letter.ReconsumeTimes = 0 // The proxy would put it straight back.
		}
		err := route.Send(ctx, master, deadletter.Topic(redrive.Group, letter), letter)
		if err == nil && deadletter.Redriven(passes, redrive.Group, letter) {
			part.Now.Again++
		}
		return true, err
	})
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
