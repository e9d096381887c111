package auth

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// A rule says what an account that is no admin lacks for a request.
type rule func(*Account, *remoting.Command) error

// clientRule is the table of what producers and consumers send.
func clientRule(code remoting.Code) rule {
	switch code {
	case remoting.GetRoute, remoting.EndTransaction:
		return anyAccount
	case remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage, remoting.SendReplyMessage, remoting.SendReplyMessageV2,
		remoting.RecallMessage:
		return maySend
	case remoting.SendMessageBack:
		return group("group")
	case remoting.PullMessage, remoting.LitePullMessage, remoting.QueryConsumerOffset, remoting.UpdateConsumerOffset:
		return mayConsume
	case remoting.GetConsumerList:
		return group("consumerGroup")
	case remoting.Heartbeat:
		return mayJoin
	case remoting.UnregisterClient:
		return mayLeave
	case remoting.LockQueues, remoting.UnlockQueues:
		return mayLock
	case remoting.CheckClientConfig:
		return mayCheckFilter
	case remoting.QueryMessage:
		return topic(Sub)
	case remoting.SearchOffsetByTimestamp, remoting.GetMaxOffset, remoting.GetMinOffset, remoting.GetEarliestStoreTime:
		return topic(Pub | Sub)
	case remoting.ViewMessage: // It names a place in the commit log, and so any topic's message.
		return adminOnly
	default:
		return nil
	}
}

// toolRule is the table of what only admin tools send. A code in neither table is denied, even
// to an admin.
func toolRule(code remoting.Code) rule {
	switch code {
	case remoting.GetClusterInfo:
		return anyAccount
	case remoting.GetTopicConfig, remoting.GetTopicStats:
		return topic(Pub | Sub)
	case remoting.GetConsumeStats:
		return progress("consumerGroup")
	case remoting.GetConsumeTimeSpan:
		return progress("group")
	case remoting.GetConsumerConnections, remoting.GetConsumerRunningInfo:
		return group("consumerGroup")
	case remoting.GetGroupConfig, remoting.GetConsumerStatus, remoting.GetTopicsByConsumer, remoting.GetSubscription:
		return group("group")
	case // Changes.
		remoting.UpdateTopic, remoting.UpdateTopicList, remoting.DeleteTopicInBroker, remoting.DeleteTopicInNameServer,
		remoting.UpdateGroup, remoting.UpdateGroupList, remoting.DeleteGroup, remoting.CloneGroupOffset, remoting.ResetOffset,
		remoting.PutKVConfig, remoting.DeleteKVConfig, remoting.ConsumeMessageDirectly,
		// Whole tables, and whatever else names other accounts' topics, groups or clients.
		remoting.GetAllTopicConfig, remoting.GetAllGroupConfig, remoting.GetAllConsumerOffset, remoting.GetAllDelayOffset,
		remoting.GetAllProducers, remoting.GetAllRequestModes, remoting.GetBrokerConsumeStats, remoting.GetTopicList, remoting.GetTopicsByCluster,
		remoting.GetSystemTopicsFromNameServer, remoting.GetSystemTopicsFromBroker, remoting.GetKVConfig, remoting.GetKVList,
		remoting.GetTopicConsumers, remoting.GetProducerConnections, remoting.QueryConsumeQueue,
		remoting.GetBrokerConfig, remoting.GetBrokerRuntimeInfo, remoting.GetBrokerStatsData:
		return adminOnly
	default:
		return nil
	}
}

// ErrNotAdmin is the refusal of what only an admin may do.
var ErrNotAdmin = errors.New("that needs an admin account")

func anyAccount(*Account, *remoting.Command) error { return nil }
func adminOnly(*Account, *remoting.Command) error  { return ErrNotAdmin }

func topic(anyOf Perm) rule {
	return func(a *Account, request *remoting.Command) error {
		return a.checkTopic(request.Fields.Get("topic"), anyOf)
	}
}

func group(field string) rule {
	return func(a *Account, request *remoting.Command) error { return a.CheckGroup(request.Fields.Get(field)) }
}

// progress also checks the topics that a request names, since the reply has their queues' ends.
func progress(groupField string) rule {
	return func(a *Account, request *remoting.Command) error {
		err := a.CheckGroup(request.Fields.Get(groupField))
		for name := range strings.FieldsFuncSeq(request.Fields.Get("topic")+";"+request.Fields.Get("topicList"), func(r rune) bool { return r == ';' }) {
			err = cmp.Or(err, a.checkTopic(name, Pub|Sub))
		}
		return err
	}
}

func (a *Account) checkTopic(name string, anyOf Perm) error {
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

// maySend checks the topic under both of its keys, since the broker reads one or the other.
func maySend(a *Account, request *remoting.Command) error {
	long, short := request.Fields.Get("topic"), request.Fields.Get("b")
	return cmp.Or(a.checkTopic(cmp.Or(long, short), Pub), a.checkTopic(cmp.Or(short, long), Pub))
}

func mayConsume(a *Account, request *remoting.Command) error {
	return cmp.Or(a.CheckGroup(request.Fields.Get("consumerGroup")), a.checkTopic(request.Fields.Get("topic"), Sub))
}

func mayLeave(a *Account, request *remoting.Command) error {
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
	if err := remoting.UnmarshalBody(request.Body, &parsed); err != nil {
		return parsed, fmt.Errorf("its body cannot be read: %w", err)
	}
	for _, adjust := range adjustments {
		adjust(&parsed)
	}
	request.Body, err = remoting.MarshalBody(parsed)
	return parsed, err
}

func mayJoin(a *Account, request *remoting.Command) error {
	beat, err := readBody(request, (*body.Heartbeat).NameModes)
	for _, consumer := range beat.Consumers {
		err = cmp.Or(err, a.CheckGroup(consumer.Group))
		for _, subscription := range consumer.Subscriptions {
			err = cmp.Or(err, a.checkTopic(subscription.Topic, Sub))
		}
	}
	return err
}

func mayLock(a *Account, request *remoting.Command) error {
	locks, err := readBody[body.LockRequest](request)
	err = cmp.Or(err, a.CheckGroup(locks.Group))
	for _, queue := range locks.Queues {
		err = cmp.Or(err, a.checkTopic(queue.Topic, Sub))
	}
	return err
}

func mayCheckFilter(a *Account, request *remoting.Command) error {
	check, err := readBody[body.FilterCheck](request)
	return cmp.Or(err, a.CheckGroup(check.Group), a.checkTopic(check.Subscription.Topic, Sub))
}
