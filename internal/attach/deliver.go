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

// attempt is what is to be done about one delivery.
type attempt struct {
	from fsm.Delivery
	// to is what it becomes if there is no write, or if the write succeeds.
	to    fsm.Delivery
	write func(context.Context) error
	// once means that the write must not be repeated, so it is recorded first.
	once bool
}

// deliver writes what is due: groups, then topics, then offsets, since 5.x refuses an
// offset without either.
func (w *watcher) deliver(ctx context.Context, state *fsm.State, p *poll) error {
	c := deliveryPlanner{state: state, poll: p, reconciler: w.reconciler, log: w.log}
	var groups, topics, rows []attempt
	for d := range state.Deliveries(w.name) {
		switch d.Kind() {
		case fsm.SubjectGroup:
			groups = appendAttempt(groups, c.group(d))
		case fsm.SubjectTopic:
			topics = appendAttempt(topics, c.topic(d))
		case fsm.SubjectOffsets:
			a, err := c.row(ctx, d)
			if err != nil {
				return err
			}
			rows = appendAttempt(rows, a)
		}
	}
	for _, attempts := range [][]attempt{groups, topics, rows} {
		for batch := range slices.Chunk(attempts, deliveryBatch) {
			if err := w.runAttempts(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func appendAttempt(attempts []attempt, a attempt) []attempt {
	if a.write == nil && a.to.Stage == a.from.Stage && a.to.Problem == a.from.Problem {
		return attempts
	}
	return append(attempts, a)
}

func (w *watcher) runAttempts(ctx context.Context, attempts []attempt) error {
	attempts, err := w.markSent(ctx, attempts)
	if err != nil {
		return err
	}
	steps, _ := forEach(ctx, attempts, func(ctx context.Context, a attempt) (fsm.DeliveryStep, error) {
		return fsm.DeliveryStep{From: a.from.Stage, To: a.run(ctx)}, nil
	})
	var command fsm.AdvanceDeliveries
	for i, step := range steps {
		if from := attempts[i].from; step.To.Stage != from.Stage || step.To.Problem != from.Problem {
			command.Steps = append(command.Steps, step)
		}
	}
	if len(command.Steps) > 0 {
		_, err = w.reconciler.cfg.Node.Propose(ctx, command)
	}
	return err
}

// markSent leaves out the attempts that another leader, or a later change, has taken over.
func (w *watcher) markSent(ctx context.Context, attempts []attempt) ([]attempt, error) {
	var command fsm.AdvanceDeliveries
	var marked, rest []attempt
	for _, a := range attempts {
		if !a.once {
			rest = append(rest, a)
			continue
		}
		step := fsm.DeliveryStep{From: a.from.Stage, To: staged(a.to, fsm.Sent, "")}
		a.from = step.To
		command.Steps, marked = append(command.Steps, step), append(marked, a)
	}
	if len(marked) == 0 {
		return rest, nil
	}
	result, err := w.reconciler.cfg.Node.Propose(ctx, command)
	for i, a := range marked {
		if !slices.Contains(result.Denied, i) {
			rest = append(rest, a)
		}
	}
	return rest, err
}

// errPartial marks a failure after which some of the write had been done.
var errPartial = errors.New("written in part")

func (a attempt) run(ctx context.Context) fsm.Delivery {
	if a.write == nil {
		return a.to
	}
	switch err := a.write(ctx); {
	case err == nil:
		return staged(a.to, a.to.Stage, "")
	case !a.once, !errors.Is(err, errPartial) && rocketmq.Untouched(err):
		return staged(a.from, fsm.Waiting, err.Error())
	default: // The next poll may tell whether it arrived.
		return staged(a.from, fsm.Sent, err.Error())
	}
}

func staged(d fsm.Delivery, stage fsm.Stage, problem string) fsm.Delivery {
	d.Stage, d.StageMillis, d.Problem = stage, time.Now().UnixMilli(), problem
	return d
}

func moveTo(d fsm.Delivery, stage fsm.Stage, problem string) attempt {
	return attempt{from: d, to: staged(d, stage, problem)}
}

// deliveryPlanner turns deliveries into attempts.
type deliveryPlanner struct {
	state      *fsm.State
	poll       *poll
	reconciler *Reconciler
	log        hclog.Logger
	// settings are nil until the broker has been asked how it resets.
	settings *rocketmq.Settings
	// readers are nil until a topic gets new queues.
	readers map[string][]string
}

func (c *deliveryPlanner) group(d fsm.Delivery) attempt {
	theirs, onBroker := c.poll.Groups[d.Group]
	ours, exists := c.state.Group(d.Broker, d.Group)
	return configAttempt(d, exists, onBroker, func(ctx context.Context) error {
		switch {
		case d.Delete:
			return c.poll.client.DeleteGroup(ctx, d.Group, d.DropOffsets)
		case d.DropOffsets:
			return c.poll.client.DropOffsets(ctx, ours.GroupConfig)
		default:
			return c.poll.client.PutGroup(ctx, ours.GroupConfig, theirs.Attributes)
		}
	})
}

func (c *deliveryPlanner) topic(d fsm.Delivery) attempt {
	_, onBroker := c.poll.Topics[d.Topic]
	ours, exists := c.state.Topic(d.Broker, d.Topic)
	seeds := c.seeds(ours)
	a := configAttempt(d, exists, onBroker, func(ctx context.Context) error {
		if !d.Delete {
			return c.putTopic(ctx, ours, seeds)
		}
		if err := c.poll.client.DeleteTopic(ctx, d.Topic); err != nil {
			return err
		}
		c.deleteRemains(ctx, d.Topic)
		return nil
	})
	if d.Delete && d.Stage != fsm.Waiting && !onBroker { // It arrived, and its sender got no further.
		a.write = func(ctx context.Context) error {
			c.deleteRemains(ctx, d.Topic)
			return nil
		}
	}
	return a
}

// configAttempt repeats a put freely. It never repeats a delete, which would destroy a topic
// that a producer has created since.
func configAttempt(d fsm.Delivery, exists, onBroker bool, write func(context.Context) error) attempt {
	switch {
	case d.Stage == fsm.Waiting && (exists || d.Delete):
		return attempt{from: d, to: staged(d, fsm.Finished, ""), write: write, once: d.Delete}
	case d.Stage == fsm.Waiting || !onBroker:
		return moveTo(d, fsm.Finished, "")
	case d.Stage == fsm.Unconfirmed:
		return attempt{from: d, to: d}
	default:
		problem := "the delete may have arrived, but the broker has one of that name; delete it again if you mean to"
		if d.Problem != "" {
			problem += " (" + d.Problem + ")"
		}
		return moveTo(d, fsm.Unconfirmed, problem)
	}
}

// writeBack restores what a broker has lost or missed. What fails is found again next round.
func (w *watcher) writeBack(ctx context.Context, state *fsm.State, p *poll, keys []fsm.RecordKey) {
	var configs, queues []fsm.RecordKey
	for _, key := range keys {
		switch {
		case state.Undelivered(key.Subject):
		case key.Kind() != fsm.SubjectOffsets:
			configs = append(configs, key)
		default:
			queues = append(queues, key)
		}
	}
	for _, batch := range [][]fsm.RecordKey{configs, queues} {
		failures, _ := forEach(ctx, batch, func(ctx context.Context, key fsm.RecordKey) (error, error) {
			return restoreOne(ctx, state, p, key), nil
		})
		if i := slices.IndexFunc(failures, func(err error) bool { return err != nil }); i >= 0 {
			w.log.Debug("could not write back", "group", batch[i].Group, "topic", batch[i].Topic, "error", failures[i])
		} else if len(batch) > 0 {
			w.log.Info("wrote back what the broker lacked", "records", len(batch))
		}
	}
}

func restoreOne(ctx context.Context, state *fsm.State, p *poll, key fsm.RecordKey) error {
	switch key.Kind() {
	case fsm.SubjectGroup:
		if group, stored := state.Group(key.Broker, key.Group); stored {
			return p.client.PutGroup(ctx, group.GroupConfig, p.Groups[key.Group].Attributes)
		}
	case fsm.SubjectTopic:
		if topic, stored := state.Topic(key.Broker, key.Topic); stored && !p.strands(topic.TopicConfig) {
			return p.client.PutTopic(ctx, topic.TopicConfig, p.Topics[key.Topic].Attributes)
		}
	case fsm.SubjectOffsets:
		if offset := state.Offset(key.QueueKey()); offset != fsm.NoOffset {
			return restoreOffset(ctx, state, p, key.QueueKey(), offset)
		}
	}
	return nil
}

// restoreOffset leaves alone a queue to which a consumer has come since the poll.
func restoreOffset(ctx context.Context, state *fsm.State, p *poll, key fsm.QueueKey, offset int64) error {
	if p.ownership(state, key.Group).Owner != fsm.OwnerGantry {
		if now, err := p.client.Consumers(ctx, key.Group); err != nil || len(now.Connections) > 0 {
			return err
		}
	}
	if now, err := p.client.Committed(ctx, key); err == nil && now > max(offset, p.Offsets[key.RowKey].At(key.Queue)) {
		return nil
	}
	return p.client.Commit(ctx, key, offset)
}
