package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/fsm"
)

const (
	maxTimelinePoints = 240
	maxTimelineBytes  = 16 << 20
)

// Timeline returns a group's positions over a span of time up to now, such as "90m";
// blank means an hour. It reads only this node's checkpoints, and so needs no quorum.
func (s *Service) Timeline(ctx context.Context, group, span string) (api.Timeline, error) {
	if err := fsm.CheckExistingGroup("group", group); err != nil {
		return api.Timeline{}, err
	}
	length, err := time.ParseDuration(cmp.Or(span, "1h"))
	if err != nil || length <= 0 {
		return api.Timeline{}, fsm.Invalid("span", "is %.40q; it must be a length of time such as 90m or 24h", span)
	}
	now := time.Now()
	points, err := s.cfg.Checkpoints.Trace(ctx, checkpoint.TraceQuery{
		Group: group, Since: now.Add(-length), Until: now, MaxPoints: maxTimelinePoints, MaxBytes: maxTimelineBytes,
	})
	if err != nil {
		return api.Timeline{}, err
	}
	// A group that has been deleted still has a past.
	if !slices.ContainsFunc(points, func(p checkpoint.Point) bool { return p.Queues > 0 }) {
		s.node.Freshen(ctx)
		if !s.node.Local().View().HasGroup(group) && len(s.channels.Members(channels.Group{Name: group})) == 0 {
			return api.Timeline{}, NoGroup(group)
		}
	}
	timeline := api.Timeline{Group: group, Node: s.node.Self().ID, Until: now.UTC(), Points: []api.TimelinePoint{}}
	for _, p := range points {
		timeline.Points = append(timeline.Points, api.TimelinePoint{Time: p.Time.UTC(), Queues: p.Queues, Position: p.Sum.String()})
	}
	return timeline, nil
}
