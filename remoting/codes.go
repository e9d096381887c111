package remoting

// Code says what a request asks for or how it ended. The two sets of numbers
// overlap; only [Command.Response] tells them apart.
type Code int32

// Request codes, each with the name RocketMQ gives it.
const (
	SendMessage                   Code = 10  // SEND_MESSAGE
	PullMessage                   Code = 11  // PULL_MESSAGE
	QueryMessage                  Code = 12  // QUERY_MESSAGE
	QueryConsumerOffset           Code = 14  // QUERY_CONSUMER_OFFSET
	UpdateConsumerOffset          Code = 15  // UPDATE_CONSUMER_OFFSET
	UpdateTopic                   Code = 17  // UPDATE_AND_CREATE_TOPIC
	UpdateTopicList               Code = 18  // UPDATE_AND_CREATE_TOPIC_LIST
	GetAllTopicConfig             Code = 21  // GET_ALL_TOPIC_CONFIG
	GetBrokerConfig               Code = 26  // GET_BROKER_CONFIG
	GetBrokerRuntimeInfo          Code = 28  // GET_BROKER_RUNTIME_INFO
	SearchOffsetByTimestamp       Code = 29  // SEARCH_OFFSET_BY_TIMESTAMP
	GetMaxOffset                  Code = 30  // GET_MAX_OFFSET
	GetMinOffset                  Code = 31  // GET_MIN_OFFSET
	GetEarliestStoreTime          Code = 32  // GET_EARLIEST_MSG_STORETIME
	ViewMessage                   Code = 33  // VIEW_MESSAGE_BY_ID
	Heartbeat                     Code = 34  // HEART_BEAT
	UnregisterClient              Code = 35  // UNREGISTER_CLIENT
	SendMessageBack               Code = 36  // CONSUMER_SEND_MSG_BACK
	EndTransaction                Code = 37  // END_TRANSACTION
	GetConsumerList               Code = 38  // GET_CONSUMER_LIST_BY_GROUP
	CheckTransaction              Code = 39  // CHECK_TRANSACTION_STATE
	NotifyConsumersChanged        Code = 40  // NOTIFY_CONSUMER_IDS_CHANGED
	LockQueues                    Code = 41  // LOCK_BATCH_MQ
	UnlockQueues                  Code = 42  // UNLOCK_BATCH_MQ
	GetAllConsumerOffset          Code = 43  // GET_ALL_CONSUMER_OFFSET
	GetAllDelayOffset             Code = 45  // GET_ALL_DELAY_OFFSET
	CheckClientConfig             Code = 46  // CHECK_CLIENT_CONFIG
	PutKVConfig                   Code = 100 // PUT_KV_CONFIG
	GetKVConfig                   Code = 101 // GET_KV_CONFIG
	DeleteKVConfig                Code = 102 // DELETE_KV_CONFIG
	GetRoute                      Code = 105 // GET_ROUTEINFO_BY_TOPIC
	GetClusterInfo                Code = 106 // GET_BROKER_CLUSTER_INFO
	UpdateGroup                   Code = 200 // UPDATE_AND_CREATE_SUBSCRIPTIONGROUP
	GetAllGroupConfig             Code = 201 // GET_ALL_SUBSCRIPTIONGROUP_CONFIG
	GetTopicStats                 Code = 202 // GET_TOPIC_STATS_INFO
	GetConsumerConnections        Code = 203 // GET_CONSUMER_CONNECTION_LIST
	GetProducerConnections        Code = 204 // GET_PRODUCER_CONNECTION_LIST
	WipeWritePerm                 Code = 205 // WIPE_WRITE_PERM_OF_BROKER
	GetTopicList                  Code = 206 // GET_ALL_TOPIC_LIST_FROM_NAMESERVER
	DeleteGroup                   Code = 207 // DELETE_SUBSCRIPTIONGROUP
	GetConsumeStats               Code = 208 // GET_CONSUME_STATS
	DeleteTopicInBroker           Code = 215 // DELETE_TOPIC_IN_BROKER
	DeleteTopicInNameServer       Code = 216 // DELETE_TOPIC_IN_NAMESRV
	GetKVList                     Code = 219 // GET_KVLIST_BY_NAMESPACE
	ResetClientOffset             Code = 220 // RESET_CONSUMER_CLIENT_OFFSET
	GetClientConsumerStatus       Code = 221 // GET_CONSUMER_STATUS_FROM_CLIENT
	ResetOffset                   Code = 222 // INVOKE_BROKER_TO_RESET_OFFSET
	GetConsumerStatus             Code = 223 // INVOKE_BROKER_TO_GET_CONSUMER_STATUS
	GetTopicsByCluster            Code = 224 // GET_TOPICS_BY_CLUSTER
	UpdateGroupList               Code = 225 // UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST
	GetTopicConsumers             Code = 300 // QUERY_TOPIC_CONSUME_BY_WHO
	GetConsumeTimeSpan            Code = 303 // QUERY_CONSUME_TIME_SPAN
	GetSystemTopicsFromNameServer Code = 304 // GET_SYSTEM_TOPIC_LIST_FROM_NS
	GetSystemTopicsFromBroker     Code = 305 // GET_SYSTEM_TOPIC_LIST_FROM_BROKER
	GetConsumerRunningInfo        Code = 307 // GET_CONSUMER_RUNNING_INFO
	ConsumeMessageDirectly        Code = 309 // CONSUME_MESSAGE_DIRECTLY
	SendMessageV2                 Code = 310 // SEND_MESSAGE_V2
	CloneGroupOffset              Code = 314 // CLONE_GROUP_OFFSET
	GetBrokerStatsData            Code = 315 // VIEW_BROKER_STATS_DATA
	GetBrokerConsumeStats         Code = 317 // GET_BROKER_CONSUME_STATS
	GetNameServerConfig           Code = 319 // GET_NAMESRV_CONFIG
	SendBatchMessage              Code = 320 // SEND_BATCH_MESSAGE
	QueryConsumeQueue             Code = 321 // QUERY_CONSUME_QUEUE
	SendReplyMessage              Code = 324 // SEND_REPLY_MESSAGE
	SendReplyMessageV2            Code = 325 // SEND_REPLY_MESSAGE_V2
	PushReplyMessage              Code = 326 // PUSH_REPLY_MESSAGE_TO_CLIENT
	AddWritePerm                  Code = 327 // ADD_WRITE_PERM_OF_BROKER
	GetAllProducers               Code = 328 // GET_ALL_PRODUCER_INFO
	GetTopicsByConsumer           Code = 343 // QUERY_TOPICS_BY_CONSUMER
	GetSubscription               Code = 345 // QUERY_SUBSCRIPTION_BY_CONSUMER
	GetTopicConfig                Code = 351 // GET_TOPIC_CONFIG
	GetGroupConfig                Code = 352 // GET_SUBSCRIPTIONGROUP_CONFIG
	UpdateGroupForbidden          Code = 353 // UPDATE_AND_GET_GROUP_FORBIDDEN
	LitePullMessage               Code = 361 // LITE_PULL_MESSAGE
	RecallMessage                 Code = 370 // RECALL_MESSAGE
	QueryAssignment               Code = 400 // QUERY_ASSIGNMENT
	SetRequestMode                Code = 401 // SET_MESSAGE_REQUEST_MODE
	GetAllRequestModes            Code = 402 // GET_ALL_MESSAGE_REQUEST_MODE

	PopMessage              Code = 200050 // POP_MESSAGE
	AckMessage              Code = 200051 // ACK_MESSAGE
	PeekMessage             Code = 200052 // PEEK_MESSAGE
	ChangeInvisibleTime     Code = 200053 // CHANGE_MESSAGE_INVISIBLETIME
	Notification            Code = 200054 // NOTIFICATION
	PopLiteMessage          Code = 200070 // POP_LITE_MESSAGE
	ControlLiteSubscription Code = 200071 // LITE_SUBSCRIPTION_CTL
	NotifyUnsubscribeLite   Code = 200073 // NOTIFY_UNSUBSCRIBE_LITE
	BatchAckMessage         Code = 200151 // BATCH_ACK_MESSAGE
)

// Response codes, each with the name RocketMQ gives it.
const (
	Success              Code = 0   // SUCCESS
	SystemError          Code = 1   // SYSTEM_ERROR
	SystemBusy           Code = 2   // SYSTEM_BUSY
	NotSupported         Code = 3   // REQUEST_CODE_NOT_SUPPORTED
	FlushDiskTimeout     Code = 10  // FLUSH_DISK_TIMEOUT
	SlaveNotAvailable    Code = 11  // SLAVE_NOT_AVAILABLE
	FlushSlaveTimeout    Code = 12  // FLUSH_SLAVE_TIMEOUT
	ServiceNotAvailable  Code = 14  // SERVICE_NOT_AVAILABLE
	NoPermission         Code = 16  // NO_PERMISSION
	TopicNotExist        Code = 17  // TOPIC_NOT_EXIST
	PullNotFound         Code = 19  // PULL_NOT_FOUND
	PullRetryImmediately Code = 20  // PULL_RETRY_IMMEDIATELY
	PullOffsetMoved      Code = 21  // PULL_OFFSET_MOVED
	QueryNotFound        Code = 22  // QUERY_NOT_FOUND
	GroupNotExist        Code = 26  // SUBSCRIPTION_GROUP_NOT_EXIST
	InvalidParameter     Code = 29  // INVALID_PARAMETER
	ConsumerNotOnline    Code = 206 // CONSUMER_NOT_ONLINE
	ConsumeTimeout       Code = 207 // CONSUME_MSG_TIMEOUT
	PollingTimeout       Code = 210 // POLLING_TIMEOUT
)
