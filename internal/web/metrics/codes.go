package metrics

import (
	"slices"
	"strconv"

	"github.com/gantrymq/gantry/remoting"
)

// otherCode is the label of every code that is not listed here. Peers choose the codes, and
// would otherwise choose how many series there are.
const otherCode = "other"

// requestCodes and replyCodes are sorted.
var requestCodes = [...]remoting.Code{
	remoting.SendMessage, remoting.PullMessage, remoting.QueryMessage, remoting.QueryConsumerOffset, remoting.UpdateConsumerOffset,
	remoting.UpdateTopic, remoting.UpdateTopicList, remoting.GetAllTopicConfig, remoting.GetBrokerConfig,
	remoting.GetBrokerRuntimeInfo, remoting.SearchOffsetByTimestamp, remoting.GetMaxOffset, remoting.GetMinOffset,
	remoting.GetEarliestStoreTime, remoting.ViewMessage, remoting.Heartbeat, remoting.UnregisterClient, remoting.SendMessageBack,
	remoting.EndTransaction, remoting.GetConsumerList, remoting.CheckTransaction, remoting.NotifyConsumersChanged,
	remoting.LockQueues, remoting.UnlockQueues, remoting.GetAllConsumerOffset, remoting.GetAllDelayOffset,
	remoting.CheckClientConfig, remoting.PutKVConfig, remoting.GetKVConfig, remoting.DeleteKVConfig, remoting.GetRoute,
	remoting.GetClusterInfo, remoting.UpdateGroup, remoting.GetAllGroupConfig, remoting.GetTopicStats,
	remoting.GetConsumerConnections, remoting.GetProducerConnections, remoting.GetTopicList, remoting.DeleteGroup,
	remoting.GetConsumeStats, remoting.DeleteTopicInBroker, remoting.DeleteTopicInNameServer, remoting.GetKVList,
	remoting.ResetClientOffset, remoting.GetClientConsumerStatus, remoting.ResetOffset, remoting.GetConsumerStatus,
	remoting.GetTopicsByCluster, remoting.UpdateGroupList, remoting.GetTopicConsumers, remoting.GetConsumeTimeSpan,
	remoting.GetSystemTopicsFromNameServer, remoting.GetSystemTopicsFromBroker, remoting.GetConsumerRunningInfo,
	remoting.ConsumeMessageDirectly, remoting.SendMessageV2, remoting.CloneGroupOffset, remoting.GetBrokerStatsData,
	remoting.GetBrokerConsumeStats, remoting.SendBatchMessage, remoting.QueryConsumeQueue, remoting.SendReplyMessage,
	remoting.SendReplyMessageV2, remoting.PushReplyMessage, remoting.GetAllProducers, remoting.GetTopicsByConsumer,
	remoting.GetSubscription, remoting.GetTopicConfig, remoting.GetGroupConfig, remoting.LitePullMessage, remoting.RecallMessage,
	remoting.GetAllRequestModes,
}

// The numbers are replies that only a relayed broker sends: a send's timeouts and refusals,
// a pull's stale subscription, and flow control.
var replyCodes = [...]remoting.Code{
	remoting.Success, remoting.SystemError, remoting.SystemBusy, remoting.NotSupported, 10, 11, 12, 13,
	remoting.ServiceNotAvailable, remoting.NoPermission, remoting.TopicNotExist, remoting.PullNotFound,
	remoting.PullRetryImmediately, remoting.PullOffsetMoved, remoting.QueryNotFound, 24, 25, remoting.GroupNotExist,
	remoting.InvalidParameter, remoting.ConsumerNotOnline, remoting.ConsumeTimeout, 215,
}

// placeOf returns a code's index, or len(codes) for one that is not listed.
func placeOf(codes []remoting.Code, code remoting.Code) int {
	if i, listed := slices.BinarySearch(codes, code); listed {
		return i
	}
	return len(codes)
}

func labelAt(codes []remoting.Code, place int) string {
	if place == len(codes) {
		return otherCode
	}
	return strconv.Itoa(int(codes[place]))
}
