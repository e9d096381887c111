package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// Jobs lists those that are active, and the latest that have ended.
func (s *Service) Jobs(ctx context.Context) (api.Jobs, error) {
	list := api.Jobs{Jobs: []api.Job{}}
	state, err := s.node.View(ctx)
	if err != nil {
		return list, err
	}
	for j := range state.Jobs() {
		list.Jobs = append(list.Jobs, describeJob(j))
	}
	return list, nil
}

// Job returns one.
func (s *Service) Job(ctx context.Context, id uint64) (api.Job, error) {
	state, err := s.node.View(ctx)
	if err != nil {
		return api.Job{}, err
	}
	j, missing := state.Job(id)
	if missing != nil {
		return api.Job{}, missing
	}
	described := describeJob(j)
	if j.Kind() == fsm.ChangeDrainBroker && j.State == fsm.Done {
		described.Problem = sinceDrain(state, j)
	}
	return described, nil
}

// CancelJob returns at once. The job ends once the step that is under way has been recorded.
func (s *Service) CancelJob(ctx context.Context, by Actor, request api.CancelRequest) (api.Job, error) {
	if j, err := s.Job(ctx, request.ID); err != nil || !j.Active() {
		return j, err
	}
	if _, err := s.node.Propose(ctx, fsm.CancelJob{Audit: by.Audit(), ID: request.ID}); err != nil {
		return api.Job{}, err
	}
	return s.Job(ctx, request.ID)
}

func describeJob(j fsm.Job) api.Job {
	described := api.Job{
		ID: j.ID, Kind: string(j.Kind()), Group: j.Group(), Target: cmp.Or(j.Forward.Target, j.Handover.Target), Stage: string(j.Handover.Stage), Summary: j.Note, State: string(j.State),
		Broker: j.Reshape.Broker, Total: j.Reshape.Most, Read: j.Reshape.Most - j.Reshape.Left, Actor: j.Audit.Actor, Rate: j.Redrive.Rate, Problem: j.Problem,
	}
	if j.Kind() == fsm.ChangeShrink {
		var topics []string
		for _, k := range j.Reshape.Shrinks {
			topics = append(topics, fmt.Sprintf("%s to %d", k.Topic, k.ReadQueues))
		}
		described.Summary = words.Abridge(sorted.Set(topics))
	}
	if j.ID != 0 {
		described.Started = timeOf(j.Audit.UnixMillis)
	}
	if j.EndedMillis != 0 {
		described.Ended = timeOf(j.EndedMillis)
	}
	if j.Forward.UntilMillis != 0 {
		described.Until = timeOf(j.Forward.UntilMillis)
	}
	if j.Handover.Stage == fsm.HandedOver {
		described.PauseSeconds = lag.Seconds(new(time.Duration(j.Handover.StageMillis-j.Audit.UnixMillis) * time.Millisecond))
	}
	for _, part := range j.Parts() {
		described.Read, described.Total, described.Sent = described.Read+part.Now.Read, described.Total+part.End-part.From, described.Sent+part.Now.Sent
	}
	return described
}
