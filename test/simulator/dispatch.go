package simulator

import "github.com/gantrymq/gantry/remoting"

// handler is a broker's part in one request code.
type handler struct {
	serve func(*Replica, *exchange) *remoting.Command
	// since5 marks a request that 4.9 lacks.
	since5 bool
	// notOnSlave4 marks one that a 4.9 slave refuses. A 5.5 slave carries it out.
	notOnSlave4 bool
}

var handlers = map[remoting.Code]handler{
	remoting.SendMessage:      {serve: (*Replica).send},
	remoting.SendMessageV2:    {serve: (*Replica).send},
	remoting.SendBatchMessage: {serve: (*Replica).send},
	remoting.SendMessageBack:  {serve: (*Replica).sendBack},
	remoting.PullMessage:      {serve: (*Replica).pull},
	remoting.LitePullMessage:  {serve: (*Replica).pull, since5: true},
	remoting.PopMessage:       {serve: (*Replica).pop, since5: true},
	remoting.AckMessage:       {serve: (*Replica).ack, since5: true},

	remoting.GetMinOffset:            {serve: (*Replica).minOffset},
	remoting.GetMaxOffset:            {serve: (*Replica).maxOffset},
	remoting.SearchOffsetByTimestamp: {serve: (*Replica).searchOffset},
	remoting.GetEarliestStoreTime:    {serve: (*Replica).earliestStoreTime},
	remoting.ViewMessage:             {serve: (*Replica).viewMessage},
	remoting.QueryMessage:            {serve: (*Replica).queryMessages},
	remoting.GetTopicStats:           {serve: (*Replica).topicStats},
	remoting.GetConsumeTimeSpan:      {serve: (*Replica).timeSpans},
	cleanExpiredQueues:               {serve: (*Replica).cleanExpiredQueues},

	remoting.QueryConsumerOffset:  {serve: (*Replica).queryOffset},
	remoting.UpdateConsumerOffset: {serve: (*Replica).updateOffset},
	remoting.GetAllConsumerOffset: {serve: (*Replica).allOffsets},
	remoting.CloneGroupOffset:     {serve: (*Replica).cloneOffsets},
	remoting.GetConsumeStats:      {serve: (*Replica).consumeStats},
	remoting.GetTopicConsumers:    {serve: (*Replica).topicConsumers},
	remoting.ResetOffset:          {serve: (*Replica).resetOffset},

	remoting.UpdateTopic:               {serve: (*Replica).updateTopic, notOnSlave4: true},
	remoting.UpdateTopicList:           {serve: (*Replica).updateTopics, since5: true},
	remoting.DeleteTopicInBroker:       {serve: (*Replica).deleteTopicInBroker, notOnSlave4: true},
	remoting.GetTopicConfig:            {serve: (*Replica).topicConfig, since5: true},
	remoting.GetAllTopicConfig:         {serve: (*Replica).allTopics},
	remoting.GetSystemTopicsFromBroker: {serve: (*Replica).systemTopicList},
	updateStaticTopic:                  {serve: (*Replica).updateStaticTopic, since5: true},

	remoting.UpdateGroup:       {serve: (*Replica).updateGroup, notOnSlave4: true},
	remoting.UpdateGroupList:   {serve: (*Replica).updateGroups, since5: true},
	remoting.DeleteGroup:       {serve: (*Replica).deleteGroupInBroker, notOnSlave4: true},
	remoting.GetGroupConfig:    {serve: (*Replica).groupConfig, since5: true},
	remoting.GetAllGroupConfig: {serve: (*Replica).allGroups},

	remoting.Heartbeat:              {serve: (*Replica).heartbeat},
	remoting.UnregisterClient:       {serve: (*Replica).unregisterClient},
	remoting.CheckClientConfig:      {serve: (*Replica).checkClientConfig},
	remoting.GetConsumerList:        {serve: (*Replica).consumerList},
	remoting.GetConsumerConnections: {serve: (*Replica).consumerConnections},
	remoting.GetProducerConnections: {serve: (*Replica).producerConnections},
	remoting.GetSubscription:        {serve: (*Replica).subscriptionOfGroup, since5: true},
	remoting.LockQueues:             {serve: (*Replica).lockQueues},
	remoting.UnlockQueues:           {serve: (*Replica).unlockQueues},
	remoting.GetConsumerStatus:      {serve: (*Replica).consumerStatus},
	remoting.GetConsumerRunningInfo: {serve: (*Replica).runningInfo},
	remoting.ConsumeMessageDirectly: {serve: (*Replica).consumeDirectly},

	remoting.GetBrokerConfig:      {serve: (*Replica).settings},
	remoting.GetBrokerRuntimeInfo: {serve: (*Replica).runtimeInfo},
	remoting.GetBrokerStatsData:   {serve: (*Replica).statsData},
	remoting.GetAllRequestModes:   {serve: (*Replica).requestModes, since5: true},
}

func (r *Replica) dispatch(x *exchange) *remoting.Command {
	switch h, known := handlers[x.Code]; {
	case !known || h.since5 && r.version == V4:
		return unsupported(x)
	case h.notOnSlave4 && r.version == V4 && !r.leads:
		return refusal(remoting.SystemError, "Can't modify topic or subscription group from slave broker, please execute it from master broker.")
	default:
		return h.serve(r, x)
	}
}

// rejected is how a 5.5 slave answers what only a master serves.
func rejected() *remoting.Command {
	return refusal(remoting.SystemBusy, "[REJECTREQUEST]system busy, start flow control for a while")
}

// invalid is the code of a bad argument.
func (r *Replica) invalid() remoting.Code {
	return byVersion(r.version, remoting.SystemError, remoting.InvalidParameter)
}
