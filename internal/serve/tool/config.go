package tool

// BrokerSettings are those that mqadmin cannot do without, as a format that takes a cluster and a broker name.
const BrokerSettings = `autoCreateSubscriptionGroup=true
autoCreateTopicEnable=false
brokerClusterName=%s
brokerId=0
brokerName=%s
brokerRole=SYNC_MASTER
fileReservedTime=0
filterServerNums=0
flushDiskType=SYNC_FLUSH
maxMessageSize=0
messageDelayLevel=
msgTraceTopicName=RMQ_SYS_TRACE_TOPIC
slaveReadEnable=false
traceOn=false
traceTopicEnable=false
useTLS=false
`
