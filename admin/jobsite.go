package admin

import (
	"cmp"
	"context"
	"time"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/job"
	"github.com/gantrymq/gantry/fsm"
)

func (s *Service) driveJobs(ctx context.Context) {
	job.Driver{Node: s.node, Logger: s.cfg.Logger, Site: jobSite{s}}.Lead(ctx)
}

// jobSite is a Service as its jobs see it.
type jobSite struct{ s *Service }

func (site jobSite) Open(ctx context.Context, state *fsm.State, broker string) (job.Master, error) {
	if err := site.s.brokers.CheckWritable(state, broker); err != nil {
		return nil, err
	}
	return site.s.brokers.Open(ctx, state, broker)
}

func (site jobSite) Members(ctx context.Context, group string) channels.Members {
	members, _ := site.s.Consumers(ctx, group)
	return members
}

func (site jobSite) Poll(ctx context.Context, groups, topics []string) (job.Poll, error) {
	asked := time.Now()
	focus := &Focus{Groups: groups, Topics: topics}
	if len(groups)+len(topics) == 0 {
		focus = nil
	}
	v, err := site.s.surveyNow(ctx, focus)
	poll := job.Poll{State: v.state, Unread: map[string]string{}, Brokers: v.brokers, DeadLetters: v.deadLettersLeft}
	for name, b := range v.health {
		if !b.lagIsKnown() || b.LastPoll.Before(asked) {
			poll.Unread[name] = "is not up to date: " + cmp.Or(b.Problem, string(b.Hold), "it is being read")
		}
	}
	return poll, err
}

// Interview leaves a broker that gave no answer to Poll, and does without a node: its clients are connected to the others too.
func (site jobSite) Interview(ctx context.Context, group string) job.Interview {
	members, missed := site.s.Consumers(ctx, group)
	return job.Interview{
		Clients:  site.s.interview(ctx, site.s.node.Local().View(), members, audienceTimeout),
		Unlisted: len(missed.Proxies)+len(missed.Brokers) > 0,
	}
}

func (site jobSite) CopyToSlaves(ctx context.Context, state *fsm.State, group string) {
	site.s.brokers.CopyToSlaves(ctx, state, group)
}
