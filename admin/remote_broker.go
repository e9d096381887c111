package admin

import (
	"fmt"
	"strconv"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// ownBrokerConfig has the settings that mqadmin cannot do without.
const ownBrokerConfig = `autoCreateSubscriptionGroup=true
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

// brokerConfig serves 26.
func (c *call) brokerConfig() (*remoting.Command, error) {
	reply := success(remoting.Field{Key: "version", Value: `{"counter":0,"stateVersion":0,"timestamp":0}`})
	reply.Body = fmt.Appendf(nil, ownBrokerConfig, standaloneCluster, standaloneBroker)
	return reply, nil
}

// runtimeInfo serves 28. mqadmin fails without the message store's figures, which
// are all zero because no message passes through.
func (c *call) runtimeInfo() (*remoting.Command, error) {
	s := c.service
	table := map[string]string{
		"brokerVersion": strconv.Itoa(ProtocolVersion), "brokerVersionDesc": "Gantry-" + s.cfg.Version, "brokerActive": "true",
		"bootTimestamp": strconv.FormatInt(s.started.UnixMilli(), 10),
		"gantryNode":    s.node.Self().ID, "gantryLeader": s.node.Leader(),
		"earliestMessageTimeStamp": "-1", "commitLogDiskRatio": "0.0",
	}
	// The 4.x tool reads one spelling, and the 5.x tool the other.
	for _, rate := range []string{"putTps", "getTransferedTps", "getTransferredTps", "getFoundTps", "getMissTps", "getTotalTps"} {
		table[rate] = "0.0 0.0 0.0"
	}
	for _, count := range []string{
		"sendThreadPoolQueueSize", "pullThreadPoolQueueSize", "ackThreadPoolQueueSize", "pageCacheLockTimeMills",
		"sendThreadPoolQueueHeadWaitTimeMills", "pullThreadPoolQueueHeadWaitTimeMills", "ackThreadPoolQueueHeadWaitTimeMills",
		"msgPutTotalYesterdayMorning", "msgPutTotalTodayMorning", "msgPutTotalTodayNow",
		"msgGetTotalYesterdayMorning", "msgGetTotalTodayMorning", "msgGetTotalTodayNow",
	} {
		table[count] = "0"
	}
	return successWith(body.Table{Table: table})
}

// statsData serves 315 as a broker does for a topic that has had no traffic.
func (c *call) statsData() (*remoting.Command, error) {
	return failure(remoting.SystemError, "The stats <%.64s> <%.512s> not exist", c.Fields.Get("statsName"), c.Fields.Get("statsKey")), nil
}
