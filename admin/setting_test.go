package admin

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

// forbidding stands for one master. It has only the methods that settings need.
type forbidding struct {
	Brokers
	topics []string
}

func (*forbidding) CheckStores() error { return nil }

func (f *forbidding) ForbiddenTopics(context.Context, *fsm.State, string, string) ([]string, error) {
	return f.topics, nil
}

func (f *forbidding) WriteSetting(_ context.Context, _ *fsm.State, namespace, key string, value *string) (int, error) {
	if setting, ok := fsm.ParseBrokerSetting(namespace, key); ok && value != nil {
		f.topics = append(f.topics, setting.Broker+" "+setting.Group+" "+setting.Topic)
	}
	return 0, nil
}

func TestAGroupsForbiddenTopicsCanBeWrittenBack(t *testing.T) {
	master := &forbidding{topics: []string{"no topic's name", "orders", "refunds"}}
	s := &Service{brokers: master}
	changes, warnings := s.forbiddenTopics(t.Context(), nil, "broker-a", "billing")
	require.Empty(t, warnings)
	for i, c := range changes {
		require.Nil(t, c.After)
		changes[i].Before, changes[i].After = c.After, c.Before
	}
	master.topics = nil
	require.NoError(t, s.writeSettings(t.Context(), nil, changes))
	require.Equal(t, []string{"broker-a billing orders", "broker-a billing refunds"}, master.topics)
}
