package attached_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
)

func TestBrokerCrashRewindsADirectGroupButNotARelayedOne(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Topics: map[string]int32{"orders": 1}})
	q, master := s.Queue("orders", 0), s.Broker().Master()
	s.Append(q, 100)
	for group, path := range map[string]client.Path{"relayed": s.Relayed(), "direct": s.Direct()} {
		c := s.Consumer(group, "orders", path)
		c.Join()
		c.Read(q, 60)
		c.Save(q)
		require.NoError(t, c.Leave(t.Context()))
	}
	s.AwaitPoll()

	master.Crash()
	master.Restart()

	require.EqualValues(t, 60, s.Consumer("relayed", "orders", s.Through(s.Followers()[0])).Resume(q))
	require.EqualValues(t, 0, s.Consumer("direct", "orders", s.Direct()).Resume(q))
}

func TestRunningConsumersGetEveryMessageAcrossTheLossOfTheLeader(t *testing.T) {
	t.Parallel()
	s := scene.Start(t, scene.Config{Topics: map[string]int32{"orders": 1}})
	q, producer := s.Queue("orders", 0), s.Producer("orders", s.Relayed())
	consumers := []scene.Consumer{
		s.Consumer("clustering", "orders", s.Relayed()),
		s.ConsumerWith(client.Config{Group: "broadcasting", Topic: "orders", Broadcasting: true}, s.Relayed()),
	}
	sendAndAwait := func() {
		s.Retry("a send", func() error {
			_ = producer.Refresh(t.Context())
			_, err := producer.Send(t.Context(), q, s.NextNumber())
			return err
		})
		for _, c := range consumers {
			s.Await(c.Group+" to get every message", func() bool { return len(s.Missed(q, c)) == 0 })
		}
	}
	for _, c := range consumers {
		c.Go()
	}
	sendAndAwait()
	s.Leader().Kill()
	sendAndAwait()
}
