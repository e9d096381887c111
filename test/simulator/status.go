package simulator

import (
	"cmp"
	"fmt"
	"net/netip"
	"strings"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

func (r *Replica) role() string {
	switch {
	case !r.leads:
		return "SLAVE"
	case r.cfg.Controller:
		return "SYNC_MASTER"
	default:
		return "ASYNC_MASTER"
	}
}

// settings gives those that the simulator acts on.
func (r *Replica) settings(*exchange) *remoting.Command {
	address := netip.MustParseAddrPort(r.Addr())
	reservedHours := 72
	if r.cfg.NoReservedTime {
		reservedHours = 0
	}
	const delayLevels = 18
	level := fmt.Sprintf("%ds ", max(1, (r.cfg.RetryDelay+time.Second-1)/time.Second))
	settings := remoting.Fields{
		field("messageDelayLevel", strings.TrimSpace(strings.Repeat(level, delayLevels))),
		field("brokerClusterName", ClusterName), field("brokerName", r.cfg.Name), field("brokerId", r.id()), field("brokerRole", r.role()),
		field("brokerIP1", address.Addr().String()), field("listenPort", int(address.Port())), field("brokerPermission", permRead|permWrite),
		field("autoCreateTopicEnable", !r.cfg.NoAutoCreateTopic), field("autoCreateSubscriptionGroup", !r.cfg.NoAutoCreateGroup),
		field("fileReservedTime", reservedHours), field("slaveReadEnable", r.cfg.SlaveRead), field("enableDLegerCommitLog", r.cfg.Controller && r.version == V4),
	}
	if r.version == V5 {
		settings = append(settings, field("enableControllerMode", r.cfg.Controller), field("timerWheelEnable", !r.cfg.NoTimerWheel),
			field("useServerSideResetOffset", r.resetsOnServer()),
			field("enableRetryTopicV2", false), field("retrieveMessageFromPopRetryTopicV1", true), field("popConsumerKVServiceEnable", false))
	}
	reply := success()
	for _, setting := range settings {
		reply.Body = fmt.Appendf(reply.Body, "%s=%s\n", setting.Key, cmp.Or(r.cfg.Reported.Get(setting.Key), setting.Value))
	}
	return reply
}

func (r *Replica) runtimeInfo(*exchange) *remoting.Command {
	table := map[string]string{
		"brokerVersionDesc":   byVersion(r.version, "V4_9_7", "V5_5_0"),
		"bootTimestamp":       fmt.Sprint(r.bootMillis),
		"commitLogMaxOffset":  fmt.Sprint(r.store.end()),
		"dispatchBehindBytes": "0",
	}
	if r.version == V4 {
		table["brokerVersion"] = fmt.Sprint(r.version.ordinal())
	} else {
		table["brokerActive"] = fmt.Sprint(r.leads)
	}
	return withBody(body.Table{Table: table})
}

// statsData answers as a broker that has counted nothing.
func (r *Replica) statsData(x *exchange) *remoting.Command {
	return refusal(remoting.SystemError, "The stats <%s> <%s> not exist", x.Fields.Get("statsName"), x.Fields.Get("statsKey"))
}

// requestModes answers as a broker on which no group is set to POP.
func (r *Replica) requestModes(*exchange) *remoting.Command {
	return &remoting.Command{Body: []byte(`{"messageRequestModeMap":{}}`)}
}
