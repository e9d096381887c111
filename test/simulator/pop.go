package simulator

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// popping is a pop, and what it has gathered.
type popping struct {
	Call
	popMillis int64
	messages  []*Message
	rest      int64
	// starts and offsets have an entry for each queue that gave messages.
	starts, offsets []string
}

func (p *popping) invisible() time.Duration {
	return time.Duration(p.number("invisibleTime")) * time.Millisecond
}

func (p *popping) retryTopic() string { return fsm.RetryTopic(p.Group() + "_" + p.Topic()) }

// pop is the log engine without its buffer. It never waits, and a slave hands out nothing.
func (r *Replica) pop(x *exchange) *remoting.Command {
	if refused := r.admitPop(x); refused != nil {
		return refused
	}
	p := &popping{Call: x.Call, popMillis: r.nowMillis()}
	for topic, expression := range map[string]string{p.Topic(): cmp.Or(p.Fields.Get("exp"), "*"), p.retryTopic(): "*"} {
		r.clients.pullers[OffsetKey{Group: p.Group(), Topic: topic}] = body.Subscription{Topic: topic, ExpressionType: "TAG", Expression: expression, Version: p.popMillis}
	}
	if r.leads {
		for _, queue := range r.queuesToPop(p) {
			r.popQueue(p, OffsetKey{p.Group(), queue.topic, queue.id})
		}
	}
	if len(p.messages) == 0 {
		return refusal(remoting.PollingTimeout, "NO_MESSAGE_IN_QUEUE")
	}
	reviveQueue := "0"
	if p.flag("order") {
		reviveQueue = orderedReviveQueue
	}
	return &remoting.Command{Remark: "FOUND", Body: encodeRecords(p.messages), Fields: remoting.Fields{
		field("popTime", p.popMillis), field("invisibleTime", p.number("invisibleTime")), field("reviveQid", reviveQueue), field("restNum", p.rest),
		field("startOffsetInfo", strings.Join(p.starts, ";")), field("msgOffsetInfo", strings.Join(p.offsets, ";")),
	}}
}

func (r *Replica) admitPop(x *exchange) *remoting.Command {
	switch topic, found := r.topics.configs[x.Topic()]; {
	case x.vip:
		return unsupported(x)
	case x.number("maxMsgNums") > maxPulled:
		return refusal(remoting.InvalidParameter, "pop message's num is greater than 32")
	case r.cfg.NoTimerWheel:
		return refusal(remoting.SystemError, "pop message is forbidden because timerWheelEnable is false")
	case !found:
		return refusal(remoting.TopicNotExist, "topic[%s] not exist, apply first please!", x.Topic())
	case !topic.Readable():
		return refusal(remoting.NoPermission, "the topic[%s] peeking message is forbidden", topic.Name)
	case x.queue().id >= topic.ReadQueues:
		return refusal(remoting.InvalidParameter, "queueId[%d] is illegal, topic:[%s]", x.queue().id, topic.Name)
	}
	if group, found := r.findGroup(x.Group()); !found {
		return refusal(remoting.GroupNotExist, "subscription group [%s] does not exist", x.Group())
	} else if !group.ConsumeEnable {
		return refusal(remoting.NoPermission, "subscription group no permission, %s", group.Name)
	}
	return nil
}

// queuesToPop returns them in a random order, so that none starves.
func (r *Replica) queuesToPop(p *popping) (queues []queueKey) {
	for id := range r.topics.configs[p.Topic()].ReadQueues {
		if wanted := p.queue().id; wanted < 0 || wanted == id {
			queues = append(queues, queueKey{p.Topic(), id})
		}
	}
	if retries := p.retryTopic(); !p.flag("order") {
		if r.store.queue(queueKey{retries, 0}).max() > 0 { // A new master may have the retries and lack their topic.
			r.ensurePopRetryTopic(p.Group(), retries)
		}
		for id := range r.topics.configs[retries].ReadQueues {
			queues = append(queues, queueKey{retries, id})
		}
	}
	rand.Shuffle(len(queues), func(i, j int) { queues[i], queues[j] = queues[j], queues[i] })
	return queues
}

func (r *Replica) ensurePopRetryTopic(group, topic string) {
	if _, found := r.topics.configs[topic]; !found {
		r.putTopic(fsm.NewTopicConfig(topic, 1))
		key := OffsetKey{group, topic, 0}
		r.offsets[key] = max(0, r.offsets[key])
	}
}

// popStart takes a waiting reset, and stores an offset where the group has none.
func (r *Replica) popStart(p *popping, key OffsetKey, q *queue) int64 {
	const fromOldest = 0
	offset := r.committed(key)
	if _, found := r.resets[key]; found {
		delete(r.resets, key)
		delete(r.batches, key)
	}
	switch {
	case offset >= 0:
	case p.number("initMode") == fromOldest || isRetryTopic(key.Topic) || q.min == 0 && q.at(0) != nil:
		offset = q.min
	default:
		offset = q.max() - 1
	}
	r.offsets[key] = min(max(offset, q.min), q.max())
	return r.offsets[key]
}

func isRetryTopic(topic string) bool { return strings.HasPrefix(topic, fsm.RetryTopic("")) }

func (r *Replica) popQueue(p *popping, key OffsetKey) {
	q := r.store.queue(queueKey{key.Topic, key.Queue})
	start, room := r.popStart(p, key, q), p.number("maxMsgNums")-int64(len(p.messages))
	if p.flag("order") && r.batches[key].blocks() {
		return
	} else if room <= 0 {
		p.rest += q.max() - start
		return
	}
	read := q.read(start, room, p.Fields.Get("exp"))
	if p.rest += q.max() - read.next; !p.flag("order") || len(read.messages) == 0 {
		r.offsets[key] = read.next
	} else {
		r.batches[key] = newOrderedBatch(p, read.messages)
	}
	var offsets []string
	for _, m := range read.messages {
		if offsets = append(offsets, fmt.Sprint(m.Offset)); !p.flag("order") {
			r.deliver(p, key, m)
		}
		if key.Topic != p.Topic() { // A retry goes out under its first topic, with a receipt that tells.
			renamed := *m
			renamed.Topic = p.Topic()
			renamed.setProperty("POP_CK", fmt.Sprintf("%d %d %d 0 1 %s %d %d", start, p.popMillis, p.number("invisibleTime"), r.cfg.Name, key.Queue, m.Offset))
			m = &renamed
		}
		p.messages = append(p.messages, m)
	}
	if label := fmt.Sprint("0 ", key.Queue); offsets != nil {
		if isRetryTopic(key.Topic) {
			label = fmt.Sprint("1 ", key.Queue)
		}
		p.starts, p.offsets = append(p.starts, fmt.Sprint(label, " ", start)), append(p.offsets, label+" "+strings.Join(offsets, ","))
	}
}

// deliver arranges for a message to come back unless it is acknowledged.
func (r *Replica) deliver(p *popping, key OffsetKey, m *Message) {
	d := &deferral{retry: *m, key: key, delivered: m, popMillis: p.popMillis}
	if !isRetryTopic(key.Topic) {
		d.retry.Topic = p.retryTopic()
	}
	d.retry.Queue, d.retry.BornHost, d.retry.ReconsumeTimes = 0, r.Addr(), m.ReconsumeTimes+1
	d.retry.setProperty("1ST_POP_TIME", cmp.Or(m.Property("1ST_POP_TIME"), fmt.Sprint(p.popMillis)))
	d.retry.setProperty("ORIGIN_GROUP", key.Group)
	r.broker.unacked[groupMessage{key.Group, m}] = d
	r.postpone(p.invisible(), d)
}
