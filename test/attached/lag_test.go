package attached_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func described(s *scene.Scene, group string) (g api.Group) {
	s.Nodes[0].Get("/v1/groups/"+group, &g)
	return g
}

func scraped(t *testing.T, s *scene.Scene) string {
	t.Helper()
	response, err := http.Get(s.Leader().URL("/metrics")) //nolint:noctx // The node bounds it.
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}

// placed gives a group a config and an offset in queue 0 of orders, on one master.
func placed(master *simulator.Replica, group string, offset int64) {
	master.PutGroup(fsm.NewGroupConfig(group))
	master.Commit(group, "orders", 0, offset)
}

func TestLagCountsEveryBrokerNameAndIsALowerBoundWhileOneIsDown(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, withThreeNames())
	for i, name := range threeNames {
		s.Append(scene.Queue{BrokerName: name, Topic: "orders"}, 10*(i+1))
	}
	placed(s.Simulator.Broker("broker-a").Master(), "billing", 5000)
	placed(s.Simulator.Broker("broker-b").Master(), "billing", 15)
	s.AwaitPoll()

	g := described(s, "billing")
	require.Equal(t, new(int64(5+30)), g.Lag)
	require.True(t, g.Progress[0].BeyondEnd && g.Progress[0].End == 10 && g.Progress[2].NoOffset, g.Progress)
	output := s.Ctl("group", "list")
	require.Contains(t, output.Stderr, "group billing: the offset is beyond the end in 1 of its queues")

	var plan api.Change
	s.Ctl("offset", "reset", "billing", "--to-latest", "--dry-run", "-o", "json").Decode(&plan)
	require.Equal(t, api.Move{Group: "billing", Queue: api.Queue{Broker: "broker-c", Topic: "orders"}, New: new(int64(30))}, plan.Moves[2])

	s.Simulator.Broker("broker-b").Master().Crash()
	scene.AwaitValue(t, new(int64(30)), func() *int64 { return described(s, "billing").LagAtLeast })
	require.Nil(t, described(s, "billing").Lag)
	require.Contains(t, s.Ctl("group", "describe", "billing").OK(), "Total lag: at least 30")
	s.Await("a scrape with the brokers that are up", func() bool {
		return strings.Contains(scraped(t, s), `gantry_group_lag_messages{broker="broker-c",group="billing",topic="orders"} 30`)
	})
	require.NotContains(t, scraped(t, s), `gantry_group_lag_messages{broker="broker-b"`)
	require.NotContains(t, s.Ctl("group", "doctor", "billing").Stdout, "Nothing is wrong")

	s.Simulator.Broker("broker-a").Master().Crash()
	s.Simulator.Broker("broker-c").Master().Crash()
	s.Await("a list that says why it has no figures", func() bool {
		output = s.Ctl("group", "list")
		return strings.Contains(output.Stderr, "the figures of broker broker-a,broker-b,broker-c are unknown")
	})
	require.Regexp(t, `LAG +BEHIND.*\nbilling +0 +- +-`, output.Stdout)
	require.Contains(t, s.Ctl("dlq", "list").Stderr, "broker-a,broker-b,broker-c are unknown")
}

func TestLagInSecondsGoesByTheBrokersClockAndCostsNothingWithoutLag(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	var asked atomic.Int64
	s.master().Intercept(simulator.Rule{Code: remoting.GetConsumeTimeSpan, Match: func(c simulator.Call) bool {
		if c.Group() == "done" {
			asked.Add(1)
		}
		return false
	}})
	for _, skew := range []time.Duration{0, 59 * time.Hour} {
		s.master().SetClockSkew(skew)
		s.Append(s.q, 10)
	}
	s.master().SetClockSkew(60 * time.Hour)
	s.master().Expire("orders", 0, 4)
	for group, offset := range map[string]int64{"done": 20, "late": 10, "worst": 1} {
		placed(s.master(), group, offset)
	}
	s.AwaitPoll()

	var list api.Groups
	s.Await("every age", func() bool {
		s.Ctl("group", "list", "-o", "json").Decode(&list)
		return !slices.ContainsFunc(list.Groups, func(g api.GroupSummary) bool { return g.LagSeconds == nil || *g.Lag > 0 && g.ExpiresInSeconds == nil })
	})
	for i, want := range []struct {
		name  string
		lag   int64
		hours float64
	}{{"worst", 16, 60}, {"late", 10, 1}, {"done", 0, 0}} {
		g := list.Groups[i]
		require.Equal(t, []any{want.name, want.lag}, []any{g.Name, *g.Lag})
		require.InDelta(t, want.hours, *g.LagSeconds/3600, 0.1)
	}
	require.Equal(t, "3 of its messages have expired unread", list.Groups[0].Warnings[0])
	require.Contains(t, list.Groups[0].Warnings[1], "unread messages may start to expire in 1")
	require.Empty(t, list.Groups[1].Warnings)
	require.Contains(t, s.Ctl("group", "doctor", "worst").Stdout, "[expiring]")
	s.Await("the age in a scrape", func() bool {
		return strings.Contains(scraped(t, s.Scene), `gantry_group_lag_seconds{broker="broker-a",group="late",topic="orders"} 36`)
	})
	described(s.Scene, "done")
	require.Zero(t, asked.Load())
}

func TestAnAgeThatTheBrokerDoesNotGiveIsUnknown(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 3)
	placed(s.master(), "billing", 1)
	s.AwaitPoll()
	s.master().Intercept(simulator.Rule{Code: remoting.GetConsumeTimeSpan, Action: simulator.Fail})
	g := described(s.Scene, "billing")
	require.Equal(t, new(int64(2)), g.Lag)
	require.Nil(t, g.LagSeconds)
	require.Nil(t, g.Progress[0].LagSeconds)
}

func TestAPlanOutlastsProgressOnAnyNodeButNotAnotherChange(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 50)
	c := s.joined("billing", s.Relayed())
	for _, command := range [][]string{
		{"offset", "reset", "billing", "--shift", "-3"}, {"offset", "reset", "billing", "--to-latest"}, {"offset", "clone", "billing", "audit"},
	} {
		ctl := func(n *scene.Node, flags ...string) (change api.Change, code int) {
			output := n.Ctl(slices.Concat(command, flags, []string{"-o", "json"})...)
			_ = json.Unmarshal([]byte(output.Stdout), &change) // A refusal prints none.
			return change, output.Code
		}
		progress := func() {
			s.Append(s.q, 5)
			c.Read(s.q, 5)
			c.Save(s.q)
		}
		progress()
		plan, _ := ctl(s.Nodes[0], "--dry-run")
		progress()
		done, code := ctl(s.Nodes[1], "--yes", "--wait=0s", "--plan", plan.Plan)
		require.Zero(t, code, command)
		require.Equal(t, plan.Moves[0].New, done.Moves[0].New, command)

		progress()
		plan, _ = ctl(s.Nodes[0], "--dry-run")
		s.mustCtl("offset", "reset", "billing", "--shift", "-1", "--wait=0s")
		_, code = ctl(s.Nodes[0], "--yes", "--plan", plan.Plan)
		require.Equal(t, 1, code, command)
	}
	var plan api.Change
	s.Ctl("offset", "reset", "billing", "--to-latest", "--dry-run", "-o", "json").Decode(&plan)
	require.Equal(t, 1, s.Ctl("offset", "reset", "billing", "--to-earliest", "--yes", "--plan", plan.Plan).Code, "it is another command's plan")
}

func TestAnOutsideResetOfAStoppedGroupIsOneRecordInEitherDirection(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, withThreeNames())
	moveAll := func(offsets ...int64) {
		for i, b := range s.Simulator.Brokers() {
			placed(b.Master(), "billing", offsets[i])
			s.AwaitPoll()
		}
	}
	for _, name := range threeNames {
		s.Append(scene.Queue{BrokerName: name, Topic: "orders"}, 100)
	}
	moveAll(50, 50, 50)
	moveAll(100, 100, 100)
	moveAll(10, 10, 10)
	var history api.History
	s.Leader().Get("/v1/history?group=billing", &history)
	var records []string
	for _, r := range history.Records {
		records = append(records, fmt.Sprintln(r.Kind, r.Actor, r.Totals.Replayed, r.Totals.Skipped))
	}
	require.Equal(t, []string{"rewind broker-a, broker-b, broker-c 270 0\n", "forward broker-a, broker-b, broker-c 0 150\n"}, records)
}

func TestAConsumersProgressIsNoForwardRecordEvenAsItStops(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 30)
	c := s.joined("billing", s.Direct())
	for range 2 {
		c.Read(s.q, 10)
		c.Save(s.q)
		s.AwaitPoll()
	}
	c.Read(s.q, 10)
	require.NoError(t, c.Leave(t.Context()))
	s.AwaitPoll()
	require.EqualValues(t, 30, s.Stored("billing", s.q))
	require.Empty(t, s.recorded("forward"))
}

func TestAResetToATimeFindsTheFirstOfABatchOn49(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4})
	var times []int64
	for i := range 3 {
		s.master().SetClockSkew(time.Duration(i) * time.Second)
		times = append(times, s.master().Send("orders", 0, slices.Repeat([]string{"0"}, 20)...)[0].StoreMillis)
	}
	for at, want := range map[int64]int64{times[0]: 0, times[1] - 1: 20, times[1]: 20, times[1] + 1: 40, times[1] + 2: 40, times[2] + 1: 60} {
		var plan api.Change
		s.Ctl("offset", "reset", "billing", "--topic", "orders", "--to-time", fmt.Sprint(at), "--dry-run", "-o", "json").Decode(&plan)
		require.Equal(t, want, *plan.Moves[0].New, "%d ms after the second batch", at-times[1])
	}
}

func TestATimelineHasThePastLagAndEachNewMaster(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{}, "--checkpoint-interval", "100ms")
	s.Append(s.q, 10)
	s.stoppedAt("billing", s.Relayed(), 4)
	var timeline api.Timeline
	awaitLag := func(want int64) api.TimelinePoint {
		s.Await(fmt.Sprint("a checkpoint with lag ", want), func() bool {
			timeline = api.Timeline{}
			s.Nodes[0].Get("/v1/groups/billing/progress", &timeline)
			return len(timeline.Points) > 0 && assert.ObjectsAreEqual(&want, timeline.Points[len(timeline.Points)-1].Lag)
		})
		return timeline.Points[len(timeline.Points)-1]
	}
	awaitLag(6)
	s.Append(s.q, 5)
	last := awaitLag(11)
	require.InDelta(t, last.Time.Sub(time.UnixMilli(s.master().Messages("orders", 0)[4].StoreMillis)).Seconds(), *last.LagSeconds, 2)
	require.Empty(t, timeline.Masters)

	first, second := s.master().Addr(), s.slave().Addr()
	s.failOver()
	awaitLag(61)
	require.Len(t, timeline.Masters, 1)
	require.Equal(t, []string{first, second}, []string{timeline.Masters[0].From, timeline.Masters[0].To})
}
