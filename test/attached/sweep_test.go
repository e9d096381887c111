package attached_test

import (
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/scene"
	"github.com/gantrymq/gantry/test/simulator"
)

// startLarge has so many topics that a sweep of them takes 15 s.
func startLarge(t *testing.T) orders {
	t.Helper()
	t.Parallel()
	topics := map[string]int32{"orders": 1}
	for i := range 1000 {
		topics[fmt.Sprint("quiet-", i)] = 1
	}
	s := scene.Start(t, scene.Config{Simulator: simulator.Config{Brokers: []simulator.BrokerConfig{{Name: scene.DefaultBroker}}}, Topics: topics})
	return orders{s, t, s.Queue("orders", 0)}
}

func TestAPlanReadsWhatItNeedsOfALargeBrokerAndNotAllOfIt(t *testing.T) {
	s := startLarge(t)
	s.master().Commit("billing", "orders", 0, 0)
	s.Ctl("drift").OK()
	var asked atomic.Int64
	s.master().Block(func(c simulator.Call) bool {
		if c.Code == remoting.GetTopicStats {
			asked.Add(1)
		}
		return false
	})

	began := time.Now()
	s.Append(s.q, 7)
	require.EqualValues(t, 7, s.mustCtl("offset", "reset", "billing", "--to-latest").Totals.Skipped)
	swept := int64(time.Since(began)/(15*time.Millisecond)) + 300
	require.Less(t, asked.Load(), swept+100)
	s.Append(s.q, 2)
	require.Contains(t, s.Ctl("group", "doctor", "billing").Stdout, "the lag is 2")
}

func TestAQuietTopicThatIsCreatedAgainOnALargeBrokerMakesNobodySkip(t *testing.T) {
	s := startLarge(t)
	s.Append(s.q, 5)
	s.stoppedAt("billing", s.Relayed(), 5)
	s.Ctl("drift").OK()

	s.master().DeleteTopic("orders")
	s.master().CreateTopic("orders", 1)
	s.Append(s.q, 8)
	s.Ctl("drift")
	require.Zero(t, s.resumesAt("billing"))
}
