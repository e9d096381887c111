package simulator

import (
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Bits of a pull's sysFlag.
const (
	pullCommits    = 1
	pullMaySuspend = 2
	pullSubscribes = 4
)

// A pull returns at most so many messages, and looks at most at so many entries.
const (
	maxPulled  = 32
	maxScanned = 800
)

// heldPull is a long poll that waits for a message at an offset.
type heldPull struct {
	exchange *exchange
	queue    queueKey
	offset   int64
	timer    *time.Timer
}

// reading is what the store has for a pull.
type reading struct {
	code remoting.Code
	// status is RocketMQ's GetMessageStatus.
	status   string
	next     int64
	messages []*Message
}

func (r *Replica) pull(x *exchange) *remoting.Command {
	if x.vip {
		return unsupported(x)
	}
	if !r.leads && r.version == V5 && !r.cfg.SlaveRead {
		return rejected()
	}
	return r.tryPull(x, true)
}

// tryPull commits and suspends only when the pull arrives, and not when it is woken.
func (r *Replica) tryPull(x *exchange, arriving bool) *remoting.Command {
	group, refused := r.admitPull(x)
	if refused != nil {
		return refused
	}
	base, refused := r.logicalBase(x)
	if refused != nil {
		return refused
	}
	expression, refused := r.pullFilter(x, group)
	if refused != nil {
		return refused
	}
	key, flags, offset := x.offsetKey(), x.number("sysFlag"), x.number("queueOffset")-base
	q := r.store.queue(x.queue())
	read := q.read(offset, x.number("maxMsgNums"), expression)
	if target, found := r.resets[key]; found {
		delete(r.resets, key)
		read = reading{code: remoting.PullOffsetMoved, status: "OFFSET_RESET", next: target}
	} else if !r.leads && read.code == remoting.PullOffsetMoved {
		read.code, read.next = remoting.PullRetryImmediately, offset
	}
	if r.mapped(x) && read.code != remoting.Success {
		if read.status = ""; offset >= q.max() {
			read.code = remoting.PullNotFound
		}
	}
	r.pulled[key] = read.next
	if arriving && flags&pullCommits != 0 && (r.leads || r.version == V5) {
		r.offsets[key] = x.number("commitOffset") // Unlike 15, this is not mapped for a static topic.
	}
	if arriving && flags&pullMaySuspend != 0 && read.code == remoting.PullNotFound {
		r.holdPull(x, offset)
		return nil
	}
	suggested := int64(0)
	if r.cfg.SlaveRead && r.cfg.NoMessageInMemory && read.code == remoting.Success && read.next < q.max() {
		suggested = group.BrokerIDWhenSlow
	}
	reply := &remoting.Command{Code: read.code, Remark: read.status, Body: encodeRecords(read.messages), Fields: remoting.Fields{
		field("nextBeginOffset", base+read.next), field("minOffset", base+q.min), field("maxOffset", base+q.max()), field("suggestWhichBrokerId", suggested),
	}}
	if r.version == V5 {
		reply.Fields = append(reply.Fields, field("topicSysFlag", r.topics.configs[key.Topic].SysFlag), field("groupSysFlag", group.SysFlag))
	}
	if r.mapped(x) {
		reply.Fields = append(reply.Fields, field("offsetDelta", base))
	}
	return reply
}

func (r *Replica) admitPull(x *exchange) (fsm.GroupConfig, *remoting.Command) {
	group, found := r.findGroup(x.Group())
	if !found {
		return group, refusal(remoting.GroupNotExist, "subscription group [%s] does not exist", x.Group())
	}
	switch topic, found := r.topics.configs[x.Topic()]; {
	case !group.ConsumeEnable:
		return group, r.forbidden(2, "subscription group no permission, "+group.Name)
	case !found:
		return group, refusal(remoting.TopicNotExist, "topic[%s] not exist, apply first please!", x.Topic())
	case !topic.Readable():
		return group, r.forbidden(3, "the topic["+topic.Name+"] pulling message is forbidden")
	case x.queue().id < 0 || x.queue().id >= topic.ReadQueues:
		return group, refusal(r.invalid(), "queueId[%d] is illegal, topic:[%s]", x.queue().id, topic.Name)
	default:
		return group, nil
	}
}

// forbidden takes RocketMQ's ForbiddenType.
func (r *Replica) forbidden(kind int, remark string) *remoting.Command {
	return &remoting.Command{Code: remoting.NoPermission, Remark: remark, Fields: byVersion(r.version, nil, remoting.Fields{field("forbiddenType", kind)})}
}

// pullFilter returns the tags that a pull asks for, or else those of its group's heartbeat.
func (r *Replica) pullFilter(x *exchange, group fsm.GroupConfig) (string, *remoting.Command) {
	if x.number("sysFlag")&pullSubscribes != 0 {
		expression := x.Fields.Get("subscription")
		r.clients.pullers[x.offsetKey().row()] = body.Subscription{Topic: x.Topic(), ExpressionType: "TAG", Expression: expression, Version: r.nowMillis()}
		return expression, nil
	}
	online := r.clients.consumers[group.Name]
	if online == nil {
		return "", refusal(subscriptionNotExist, "the consumer's group info not exist")
	}
	switch subscription, found := online.subscriptions[x.Topic()]; {
	case !group.BroadcastEnable && online.mode.MessageModel == body.Broadcasting:
		return "", r.forbidden(4, "the consumer group["+group.Name+"] can not consume by broadcast way")
	case !found:
		return "", refusal(subscriptionNotExist, "the consumer's subscription not exist")
	case subscription.Version < x.number("subVersion"):
		return "", refusal(subscriptionNotLatest, "the consumer's subscription not latest")
	default:
		return subscription.Expression, nil
	}
}

func (q *queue) read(offset, most int64, expression string) reading {
	switch {
	case q.max() == 0 && offset == 0:
		return reading{code: remoting.PullNotFound, status: "NO_MESSAGE_IN_QUEUE"}
	case q.max() == 0:
		return reading{code: remoting.PullOffsetMoved, status: "NO_MESSAGE_IN_QUEUE"}
	case offset < q.min:
		return reading{code: remoting.PullOffsetMoved, status: "OFFSET_TOO_SMALL", next: q.min}
	case offset == q.max():
		return reading{code: remoting.PullNotFound, status: "OFFSET_OVERFLOW_ONE", next: offset}
	case offset > q.max():
		return reading{code: remoting.PullOffsetMoved, status: "OFFSET_OVERFLOW_BADLY", next: q.max()}
	}
	read := reading{code: remoting.PullRetryImmediately, status: "NO_MATCHED_MESSAGE", next: offset}
	for room := min(max(most, 1), maxPulled); room > 0 && read.next < min(q.max(), offset+maxScanned); read.next++ {
		if m := q.at(read.next); m == nil {
			read.status = "MESSAGE_WAS_REMOVING"
		} else if hasTag(expression, m) {
			read.code, read.status, read.messages = remoting.Success, "FOUND", append(read.messages, m)
			room--
		}
	}
	return read
}

func hasTag(expression string, m *Message) bool {
	return expression == "" || expression == "*" ||
		slices.ContainsFunc(strings.Split(expression, "||"), func(tag string) bool { return strings.TrimSpace(tag) == m.Property("TAGS") })
}

func (r *Replica) holdPull(x *exchange, offset int64) {
	held := &heldPull{exchange: x, queue: x.queue(), offset: offset}
	held.timer = time.AfterFunc(time.Duration(x.number("suspendTimeoutMillis"))*time.Millisecond, func() {
		x.resume(func() { r.finishPulls(func(p *heldPull) bool { return p == held }) })
	})
	r.pulls = append(r.pulls, held)
}

// wakePulls answers those whose queue has grown past their offset. A reset or a truncation wakes none.
func (r *Replica) wakePulls() {
	r.finishPulls(func(p *heldPull) bool { return r.store.queue(p.queue).max() > p.offset })
}

func (r *Replica) finishPulls(due func(*heldPull) bool) {
	r.pulls = slices.DeleteFunc(r.pulls, func(p *heldPull) bool {
		if !due(p) {
			return false
		}
		p.timer.Stop()
		p.exchange.answer(r.tryPull(p.exchange, false))
		return true
	})
}

// HeldPulls counts the long polls that wait.
func (r *Replica) HeldPulls() int {
	defer r.cluster.lock()()
	return len(r.pulls)
}
