package lag

import (
	"slices"
	"time"

	"github.com/gantrymq/gantry/fsm"
)

// Pace is how many messages a second have lately arrived for a group, and been consumed by it.
type Pace struct{ Arrival, Consumption float64 }

// commitDelay is how far a group that keeps up can seem behind: it commits every 5 s, and is polled as often.
const commitDelay = 15 * time.Second

// CatchUp returns how long the lag takes to clear, or nil if it never does at this pace.
func (p Pace) CatchUp(lag Total) (seconds *float64) {
	keepsUp := lag.Timed.Whole() && lag.Age != nil && *lag.Age <= commitDelay && float64(lag.Messages) <= p.Consumption*commitDelay.Seconds()
	switch gain := p.Consumption - p.Arrival; {
	case lag.Messages == 0 || keepsUp:
		return new(float64)
	case gain <= 0:
		return nil
	default:
		return new(float64(lag.Messages) / gain)
	}
}

// Paces returns a function that gives the Pace of one group's queues, if it is known. It measures
// from after the group's last reset, its first offsets and its brokers' last restart: a jump is not consumption.
func (p Past) Paces(state *fsm.State, now time.Time) func([]Queue) (Pace, bool) {
	samples := slices.DeleteFunc(slices.Clone(p.samples), func(s sample) bool { return s.state == nil || now.Sub(s.at) < sampleGap })
	moved := map[string]uint64{}
	for change := range state.History() {
		if len(samples) == 0 || change.Index <= samples[0].state.Index() {
			break
		}
		for _, r := range change.Rows {
			moved[r.Group] = max(moved[r.Group], change.Index)
		}
	}
	return func(queues []Queue) (Pace, bool) {
		i := slices.IndexFunc(samples, func(s sample) bool {
			return len(queues) > 0 && s.state.Index() >= moved[queues[0].Group] && sameMasters(s.state, state, queues) && hadStarted(s.state, queues)
		})
		if i < 0 {
			return Pace{}, false
		}
		return samples[i].paceTo(queues, now), true
	}
}

func sameMasters(then, now *fsm.State, queues []Queue) bool {
	for row := range Rows(queues) {
		before, _ := then.Broker(row[0].Broker)
		if after, _ := now.Broker(row[0].Broker); !row[0].Current || before.Master != after.Master || before.Unchecked {
			return false
		}
	}
	return true
}

// hadStarted is false if the group has since got somewhere in a queue, from a place that is unknown.
func hadStarted(then *fsm.State, queues []Queue) bool {
	return !slices.ContainsFunc(queues, func(q Queue) bool { return q.Offset > 0 && then.Offset(q.QueueKey) == fsm.NoOffset })
}

func (s sample) paceTo(queues []Queue, now time.Time) (pace Pace) {
	seconds := now.Sub(s.at).Seconds()
	for row := range Rows(queues) {
		offsets, ends := s.state.Row(row[0].RowKey), s.state.KnownEnds(row[0].Broker, row[0].Topic)
		for _, q := range row {
			pace.Arrival += float64(max(0, q.End-max(0, ends.At(q.Queue)))) / seconds
			if before := offsets.At(q.Queue); before != fsm.NoOffset {
				pace.Consumption += float64(max(0, min(q.Offset, q.End)-before)) / seconds
			}
		}
	}
	return pace
}
