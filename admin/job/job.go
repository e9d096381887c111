// Package job is the leader's duty to drive the jobs in the state.
//
// A job goes in steps. Each does a little work and then records it, so a new leader repeats one
// step at most. Start with [Driver]; redrive.go has the step of the one kind so far.
package job

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin/deadletter"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting/record"
)

const (
	findInterval = 250 * time.Millisecond
	// A job fails after so many steps in a row have, which takes about three minutes.
	maxFailures = 11
	firstPause  = 500 * time.Millisecond
	maxPause    = 30 * time.Second
)

// Master is one connection to a broker that may be written to.
type Master interface {
	deadletter.Reader
	Retry(_ context.Context, group string, _ record.Record) error
}

// Driver drives jobs while its node leads.
type Driver struct {
	Node   *cluster.Node
	Logger hclog.Logger
	Open   func(_ context.Context, _ *fsm.State, broker string) (Master, error)
}

// Lead keeps a goroutine on each active job, until ctx ends.
func (d Driver) Lead(ctx context.Context) {
	var driving sync.WaitGroup
	defer driving.Wait()
	var driven sync.Map
	for wait.Pause(ctx, findInterval) {
		var active []fsm.Job
		d.Node.Local().Read(func(state *fsm.State) { active = state.ActiveJobs() })
		for _, job := range active {
			if _, already := driven.LoadOrStore(job.ID, true); !already {
				driving.Go(func() {
					defer driven.Delete(job.ID)
					d.drive(ctx, job.ID)
				})
			}
		}
	}
}

func (d Driver) drive(ctx context.Context, id uint64) {
	work := redriver{open: d.Open}
	for failures := 0; ; {
		state, err := d.Node.View(ctx) // It also shows that this node is not cut off.
		if err != nil {
			return
		}
		job, _ := state.Job(id)
		if !job.Active() {
			return
		}
		step := fsm.AdvanceJob{ID: id, Step: job.Step, Parts: job.Redrive.Parts, End: fsm.Cancelled}
		if job.State == fsm.Running {
			step, err = work.step(ctx, state, job)
		}
		if failures++; err == nil {
			failures = 0
		} else if step.Problem = err.Error(); failures >= maxFailures {
			step.End = fsm.Failed
		}
		if !d.record(ctx, step) {
			return
		}
		if step.End != "" {
			d.Logger.Info("a job has ended", "job", id, "state", step.End, "problem", step.Problem)
		} else if failures > 0 {
			d.pause(ctx, id, min(firstPause<<(failures-1), maxPause))
		}
	}
}

// record reports whether to go on. A step that a truncation has overtaken is taken again.
func (d Driver) record(ctx context.Context, step fsm.AdvanceJob) bool {
	_, err := d.Node.Propose(ctx, step)
	return ctx.Err() == nil && (err == nil || fsm.Refused(err, fsm.StalePlan))
}

// pause ends early if the job is cancelled.
func (d Driver) pause(ctx context.Context, id uint64, length time.Duration) {
	running := true
	for end := time.Now().Add(length); running && time.Now().Before(end) && wait.Pause(ctx, findInterval); {
		d.Node.Local().Read(func(state *fsm.State) {
			job, _ := state.Job(id)
			running = job.State == fsm.Running
		})
	}
}
