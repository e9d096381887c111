package admin

import "github.com/gantrymq/gantry/remoting"

// A handler returns the reply to a call, or an error that errorReply turns into one.
type handler func(*call) (*remoting.Command, error)

// Serve is the table of request codes.
//
// A request whose order on its connection matters is begun here, on the reading
// goroutine. Every other gets a goroutine of its own.
func (s *session) Serve(request *remoting.Request) {
	if s.refusesMisaddressed(request) {
		return
	}
	switch request.Code {
	case remoting.UpdateConsumerOffset:
		s.commitOffset(request)
	case remoting.PullMessage, remoting.LitePullMessage:
		s.pull(request)
	case remoting.Heartbeat:
		s.heartbeat(request)
	case remoting.UnregisterClient:
		s.unregister(request)
	case remoting.QueryConsumerOffset:
		s.queryOffset(request)
	case remoting.GetConsumerList:
		s.hold(request, (*call).consumerList)
	default:
		if handle := clientHandler(request.Code); handle != nil {
			s.spawn(request, handle)
		} else if handle := toolHandler(request.Code); handle != nil {
			s.spawnTool(request, handle)
		} else {
			request.Reply(failure(remoting.NotSupported, "request type %d not supported", request.Code))
		}
	}
}

// clientHandler serves what producers and consumers send.
func clientHandler(code remoting.Code) handler {
	switch code {
	case remoting.GetRoute:
		return (*call).route
	case remoting.CheckClientConfig:
		return (*call).checkClientConfig
	case remoting.SearchOffsetByTimestamp:
		return (*call).searchOffset
	case remoting.GetMaxOffset:
		return afterCommits((*call).maxOffset)
	case remoting.GetMinOffset:
		return (*call).minOffset
	case remoting.GetEarliestStoreTime:
		return (*call).earliestStoreTime
	case remoting.LockQueues:
		return (*call).lockQueues
	case remoting.UnlockQueues:
		return (*call).unlockQueues
	case remoting.SendMessage, remoting.SendMessageV2, remoting.SendBatchMessage, remoting.SendMessageBack:
		return (*call).refuseSend
	default:
		return nil
	}
}

// toolHandler serves what only admin tools send, which is how a fence tells a
// tool's connection from that of a consumer that has not yet sent a heartbeat.
func toolHandler(code remoting.Code) handler {
	switch code {
	case remoting.GetClusterInfo:
		return (*call).clusterInfo
	case remoting.GetBrokerConfig:
		return (*call).brokerConfig
	case remoting.GetBrokerRuntimeInfo:
		return (*call).runtimeInfo
	case remoting.GetBrokerStatsData:
		return (*call).statsData
	case remoting.PutKVConfig:
		return (*call).putSetting
	case remoting.GetKVConfig:
		return (*call).setting
	case remoting.DeleteKVConfig:
		return (*call).deleteSetting
	case remoting.GetKVList:
		return (*call).settings

	case remoting.UpdateTopic:
		return (*call).updateTopic
	case remoting.UpdateTopicList:
		return (*call).updateTopicList
	case remoting.DeleteTopicInBroker:
		return (*call).deleteTopicInBroker
	case remoting.DeleteTopicInNameServer:
		return (*call).deleteTopicInNameServer
	case remoting.GetTopicConfig:
		return (*call).topicConfig
	case remoting.GetAllTopicConfig:
		return (*call).allTopicConfigs
	case remoting.GetTopicList, remoting.GetTopicsByCluster:
		return (*call).topicList
	case remoting.GetSystemTopicsFromNameServer, remoting.GetSystemTopicsFromBroker:
		return (*call).systemTopics
	case remoting.GetTopicStats:
		return (*call).topicStats

	case remoting.UpdateGroup:
		return (*call).updateGroup
	case remoting.UpdateGroupList:
		return (*call).updateGroupList
	case remoting.DeleteGroup:
		return (*call).deleteGroup
	case remoting.GetGroupConfig:
		return (*call).groupConfig
	case remoting.GetAllGroupConfig:
		return (*call).allGroupConfigs

	case remoting.GetConsumerConnections:
		return (*call).consumerConnections
	case remoting.GetProducerConnections:
		return (*call).producerConnections
	case remoting.GetConsumerStatus:
		return (*call).consumerStatus
	case remoting.GetConsumerRunningInfo:
		return (*call).runningInfo

	case remoting.CloneGroupOffset:
		return (*call).cloneOffsets
	case remoting.ResetOffset:
		return (*call).resetOffsets
	case remoting.GetAllConsumerOffset:
		return (*call).allOffsets
	case remoting.GetConsumeStats:
		return (*call).consumeStats
	case remoting.GetBrokerConsumeStats:
		return (*call).brokerConsumeStats
	case remoting.GetTopicConsumers:
		return (*call).topicConsumers
	case remoting.GetTopicsByConsumer:
		return (*call).consumerTopics
	default:
		return nil
	}
}
