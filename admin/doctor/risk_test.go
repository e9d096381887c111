package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/channels"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting/body"
)

func TestOnlyAJava5ClientThatLacksAnOffsetIsAtRisk(t *testing.T) {
	riskOf := func(facts Facts, language string, version int32) Risk {
		member := facts.Clients[0].Member
		member.Group, member.Language, member.Version = channels.Group{Name: "billing"}, language, version
		return RiskOf(facts.State, member)
	}
	widen := fsm.PutTopics{Broker: "b", Topics: []fsm.TopicConfig{fsm.NewTopicConfig("orders", 5)}}
	fill := fsm.Commits{{QueueKey: fsm.NewQueueKey("b", "another", "orders", 4), Offset: 1}}
	require.Equal(t, Harmless, riskOf(healthy(t), "JAVA", body.FirstVersion5))
	require.Equal(t, DoNotAsk, riskOf(healthy(t, widen), "JAVA", body.FirstVersion5))
	require.Equal(t, OneAtATime, riskOf(healthy(t, widen, fill), "JAVA", body.FirstVersion5))
	require.Equal(t, Harmless, riskOf(healthy(t, widen), "JAVA", body.FirstVersion5-1))
	require.Equal(t, Harmless, riskOf(healthy(t, widen), "GO", body.FirstVersion5))
}
