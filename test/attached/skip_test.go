package attached_test

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/harness"
	"github.com/gantrymq/gantry/test/simulator"
)

var skipBilling = []string{"group", "skip", "billing", "--topic", "orders", "--queue", "0", "--yes"}

// stuckAt has a consumer stop pulling at an offset. It goes on committing, and says that it holds that message.
func (s orders) stuckAt(path client.Path, offset int) scene.Consumer {
	var c scene.Consumer
	c = s.ConsumerWith(client.Config{Group: "billing", Topic: "orders", Answer: func(r *remoting.Request) bool {
		if r.Code != remoting.GetConsumerRunningInfo || c.Position(s.q) != int64(offset) {
			return false
		}
		at := int64(offset)
		data, _ := fastjson.Marshal(body.RunningInfo{Queues: map[body.MessageQueue]body.QueueInfo{s.q: {Offset: at, Buffered: 1, BufferedMin: at, BufferedMax: at}}})
		r.Reply(&remoting.Command{Body: data})
		return true
	}}, path)
	c.Join()
	c.Read(s.q, offset)
	c.Save(s.q)
	s.Go(func(ctx context.Context) {
		for wait.Pause(ctx, harness.Poll) {
			_ = c.CommitOneway(ctx, s.q) // The next one comes soon.
		}
	})
	return c
}

func TestTheDoctorNamesTheBlockingMessageAndASkipReachesAClientThatHasStoppedPulling(t *testing.T) {
	for name, relayed := range map[string]bool{"relayed by 5.5": true, "direct on 4.9": false} {
		t.Run(name, func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{Version: map[bool]simulator.Version{true: simulator.V5, false: simulator.V4}[relayed]})
			s.Append(s.q, 20)
			c := s.stuckAt(map[bool]client.Path{true: s.Relayed(), false: s.Direct()}[relayed], 7)
			poison := s.master().Messages("orders", 0)[7]

			var checkup api.Checkup
			s.Await("a blocked queue", func() bool {
				output := s.Ctl("group", "doctor", "--blocked-after", "2s", "-o", "json")
				require.NoError(t, json.Unmarshal([]byte(output.Stdout), &checkup), output)
				return len(checkup.Groups) == 1 && checkup.Groups[0].Findings[0].Kind == api.FindingBlocked
			})
			blocked := checkup.Groups[0].Findings[0].Blocked
			require.Equal(t, []any{int64(7), c.ID, poison.ID()}, []any{blocked.Offset, blocked.ClientID, blocked.MessageID})
			require.Contains(t, scraped(t, s.Scene), `gantry_group_stalled_seconds{broker="broker-a",group="billing",topic="orders"}`)

			require.Contains(t, s.Ctl(append(skipBilling, "--offset", "6")...).Stderr, "next message in that queue is 7, not 6")
			done := s.mustCtl(append(skipBilling, "--wait=0s")...)
			require.Equal(t, api.Totals{Queues: 1, Skipped: 1, Replayed: 12}, done.Totals)
			require.Equal(t, poison.Body, s.master().Messages("%DLQ%billing", 0)[0].Body)
			scene.AwaitValue(t, client.None, func() int { return int(c.Position(s.q)) }, "it drops the queue without having pulled")
			require.EqualValues(t, 8, c.Read(s.q, 1)[0].Offset)
		})
	}
}

func TestASkipNamesADirectClientThatItsBrokerCannotMove(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 20)
	c := s.stuckAt(s.Direct(), 7)
	output := s.Ctl(append(skipBilling, "--wait=2s")...)
	require.Equal(t, 5, output.Code, output)
	require.Contains(t, output.Stderr, "restart client "+c.ID)
	require.NotContains(t, output.Stderr, "4.x")
	require.Contains(t, s.Ctl(skipBilling...).Stderr, "still holds message 7", "a second skip would pass a message that nobody has seen")
}

func TestASkipThatFailsMovesNothingAndItsRepeatParksOnce(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	s.Append(s.q, 20)
	s.stoppedAt("billing", s.Relayed(), 7)
	for _, rule := range []simulator.Rule{
		{Code: remoting.SendMessageBack, Action: simulator.Fail}, {Code: remoting.SendMessageBack, Action: simulator.DisconnectAfter},
	} {
		s.master().Intercept(rule)
		require.Contains(t, s.Ctl(skipBilling...).Stderr, "nothing was skipped")
		require.EqualValues(t, 7, s.Stored("billing", s.q))
	}
	done := s.mustCtl(skipBilling...)
	require.Len(t, s.master().Messages("%DLQ%billing", 0), 1)
	require.EqualValues(t, 8, s.resumesAt("billing"))
	require.Equal(t, "skip", done.Kind)

	silent := fsm.NewGroupConfig("billing")
	silent.RetryQueues = 0
	s.master().PutGroup(silent)
	require.Contains(t, s.Ctl(skipBilling...).Stderr, "retryQueueNums 0")
	require.Contains(t, s.Ctl("dlq", "redrive", "billing", "--yes", "--force").Stderr, "retryQueueNums 0")
}

func TestADirectClientIsConfirmedAsMovedOnEitherRelease(t *testing.T) {
	for _, version := range []simulator.Version{simulator.V4, simulator.V5} {
		t.Run(version.String(), func(t *testing.T) {
			s := startOrders(t, simulator.BrokerConfig{Version: version})
			s.Append(s.q, 20)
			c := s.joined("billing", s.Direct())
			c.Go()
			scene.AwaitValue(t, 20, func() int64 { return s.Stored("billing", s.q) })
			done := s.reset("billing", 5)
			require.Equal(t, []api.ClientMove{{Group: "billing", ClientID: c.ID, Moved: true, Direct: true}}, done.Clients)
			require.Len(t, done.Warnings, map[simulator.Version]int{simulator.V4: 1}[version])
			scene.AwaitValue(t, 35, func() int { return len(c.Got()) })
		})
	}
}

func TestAResetThat49MayNotHavePushedIsUnconfirmed(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{Version: simulator.V4})
	s.Append(s.q, 20)
	c := s.joined("billing", s.Direct())
	c.Read(s.q, 20)
	c.Save(s.q)
	s.AwaitPoll()
	s.master().Intercept(simulator.Rule{Code: remoting.ResetOffset, Action: simulator.Disconnect})
	s.mustCtl("offset", "reset", "billing", "--shift", "-5", "--wait=0s")
	s.Await("the reset to be unconfirmed", func() bool {
		pending := described(s.Scene, "billing").Pending
		return len(pending) == 1 && pending[0].State == "unconfirmed"
	})
}

func TestAMessageIsShownAsTextOrWrittenRawAndMovesNoGroup(t *testing.T) {
	s := startOrders(t, simulator.BrokerConfig{})
	const hostile = "a\x1b[2J\xff\nb"
	s.master().Send("orders", 0, "gone", hostile)
	s.master().Expire("orders", 0, 1)
	show := func(offset string, flags ...string) harness.Output {
		return s.Ctl(append([]string{"message", "show", "orders", "--queue", "0", "--offset", offset}, flags...)...)
	}
	require.Contains(t, show("1").OK(), "\n\na\\x1b[2J\\xff\nb\n")
	file := filepath.Join(t.TempDir(), "body")
	show("1", "--body-file", file).OK()
	raw, err := os.ReadFile(file)
	require.NoError(t, err)
	require.Equal(t, hostile, string(raw))
	require.Contains(t, show("1", "--body-file", file).Stderr, "exists")
	require.Contains(t, show("0").Stderr, "has expired")
	require.Contains(t, show("2").Stderr, "ends at 2")
	require.Empty(t, s.master().Offsets())
}
