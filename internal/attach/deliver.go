package attach

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/rocketmq"
)

// deliveryBatch bounds what is in doubt if the leader dies while it delivers.
const deliveryBatch = 64

// errand is what is to be done about one delivery.
type errand struct {
	from fsm.Delivery
	// to is what it becomes if there is no write, or if the write succeeds.
	to    fsm.Delivery
	write func(context.Context) error
	// once means that the write must not be repeated, so it is recorded first.
	once bool
}

// deliver writes what is due: groups, then topics, then offsets, since 5.x refuses an
// offset without either.
func (w *watcher) deliver(ctx context.Context, state *fsm.State, l *look) error {
	c := courier{state: state, look: l, keeper: w.keeper, log: w.log}
	var groups, topics, rows []errand
	for d := range state.Deliveries(w.name) {
		switch {
		case d.Topic == "":
			groups = appendErrand(groups, c.group(d))
		case d.Group == "":
			topics = appendErrand(topics, c.topic(d))
		default:
			e, err := c.row(ctx, d)
			if err != nil {
				return err
			}
			rows = appendErrand(rows, e)
		}
	}
	for _, errands := range [][]errand{groups, topics, rows} {
		for batch := range slices.Chunk(errands, deliveryBatch) {
			if err := w.runErrands(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func appendErrand(errands []errand, e errand) []errand {
	if e.write == nil && e.to.Stage == e.from.Stage && e.to.Problem == e.from.Problem {
		return errands
	}
	return append(errands, e)
}

func (w *watcher) runErrands(ctx context.Context, errands []errand) error {
	errands, err := w.markSent(ctx, errands)
	if err != nil {
		return err
	}
	steps, _ := forEach(ctx, errands, func(ctx context.Context, e errand) (fsm.DeliveryStep, error) {
		return fsm.DeliveryStep{From: e.from.Stage, To: e.run(ctx)}, nil
	})
	var command fsm.AdvanceDeliveries
	for i, step := range steps {
		if from := errands[i].from; step.To.Stage != from.Stage || step.To.Problem != from.Problem {
			command.Steps = append(command.Steps, step)
		}
	}
	if len(command.Steps) > 0 {
		_, err = w.keeper.cfg.Node.Propose(ctx, command)
	}
	return err
}

// markSent leaves out the errands that another leader, or a later change, has taken over.
func (w *watcher) markSent(ctx context.Context, errands []errand) ([]errand, error) {
	var command fsm.AdvanceDeliveries
	var marked, rest []errand
	for _, e := range errands {
		if !e.once {
			rest = append(rest, e)
			continue
		}
		step := fsm.DeliveryStep{From: e.from.Stage, To: staged(e.to, fsm.Sent, "")}
		e.from = step.To
		command.Steps, marked = append(command.Steps, step), append(marked, e)
	}
	if len(marked) == 0 {
		return rest, nil
	}
	result, err := w.keeper.cfg.Node.Propose(ctx, command)
	for i, e := range marked {
		if !slices.Contains(result.Denied, i) {
			rest = append(rest, e)
		}
	}
	return rest, err
}

// errPartial marks a failure after which some of the write had been done.
var errPartial = errors.New("written in part")

func (e errand) run(ctx context.Context) fsm.Delivery {
	if e.write == nil {
		return e.to
	}
	switch err := e.write(ctx); {
	case err == nil:
		return staged(e.to, e.to.Stage, "")
	case !e.once, !errors.Is(err, errPartial) && rocketmq.Untouched(err):
		return staged(e.from, fsm.Waiting, err.Error())
	default: // The next look may tell whether it arrived.
		return staged(e.from, fsm.Sent, err.Error())
	}
}

func staged(d fsm.Delivery, stage fsm.Stage, problem string) fsm.Delivery {
	d.Stage, d.StageMillis, d.Problem = stage, time.Now().UnixMilli(), problem
	return d
}

func moveTo(d fsm.Delivery, stage fsm.Stage, problem string) errand {
	return errand{from: d, to: staged(d, stage, problem)}
}

// courier turns deliveries into errands.
type courier struct {
	state  *fsm.State
	look   *look
	keeper *Keeper
	log    hclog.Logger
	// serverSide is nil until the broker has been asked how it resets.
	serverSide *bool
}

func (c *courier) group(d fsm.Delivery) errand {
	theirs, onBroker := c.look.Groups[d.Group]
	ours, exists := c.state.Group(d.Broker, d.Group)
	return configErrand(d, exists, onBroker, func(ctx context.Context) error {
		if d.Delete {
			return c.look.client.DeleteGroup(ctx, d.Group, d.DropOffsets)
		}
		return c.look.client.PutGroup(ctx, ours.GroupConfig, theirs.Attributes)
	})
}

func (c *courier) topic(d fsm.Delivery) errand {
	theirs, onBroker := c.look.Topics[d.Topic]
	ours, exists := c.state.Topic(d.Broker, d.Topic)
	e := configErrand(d, exists, onBroker, func(ctx context.Context) error {
		if !d.Delete {
			return c.look.client.PutTopic(ctx, ours.TopicConfig, theirs.Attributes)
		}
		if err := c.look.client.DeleteTopic(ctx, d.Topic); err != nil {
			return err
		}
		c.deleteRemains(ctx, d.Topic)
		return nil
	})
	if d.Delete && d.Stage != fsm.Waiting && !onBroker { // It arrived, and its sender got no further.
		e.write = func(ctx context.Context) error {
			c.deleteRemains(ctx, d.Topic)
			return nil
		}
	}
	return e
}

// deleteRemains removes what outlives a topic's delete on the master: its route, and its
// queues on the slaves, which would return with a failover. It is tried once, since the name
// may soon be another topic's.
func (c *courier) deleteRemains(ctx context.Context, topic string) {
	_, _ = forEach(ctx, c.look.listing.Slaves, func(ctx context.Context, address string) (struct{}, error) {
		ctx, cancel := context.WithTimeout(ctx, slaveTimeout)
		defer cancel()
		slave, err := c.keeper.Pool.Get(ctx, address)
		if err == nil {
			err = slave.DeleteTopic(ctx, topic)
		}
		if err != nil {
			c.log.Warn("a slave keeps the queues of a deleted topic", "slave", address, "topic", topic, "error", err)
		}
		return struct{}{}, nil
	})
	if c.routedElsewhere(topic) {
		return
	}
	if err := c.keeper.Directory.DeleteRoute(ctx, c.look.listing.Cluster, topic); err != nil {
		c.log.Warn("a name server keeps the route of a deleted topic", "topic", topic, "error", err)
	}
}

// routedElsewhere reports whether another broker of the cluster is to keep a topic.
func (c *courier) routedElsewhere(topic string) bool {
	for t := range c.state.TopicsNamed(topic) {
		if b, _ := c.state.Broker(t.Broker); b.Cluster == c.look.listing.Cluster {
			return true
		}
	}
	return false
}

// configErrand repeats a put freely. It never repeats a delete, which would destroy a topic
// that a producer has created since.
func configErrand(d fsm.Delivery, exists, onBroker bool, write func(context.Context) error) errand {
	switch {
	case d.Stage == fsm.Waiting && (exists || d.Delete):
		return errand{from: d, to: staged(d, fsm.Finished, ""), write: write, once: d.Delete}
	case d.Stage == fsm.Waiting || !onBroker:
		return moveTo(d, fsm.Finished, "")
	case d.Stage == fsm.Unconfirmed:
		return errand{from: d, to: d}
	default:
		problem := "the delete may have arrived, but the broker has one of that name; delete it again if you mean to"
		if d.Problem != "" {
			problem += " (" + d.Problem + ")"
		}
		return moveTo(d, fsm.Unconfirmed, problem)
	}
}

// writeBack restores what a broker has lost or missed. What fails is found again next round.
func (w *watcher) writeBack(ctx context.Context, state *fsm.State, l *look, keys []fsm.QueueKey) {
	var configs, queues []fsm.QueueKey
	for _, key := range keys {
		switch {
		case state.Undelivered(key.RowKey):
		case key.Group == "" || key.Topic == "":
			configs = append(configs, key)
		default:
			queues = append(queues, key)
		}
	}
	for _, batch := range [][]fsm.QueueKey{configs, queues} {
		failures, _ := forEach(ctx, batch, func(ctx context.Context, key fsm.QueueKey) (error, error) { return restoreOne(ctx, state, l, key), nil })
		if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
			w.log.Debug("could not write back", "group", batch[i].Group, "topic", batch[i].Topic, "error", failures[i])
		} else if len(batch) > 0 {
			w.log.Info("wrote back what the broker lacked", "records", len(batch))
		}
	}
}

func restoreOne(ctx context.Context, state *fsm.State, l *look, key fsm.QueueKey) error {
	group, hasGroup := state.Group(key.Broker, key.Group)
	topic, hasTopic := state.Topic(key.Broker, key.Topic)
	switch offset := state.Offset(key); {
	case key.Topic == "" && hasGroup:
		return l.client.PutGroup(ctx, group.GroupConfig, l.Groups[key.Group].Attributes)
	case key.Group == "" && hasTopic:
		return l.client.PutTopic(ctx, topic.TopicConfig, l.Topics[key.Topic].Attributes)
	case offset != fsm.NoOffset:
		return restoreOffset(ctx, state, l, key, offset)
	default:
		return nil
	}
}

// restoreOffset leaves alone a queue to which a consumer has come since the poll.
func restoreOffset(ctx context.Context, state *fsm.State, l *look, key fsm.QueueKey, offset int64) error {
	if l.authorship(state, key.Group).Author != fsm.AuthorGantry {
		if now, err := l.client.Consumers(ctx, key.Group); err != nil || len(now.Connections) > 0 {
			return err
		}
	}
	if now, err := l.client.Committed(ctx, key); err == nil && now > max(offset, l.Offsets[key.RowKey].At(key.Queue)) {
		return nil
	}
	return l.client.Commit(ctx, key, offset)
}
