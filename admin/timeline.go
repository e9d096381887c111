package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/admin/checkpoint"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
)

const (
	maxTimelinePoints = 240
	maxTimelineBytes  = 16 << 20
)

// Timeline returns a group's positions and lag over a span of time up to now, such as "90m";
// blank means an hour. It reads only this node's checkpoints, and so needs no quorum.
func (s *Service) Timeline(ctx context.Context, group, span string) (api.Timeline, error) {
	if err := fsm.CheckExistingGroup("group", group); err != nil {
		return api.Timeline{}, err
	}
	length, err := time.ParseDuration(cmp.Or(span, "1h"))
	if err != nil || length <= 0 {
		return api.Timeline{}, fsm.Invalid("span", "is %.40q; it must be a length of time such as 90m or 24h", span)
	}
	state := s.node.Local().View()
	arrivals := lag.Arrivals{Queues: s.measure(ctx, s.surveyOf(state, s.brokers.Health(ctx, state)), group, nil), Now: time.Now()}
	query := checkpoint.TraceQuery{
		Group: group, Topics: map[string]bool{}, Since: arrivals.Now.Add(-length), Until: arrivals.Now,
		Interval: s.cfg.CheckpointInterval, MaxPoints: maxTimelinePoints, MaxBytes: maxTimelineBytes,
	}
	masters := masterTrail{}
	for _, q := range arrivals.Queues {
		query.Topics[q.Topic], masters[q.Broker] = true, fsm.Master{}
	}
	points, err := s.cfg.Checkpoints.Trace(ctx, query)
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
	timeline := api.Timeline{Group: group, Node: s.node.Self().ID, Until: query.Until.UTC(), Points: []api.TimelinePoint{}}
	for _, p := range points {
		for _, r := range p.Readings {
			for _, ends := range r.Ends {
				arrivals.Note(ends, r.After, r.By)
			}
			timeline.Masters = append(timeline.Masters, masters.follow(r.Brokers, r.By)...)
		}
		timeline.Points = append(timeline.Points, describePoint(p, &arrivals))
	}
	timeline.Masters = append(timeline.Masters, masters.follow(slices.Collect(state.Brokers()), query.Until)...)
	timeline.Masters = slices.DeleteFunc(timeline.Masters, func(m api.MasterChange) bool { return m.Time.Before(query.Since) })
	return timeline, nil
}

func describePoint(p checkpoint.Point, arrivals *lag.Arrivals) api.TimelinePoint {
	point := api.TimelinePoint{Time: p.Time.UTC(), Queues: p.Queues, Position: p.Sum.String()}
	switch total, atLeast := arrivals.Lag(p.Rows, p.Time); {
	case !total.Counted.Whole():
	case atLeast:
		point.Lag, point.LagSecondsAtLeast = &total.Messages, lag.Seconds(total.Age)
	default:
		point.Lag, point.LagSeconds = &total.Messages, lag.Seconds(total.Age)
	}
	return point
}

// masterTrail has the last known master of each broker name that is followed.
type masterTrail map[string]fsm.Master

func (t masterTrail) follow(brokers []fsm.Broker, at time.Time) (changes []api.MasterChange) {
	for _, b := range brokers {
		before, followed := t[b.Name]
		if !followed {
			continue
		}
		if t[b.Name] = b.Master; before != b.Master && before != (fsm.Master{}) {
			changes = append(changes, api.MasterChange{Time: at.UTC(), Broker: b.Name, From: before.Address, To: b.Master.Address})
		}
	}
	return changes
}
