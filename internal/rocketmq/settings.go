package rocketmq

import (
	"context"
	"strings"

	"github.com/gantrymq/gantry/remoting"
)

// Settings are the parts of a broker's live config that Gantry acts on.
type Settings struct {
	Broker string
	// Master changes with an election too.
	Master bool
	// ResetsOnServer means that the broker can move a live consumer to any offset.
	ResetsOnServer bool

	// PopsByKV means that it keeps POP deliveries in RocksDB, not in its log.
	PopsByKV bool

	reservedHours, delayLevels       string
	requestMode, sharedQueues        string
	createsGroups, readsRetryTopicV1 bool
}

// Settings asks for GET_BROKER_CONFIG.
func (c *Client) Settings(ctx context.Context) (Settings, error) {
	reply, err := c.call(ctx, request(remoting.GetBrokerConfig))
	if err != nil {
		return Settings{}, err
	}
	config := "\n" + string(reply.Body)
	value := func(key string) string {
		_, rest, _ := strings.Cut(config, "\n"+key+"=")
		line, _, _ := strings.Cut(rest, "\n")
		return strings.TrimSpace(line)
	}
	return Settings{
		Broker: value("brokerName"), Master: value("brokerId") == "0" && value("brokerRole") != "SLAVE",
		ResetsOnServer: value("useServerSideResetOffset") == "true", PopsByKV: value("popConsumerKVServiceEnable") == "true",
		reservedHours: value("fileReservedTime"), delayLevels: value("messageDelayLevel"), createsGroups: value("autoCreateSubscriptionGroup") != "false",
		requestMode: value("defaultMessageRequestMode"), sharedQueues: value("defaultPopShareQueueNum"),
		readsRetryTopicV1: value("enableRetryTopicV2") != "true" || value("retrieveMessageFromPopRetryTopicV1") != "false",
	}, nil
}
