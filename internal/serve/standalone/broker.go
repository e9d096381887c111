package standalone

import (
	"fmt"
	"strconv"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/serve/wire"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// brokerSettings are those that mqadmin cannot do without, as a format that takes a cluster and a broker name.
const brokerSettings = `autoCreateSubscriptionGroup=true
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

// BrokerConfig serves GET_BROKER_CONFIG.
func (s *Session) BrokerConfig(*session.Call) (*remoting.Command, error) {
	reply := wire.Success(remoting.Field{Key: "version", Value: `{"counter":0,"stateVersion":0,"timestamp":0}`})
	reply.Body = fmt.Appendf(nil, brokerSettings, admin.DefaultCluster, brokerName)
	return reply, nil
}

// RuntimeInfo serves GET_BROKER_RUNTIME_INFO. mqadmin fails without the message store's figures, which
// are all zero because no message passes through.
func (s *Session) RuntimeInfo(*session.Call) (*remoting.Command, error) {
	table := map[string]string{
		"brokerVersion": strconv.Itoa(wire.ProtocolVersion), "brokerVersionDesc": "Gantry-" + s.cfg.Version, "brokerActive": "true",
		"bootTimestamp": strconv.FormatInt(s.Host.Started.UnixMilli(), 10),
		"gantryNode":    s.Node.Self().ID, "gantryLeader": s.Node.Leader(),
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
	return wire.SuccessWith(body.Table{Table: table})
}

// StatsData serves VIEW_BROKER_STATS_DATA as a broker does for a topic that has had no traffic.
func (s *Session) StatsData(c *session.Call) (*remoting.Command, error) {
	return wire.Failure(remoting.SystemError, "The stats <%.64s> <%.512s> not exist", c.Fields.Get("statsName"), c.Fields.Get("statsKey")), nil
}
