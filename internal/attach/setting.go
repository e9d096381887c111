package attach

import (
	"context"
	"slices"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// sampledTopics is how many writable topics, and how many read-only ones, stand for a broker name's
// write permission. A name server gives only one topic's route at a time.
const sampledTopics = 4

// ReadSetting asks every name server, or the master.
func (rc Brokers) ReadSetting(ctx context.Context, state *fsm.State, namespace, key string) (values []*string, err error) {
	switch setting, ok := fsm.ParseBrokerSetting(namespace, key); {
	case !ok:
		values, err = rc.Directory.Values(ctx, namespace, key)
	case setting.Kind == fsm.WritePerm:
		values, err = rc.writePerms(ctx, state, setting.Broker)
	default:
		value, err := rc.readFromMaster(ctx, state, setting)
		return []*string{value}, err
	}
	if len(values) > 0 {
		return values, nil
	}
	return nil, err
}

func (rc Brokers) writePerms(ctx context.Context, state *fsm.State, broker string) (values []*string, _ error) {
	sample, taken := []string{broker}, map[bool]int{} // A broker has a topic of its own name.
	for topic := range state.Topics() {
		if topic.Broker == broker && taken[topic.Writable()] < sampledTopics {
			sample = append(sample, topic.Name)
			taken[topic.Writable()]++
		}
	}
	writable := func(perm int32) bool { return fsm.TopicConfig{Perm: perm}.Writable() }
	answers, err := rc.Directory.Perms(ctx, broker, sample)
	for _, perms := range answers {
		switch {
		case len(perms) == 0:
		case !slices.ContainsFunc(perms, writable):
			values = append(values, new(fsm.Wiped))
		case len(slices.DeleteFunc(perms, writable)) == 0:
			values = append(values, new(fsm.Writable))
		default:
			values = append(values, new(fsm.PartlyWritable))
		}
	}
	if len(values) == 0 && err == nil {
		err = admin.NotFound("the name servers have no route to broker " + broker)
	}
	return values, err
}

func (rc Brokers) readFromMaster(ctx context.Context, state *fsm.State, setting fsm.BrokerSetting) (*string, error) {
	master, err := rc.holder(ctx, state, setting.Broker)
	if err != nil {
		return nil, err
	}
	if setting.Kind == fsm.ForbiddenTopic {
		topics, err := master.ForbiddenTopics(ctx, setting.Group)
		if !slices.Contains(topics, setting.Topic) {
			return nil, err
		}
		return new(fsm.Forbidden), err
	}
	mode, err := master.RequestMode(ctx, setting.Group, setting.Topic)
	return new(mode.String()), err
}

// WriteSetting writes to every name server, or to the master.
func (rc Brokers) WriteSetting(ctx context.Context, state *fsm.State, namespace, key string, value *string) (topics int, _ error) {
	if err := rc.CheckManaged(); err != nil {
		return 0, err
	}
	switch setting, ok := fsm.ParseBrokerSetting(namespace, key); {
	case !ok:
		return 0, rc.Directory.PutValue(ctx, namespace, key, value)
	case setting.Kind == fsm.WritePerm:
		return rc.Directory.SetWritePerm(ctx, setting.Broker, !fsm.SameConfig(value, new(fsm.Wiped)))
	default:
		return 0, rc.writeToMaster(ctx, state, setting, value)
	}
}

func (rc Brokers) writeToMaster(ctx context.Context, state *fsm.State, setting fsm.BrokerSetting, value *string) error {
	if err := rc.CheckWritable(state, setting.Broker); err != nil {
		return err
	}
	master, err := rc.holder(ctx, state, setting.Broker)
	if err != nil {
		return err
	}
	if setting.Kind == fsm.ForbiddenTopic {
		return master.Forbid(ctx, setting.Group, setting.Topic, value != nil)
	}
	if value == nil {
		return admin.Refusal("a broker cannot forget a consume mode")
	}
	mode, err := fsm.ParseRequestMode(*value)
	if err != nil {
		return err
	}
	return master.SetRequestMode(ctx, setting.Group, setting.Topic, mode)
}

// ForbiddenTopics asks the master.
func (rc Brokers) ForbiddenTopics(ctx context.Context, state *fsm.State, broker, group string) ([]string, error) {
	master, err := rc.holder(ctx, state, broker)
	if err != nil {
		return nil, err
	}
	return master.ForbiddenTopics(ctx, group)
}

func (rc Brokers) holder(ctx context.Context, state *fsm.State, broker string) (*rocketmq.Client, error) {
	master, err := rc.registeredMaster(ctx, state, broker)
	if err != nil {
		return nil, admin.Refusal("broker %s cannot be reached: %v", broker, err)
	}
	return master, nil
}
