// Package job is the leader's duty to drive the jobs in the state.
//
// A job goes in steps. Each does a little work and then records it, so a new leader repeats one
// step at most. Start with [Driver]; redrive.go, forward.go, handover.go and reshape.go have the steps of each kind.
package job

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/admin/retry"
	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
)

const (
	findInterval = 250 * time.Millisecond
	firstPause   = 500 * time.Millisecond
	maxPause     = 30 * time.Second
)

// Site is what jobs need of the brokers and their clients.
type Site interface {
	// Open connects to a master that may be written to.
	Open(_ context.Context, _ *fsm.State, broker string) (Master, error)
	Members(_ context.Context, group string) channels.Members
	// Poll has the brokers read, and what is due delivered. Of a large broker it reads afresh only some groups and topics, if any are named.
	Poll(_ context.Context, groups, topics []string) (Poll, error)
	// Interview asks a group's clients what they hold.
	Interview(_ context.Context, group string) Interview
	// CopyToSlaves does what it can, since they would get the offsets within a minute anyway.
	CopyToSlaves(_ context.Context, _ *fsm.State, group string)
}

// Master is one connection to a broker.
type Master interface {
	retry.Master
	// Withheld counts the messages that no consumer can see yet, and WithheldFor those for a topic's queues from one id on.
	Withheld(context.Context) (delayed, undecided int64, _ error)
	WithheldFor(_ context.Context, topic string, first int32, passed map[fsm.Queue]int64) (int64, error)
}

// Poll is the state after one.
type Poll struct {
	*fsm.State
	// Unread says, by broker name, why the state may not be what its master has.
	Unread  map[string]string
	Brokers map[string]lag.Broker
	// DeadLetters counts those of a broker name that have not been redriven.
	DeadLetters func(broker string) lag.Unread
}

// Driver drives jobs while its node leads.
type Driver struct {
	Node   *cluster.Node
	Logger hclog.Logger
	Site   Site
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

// worker is one leader's memory of one job.
type worker struct {
	redriver  redriver
	forwarder forwarder
	handover  handover
	reshaper  reshaper
	// failures counts the steps in a row that have failed.
	failures int
}

func (d Driver) drive(ctx context.Context, id uint64) {
	w := worker{redriver: redriver{site: d.Site}, forwarder: forwarder{site: d.Site}, handover: handover{site: d.Site}, reshaper: reshaper{site: d.Site}}
	for {
		d.await(ctx, id, func(state *fsm.State, job fsm.Job) bool {
			return time.Now().After(w.reshaper.due) && (!job.Forwarding() || forwardIsDue(state, job, time.Now()))
		})
		state, err := d.Node.View(ctx) // It also shows that this node is not cut off.
		if err != nil {
			return
		}
		job, _ := state.Job(id)
		if !job.Active() {
			d.Logger.Info("a job has ended", "job", id, "state", job.State, "problem", job.Problem)
			return
		}
		step := w.step(ctx, state, job)
		if step == nil {
			wait.Pause(ctx, findInterval)
		} else if !d.record(ctx, step) {
			return
		}
		if w.failures > 0 {
			end := time.Now().Add(min(firstPause<<min(w.failures-1, 10), maxPause))
			d.await(ctx, id, func(*fsm.State, fsm.Job) bool { return time.Now().After(end) })
		}
	}
}

// step returns nil if there is nothing to record.
func (w *worker) step(ctx context.Context, state *fsm.State, job fsm.Job) fsm.Command {
	if job.HandingOver() {
		return w.handover.step(ctx, job)
	}
	if job.Reshape.Kind != "" {
		return w.reshaper.step(ctx, job)
	}
	step, hopeless := fsm.AdvanceJob{ID: job.ID, Step: job.Step, Parts: job.Parts()}, false
	var err error
	switch {
	case job.State == fsm.Cancelling:
		step.End = fsm.Cancelled
	case job.Forwarding():
		err, hopeless = w.forwarder.step(ctx, state, job.Forward, &step), time.Since(time.UnixMilli(job.Forward.UntilMillis)) > forwardPatience
	default:
		err, hopeless = w.redriver.step(ctx, state, job.Redrive, &step), w.failures+1 >= maxRedriveFailures
	}
	if w.failures++; err == nil {
		w.failures = 0
	} else if step.Problem = err.Error(); hopeless {
		step.End = fsm.Failed
	}
	return step
}

// record reports whether to go on. A step that a truncation has overtaken is taken again.
func (d Driver) record(ctx context.Context, step fsm.Command) bool {
	_, err := d.Node.Propose(ctx, step)
	return ctx.Err() == nil && (err == nil || fsm.Refused(err, fsm.StalePlan))
}

// await returns once a job is ready for its next step, or is no longer running. It costs the cluster nothing.
func (d Driver) await(ctx context.Context, id uint64, ready func(*fsm.State, fsm.Job) bool) {
	for waiting := true; waiting; waiting = waiting && wait.Pause(ctx, findInterval) {
		d.Node.Local().Read(func(state *fsm.State) {
			job, _ := state.Job(id)
			waiting = job.State == fsm.Running && !ready(state, job)
		})
	}
}
