package rocketmq

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
)

// Proxies in cluster mode tell each other of their consumers on this topic, which each reads in this group.
const (
	ProxyTopic = "DefaultHeartBeatSyncerTopic"
	ProxyGroup = "CID_" + ProxyTopic
)

// ProxyPorts returns the remoting ports that proxies have named in a queue's last messages before an offset.
// Each sends one with every heartbeat of a consumer.
func (c *Client) ProxyPorts(ctx context.Context, queue int32, end int64) (ports []uint16, _ error) {
	const lookBack = 32
	messages, _, err := c.Read(ctx, ProxyTopic, queue, max(0, end-lookBack), lookBack)
	for _, m := range messages {
		var beat struct {
			// Proxy is "host%remoting port%gRPC port".
			Proxy string `json:"localProxyId"`
		}
		_ = json.Unmarshal(m.Body, &beat) // Anybody may have sent something else there.
		if parts := strings.Split(beat.Proxy, "%"); len(parts) >= 3 {
			if port, err := strconv.ParseUint(parts[len(parts)-2], 10, 16); err == nil {
				ports = append(ports, uint16(port))
			}
		}
	}
	return ports, err
}
