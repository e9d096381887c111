package attached_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

func (s orders) enabled(group string) bool {
	config, _ := s.master().Group(group)
	return config.ConsumeEnable
}

func (s orders) awaitEnabled(group string, want bool) {
	s.t.Helper()
	scene.AwaitValue(s.t, want, func() bool { return s.enabled(group) }, "whether %s may consume", group)
}

// flow stores a message every few milliseconds. Its result stops that, and returns their numbers.
func (s orders) flow() (stop func() []int64) {
	end := s.Go(func(ctx context.Context) {
		for wait.Pause(ctx, 5*time.Millisecond) {
			s.master().Send("orders", 0, string(client.Body(s.NextNumber())))
		}
	})
	return func() []int64 {
		end()
		return upTo(int64(len(s.Held(s.q))))
	}
}

func (s orders) awaitMore(c consumer) {
	s.t.Helper()
	before := len(c.Got())
	s.Await("more messages", func() bool { return len(c.Got()) > before+20 })
}

func TestAPauseOutlastsARestartAFailoverAndItsLeader(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 5)
	c := s.joined("billing", s.Direct())
	c.Go()
	s.awaitGot(upTo(5), c)
	s.slave().SyncMetadata()
	s.AwaitPoll()
	s.mustCtl("group", "pause", "billing")
	require.False(t, s.enabled("billing"))
	require.Contains(t, s.Ctl("group", "doctor", "billing").Stdout, "[paused]")
	s.Await("the metric", func() bool { return strings.Contains(scraped(t, s.Scene), `gantry_group_paused{group="billing"} 1`) })

	s.master().Restart()
	s.AwaitPoll()
	require.False(t, s.enabled("billing"))
	s.Broker().Failover() // The slave has the group as it was.
	s.awaitEnabled("billing", false)

	until := s.mustCtl("group", "pause", "billing", "--for", "3s").Pause.Until
	s.Leader().Kill()
	s.awaitEnabled("billing", true)
	require.True(t, time.Now().After(until))
	require.Contains(t, s.Ctl("history", "--kind", "resume").OK(), "at the end of its pause")
}

func TestAPauseEndsWhenSomebodyEnablesTheGroupOnTheBroker(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	require.Contains(t, s.Ctl("group", "pause", "billing", "--yes").Stderr, "does not exist")
	s.master().PutGroup(fsm.NewGroupConfig("billing"))
	s.AwaitPoll()
	s.mustCtl("group", "pause", "billing")
	s.AwaitPoll()
	s.master().PutGroup(fsm.NewGroupConfig("billing"))
	scene.AwaitValue(t, nil, func() *api.Pause { return described(s.Scene, "billing").Pause })
}

func TestAResetOfAPausedGroupOutlastsARestart(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 5)
	c := s.joined("billing", s.Direct())
	c.Go()
	scene.AwaitValue(t, 5, func() int64 { return s.Stored("billing", s.q) })
	s.mustCtl("group", "pause", "billing")
	scene.AwaitValue(t, 0, s.master().HeldPulls)
	s.mustCtl("offset", "reset", "billing", "--to-offset", "3", "--wait=0s")
	s.master().Restart()
	s.AwaitPoll()
	s.awaitInSync()
	s.mustCtl("group", "resume", "billing")
	s.awaitGot([]int64{1, 2, 3, 4, 4, 5, 5}, c)
}

func TestSlipsThatWouldRepeatMessagesAreRefused(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.stoppedWithRetries()
	s.Simulator.CreateTopic("refunds", 1)
	refunds := s.Consumer("refunding", "refunds", s.Direct())
	refunds.Go()
	scene.AwaitValue(t, 0, func() int64 { return s.Stored("refunding", s.Queue("refunds", 0)) })
	refused := func(reason, command string) {
		require.Contains(t, s.Ctl(append(strings.Fields(command), "--yes")...).Stderr, reason)
	}
	refused("subscribe to none of the topics", "group handover blue refunding")
	refused("check the order of the names", "group pause blue --like refunding")
	s.mustCtl("group", "handover", "refunding", "refunding-v2")
	refused("would repeat all that refunding-v2 has consumed", "group pause refunding --for 1d")
	refunds.Close()
	refused("would repeat what that has consumed of refunds", "group handover blue refunding")
}

func TestAHandoverLosesAndRepeatsNothingIfItsLeaderIsKilled(t *testing.T) {
	configures := func(c simulator.Call, group string) bool { return c.Code == remoting.UpdateGroup && c.Group() == group }
	for step, rule := range map[string]simulator.Rule{
		"pausing":    {Match: func(c simulator.Call) bool { return configures(c, "blue") }},
		"draining":   {Code: remoting.GetConsumerRunningInfo},
		"cloning":    {Match: func(c simulator.Call) bool { return c.Code == remoting.UpdateConsumerOffset && c.Group() == "green" }},
		"starting":   {Match: func(c simulator.Call) bool { return configures(c, "green") }, Skip: 1},
		"forwarding": {Code: remoting.SendMessageBack, Match: func(c simulator.Call) bool { return c.Group() == "green" }},
	} {
		t.Run(step, func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{RetryDelay: 100 * time.Millisecond})
			config := fsm.NewGroupConfig("blue")
			config.RetryMaxTimes = 1000
			s.master().PutGroup(config)
			blue, stop := s.retrying("blue", s.Direct(), 3), s.flow()
			blue.Go()
			s.awaitMore(blue)
			s.AwaitPoll()
			leader := s.Leader()
			rule.Action = simulator.Hold
			hold := s.master().Intercept(rule)
			s.Go(func(ctx context.Context) {
				_ = leader.Call(ctx, "POST", "/v1/groups/handover", api.HandoverRequest{Source: "blue", Target: "green"}, nil) // It may die first.
			})
			select {
			case <-hold.Caught():
			case <-time.After(time.Minute):
				require.FailNow(t, "the handover never took that step")
			}
			leader.Kill()

			s.Await("the handover", func() bool {
				var list api.Jobs
				s.Leader().Get("/v1/jobs", &list)
				return len(list.Jobs) == 1 && list.Jobs[0].HandedOver()
			})
			green := s.retrying("green", s.Direct())
			green.Go()
			s.awaitMore(green)
			s.awaitGot(stop(), blue, green)
			require.False(t, s.enabled("blue"))
		})
	}
}

func TestAHandoverBackRepeatsNoRetry(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{RetryDelay: 100 * time.Millisecond})
	s.stoppedWithRetries(4)
	s.mustCtl("group", "pause", "green", "--like", "blue")
	green := s.retrying("green", s.Relayed())
	require.EqualValues(t, 10, green.Resume(s.q))
	green.Go()
	there := s.mustCtl("group", "handover", "blue", "green")
	s.Append(s.q, 2)
	s.awaitGot([]int64{4, 11, 12}, green)
	require.Contains(t, s.Ctl("group", "handover", "blue", "green", "--yes").Stderr, "has been handed over to green already")
	require.Contains(t, s.Ctl("undo", fmt.Sprint(there.ID), "--yes").Stderr, "a handover the other way")
	for _, step := range []string{"clone", "resume"} {
		require.Contains(t, s.Ctl("undo", fmt.Sprint(s.recorded(step)[0].ID), "--dry-run").Stderr, "is one step of a handover")
	}

	blue := s.retrying("blue", s.Relayed())
	blue.Go()
	back := s.mustCtl("group", "handover", "green", "blue")
	s.Append(s.q, 2)
	s.awaitJob(back.ID)
	s.awaitGot([]int64{13, 14}, blue)
	require.Equal(t, "blue", described(s.Scene, "green").Pause.HandedOverTo)
}

func TestAHandoverRollsBackIfItTimesOutOrIsCancelled(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 20)
	c := s.stuckAt(s.Relayed(), 7)
	output := s.Ctl("group", "handover", "billing", "green", "--give-up-after", "3s", "--yes")
	require.Equal(t, 5, output.Code, output)
	require.Contains(t, output.Stderr, fmt.Sprintf("client %s still holds message 7", c.ID))
	require.Equal(t, []bool{true, false}, []bool{s.enabled("billing"), s.enabled("green")})

	id := fmt.Sprint(s.mustCtl("group", "handover", "billing", "green", "--detach").ID)
	s.awaitEnabled("billing", false)
	require.Contains(t, s.Ctl("group", "resume", "billing", "--yes").Stderr, "is handing group billing over")
	s.Ctl("job", "cancel", id).OK()
	require.Contains(t, s.Ctl("job", "show", id, "--follow").Stdout, "rolled back")
	require.True(t, s.enabled("billing"))
	require.Empty(t, s.recorded("clone"))
}
