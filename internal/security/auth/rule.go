package auth

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// A Rule says what an account that is no admin lacks for a request.
type Rule func(*Account, *remoting.Command) error

// ErrNotAdmin is the refusal of what only an admin may do.
var ErrNotAdmin = errors.New("that needs an admin account")

// AnyAccount needs nothing.
func AnyAccount(*Account, *remoting.Command) error { return nil }

// AdminOnly is for changes, and for whatever names other accounts' topics, groups or clients.
func AdminOnly(*Account, *remoting.Command) error { return ErrNotAdmin }

// OnTopic needs any of some rights on the field topic.
func OnTopic(anyOf Perm) Rule {
	return func(a *Account, request *remoting.Command) error {
		return a.CheckTopic(request.Fields.Get("topic"), anyOf)
	}
}

// OnGroup needs SUB on the group in a field.
func OnGroup(field string) Rule {
	return func(a *Account, request *remoting.Command) error { return a.CheckGroup(request.Fields.Get(field)) }
}

// OnProgress also checks the topics that a request names, since the reply has their queues' ends.
func OnProgress(groupField string) Rule {
	return func(a *Account, request *remoting.Command) error {
		err := a.CheckGroup(request.Fields.Get(groupField))
		for name := range strings.FieldsFuncSeq(request.Fields.Get("topic")+";"+request.Fields.Get("topicList"), func(r rune) bool { return r == ';' }) {
			err = cmp.Or(err, a.CheckTopic(name, Pub|Sub))
		}
		return err
	}
}

// CheckTopic says what a lacks, unless it has any of the rights.
func (a *Account) CheckTopic(name string, anyOf Perm) error {
	if name != "" && a.MayUseTopic(name, anyOf) {
		return nil
	}
	return fmt.Errorf("that needs %s on topic %.300q", map[Perm]string{Pub: "PUB", Sub: "SUB", Pub | Sub: "PUB or SUB"}[anyOf], name)
}

// CheckGroup is MayUseGroup with the reason.
func (a *Account) CheckGroup(name string) error {
	if name != "" && a.MayUseGroup(name) {
		return nil
	}
	return fmt.Errorf("that needs SUB on group %.300q", name)
}

// MaySend checks the topic under both of its keys, since the broker reads one or the other.
func MaySend(a *Account, request *remoting.Command) error {
	long, short := request.Fields.Get("topic"), request.Fields.Get("b")
	return cmp.Or(a.CheckTopic(cmp.Or(long, short), Pub), a.CheckTopic(cmp.Or(short, long), Pub))
}

// MayConsume needs SUB on the group and the topic.
func MayConsume(a *Account, request *remoting.Command) error {
	return cmp.Or(a.CheckGroup(request.Fields.Get("consumerGroup")), a.CheckTopic(request.Fields.Get("topic"), Sub))
}

// MayLeave needs SUB on a consumer's group.
func MayLeave(a *Account, request *remoting.Command) error {
	if name := request.Fields.Get("consumerGroup"); name != "" {
		return a.CheckGroup(name)
	}
	return nil
}

// readBody replaces a request's body with what was read from it. A broker's JSON parser is
// more lenient about names, and must not find something there that was never checked.
func readBody[Body any](request *remoting.Command, adjustments ...func(*Body)) (parsed Body, err error) {
	const most = 1 << 20
	if len(request.Body) > most {
		return parsed, fmt.Errorf("its body has more than %d bytes", most)
	}
	if err := fastjson.Unmarshal(request.Body, &parsed); err != nil {
		return parsed, fmt.Errorf("its body cannot be read: %w", err)
	}
	for _, adjust := range adjustments {
		adjust(&parsed)
	}
	request.Body, err = fastjson.Marshal(parsed)
	return parsed, err
}

// MayJoin needs SUB on a heartbeat's groups and topics.
func MayJoin(a *Account, request *remoting.Command) error {
	beat, err := readBody(request, (*body.Heartbeat).NameModes)
	for _, consumer := range beat.Consumers {
		err = cmp.Or(err, a.CheckGroup(consumer.Group))
		for _, subscription := range consumer.Subscriptions {
			err = cmp.Or(err, a.CheckTopic(subscription.Topic, Sub))
		}
	}
	return err
}

// MayLock needs SUB on the group and the queues' topics.
func MayLock(a *Account, request *remoting.Command) error {
	locks, err := readBody[body.LockRequest](request)
	err = cmp.Or(err, a.CheckGroup(locks.Group))
	for _, queue := range locks.Queues {
		err = cmp.Or(err, a.CheckTopic(queue.Topic, Sub))
	}
	return err
}

// MayCheckFilter needs SUB on the group and the topic in the body.
func MayCheckFilter(a *Account, request *remoting.Command) error {
	check, err := readBody[body.FilterCheck](request)
	return cmp.Or(err, a.CheckGroup(check.Group), a.CheckTopic(check.Subscription.Topic, Sub))
}
