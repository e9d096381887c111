//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

const onCluster = " -c " + clusterName

// metadata is the file that exportMetadata writes.
type metadata struct {
	TopicConfigTable       map[string]object
	SubscriptionGroupTable map[string]object
}

func (a tools) export(t *testing.T) (m metadata) {
	t.Helper()
	dir := t.TempDir()
	a.run(t, "exportMetadata -f "+dir+onCluster).has(t, "export … success")
	text, err := os.ReadFile(filepath.Join(dir, "metadata.json"))
	require.NoError(t, err)
	require.NoError(t, fastjson.Unmarshal(text, &m))
	return m
}

func requireJSON(t *testing.T, want string, got any) {
	t.Helper()
	require.JSONEq(t, want, string(withBody(&remoting.Command{}, got).Body))
}

func TestMqadminManagesTopics(t *testing.T) {
	eachRelease(t, startTarget, func(t *testing.T, a tools) {
		t.Helper()
		a.run(t, "updateTopic -t orders -r 3 -w 3"+onCluster).has(t, "create topic to … success")
		a.run(t, "updateTopic -t audit -b "+a.broker).has(t, "create topic to "+a.broker+" success")
		a.run(t, "topicList").has(t, "orders", "audit")
		a.run(t, "topicRoute -t orders").has(t, `"brokerName":"broker-a"`, `"readQueueNums":3`, `"perm":6`, a.broker)
		a.run(t, "topicClusterList -t orders").has(t, clusterName)

		status := a.run(t, "topicStatus -t orders")
		status.has(t, "broker-a 0 0 0", "broker-a 2 0 0")
		status.lacks(t, "broker-a 3")

		a.createGroup(t, "billing", "orders", 0)
		a.run(t, "topicList -c").has(t, clusterName+" orders billing", clusterName+" audit")

		a.run(t, "updateTopicPerm -t orders -p 4"+onCluster).has(t, "update topic perm from 6 to 4")
		a.run(t, "topicRoute -t orders").has(t, `"perm":4`, `"readQueueNums":3`)

		a.run(t, "deleteTopic -t orders"+onCluster).has(t, "delete topic [orders] from NameServer success")
		left := a.run(t, "topicList")
		left.has(t, "audit")
		left.lacks(t, "orders")
		a.try(t, "topicRoute -t orders").has(t, "CODE: 17")
	})
}

func TestMqadminManagesNameServerConfig(t *testing.T) {
	eachRelease(t, startTarget, func(t *testing.T, a tools) {
		t.Helper()
		a.run(t, "updateTopic -t orders -w 4 -o true"+onCluster).has(t, "set cluster orderConf")
		a.run(t, "updateOrderConf -t orders -m get").has(t, "orderConf=[broker-a:4]")
		a.run(t, "updateOrderConf -t orders -m put -v broker-a:2").has(t, "update orderConf success")
		a.run(t, "updateOrderConf -t orders -m get").has(t, "orderConf=[broker-a:2]")
		a.run(t, "updateOrderConf -t orders -m delete").has(t, "delete orderConf success")
		a.try(t, "updateOrderConf -t orders -m get").has(t, "CODE: 22")

		get := request(remoting.GetKVConfig, "namespace", "site", "key", "zone")
		a.run(t, "updateKvConfig -s site -k zone -v north").has(t, "success")
		require.Equal(t, "north", succeed(t, a.nameServer, get).Fields.Get("value"))
		a.run(t, "deleteKvConfig -s site -k zone").has(t, "success")
		require.Equal(t, remoting.QueryNotFound, callOnce(t, a.nameServer, get).Code)
	})
}

func TestMqadminManagesGroups(t *testing.T) {
	eachRelease(t, startTarget, func(t *testing.T, a tools) {
		t.Helper()
		a.run(t, "updateSubGroup -g billing -s false -m true -d true -q 2 -r 5 -i 1 -w 2 -a false"+onCluster).
			has(t, "create subscription group to … success")
		a.run(t, "getConsumerConfig -g billing").has(t, "DefaultCluster:broker-a", "groupName = billing",
			"consumeEnable = false", "consumeFromMinEnable = true", "consumeBroadcastEnable = true",
			"retryQueueNums = 2", "retryMaxTimes = 5", "brokerId = 1", "whichBrokerWhenConsumeSlowly = 2",
			"notifyConsumerIdsChangedEnable = false")

		a.run(t, "updateSubGroup -g billing -b "+a.broker)
		a.run(t, "getConsumerConfig -g billing").has(t, "consumeEnable = true", "consumeBroadcastEnable = false", "retryMaxTimes = 16")

		a.createTopic(t, "orders", 1)
		for _, group := range []string{"kept", "cleaned"} {
			a.createGroup(t, group, "orders", 7)
		}
		require.Contains(t, a.export(t).TopicConfigTable, "orders")
		require.Contains(t, a.export(t).SubscriptionGroupTable, "kept")

		a.run(t, "deleteSubGroup -g kept"+onCluster).has(t, "delete subscription group [kept] … success")
		// A 5.5.0 broker creates the group again while deleting it.
		if a.cluster != nil {
			require.NotContains(t, a.export(t).SubscriptionGroupTable, "kept")
		}
		require.Equal(t, map[int]int64{0: 7}, a.offsets(t, "kept", "orders"))

		a.run(t, "deleteSubGroup -g cleaned -r true"+onCluster)
		// A 5.x broker does not know the 4.x tool's name for this field.
		if a.cluster != nil || a.release == v5 {
			require.Empty(t, a.offsets(t, "cleaned", "orders"))
		}
	})
}

func TestMqadminDescribesTheCluster(t *testing.T) {
	eachRelease(t, startTarget, func(t *testing.T, a tools) {
		t.Helper()
		version := "Gantry"
		if a.cluster == nil {
			version = "V5_5_0"
		}
		// The 4.x tool reads a misspelt key that a 5.x broker no longer has.
		if a.cluster != nil || a.release == v5 {
			list := a.run(t, "clusterList")
			for _, addr := range a.brokers() {
				list.has(t, "DefaultCluster broker-a … "+addr+" "+version)
			}
		}
		a.run(t, "clusterList -m").has(t, "DefaultCluster broker-a 0 0 0 0")
		a.run(t, "brokerStatus -b "+a.broker).has(t, "brokerVersionDesc : "+version)
		a.run(t, "getBrokerConfig -b "+a.broker).has(t, "brokerName = broker-a", "brokerClusterName = DefaultCluster")

		status, config := a.run(t, "brokerStatus"+onCluster), a.run(t, "getBrokerConfig"+onCluster)
		for _, addr := range a.brokers() {
			status.has(t, addr+" brokerVersionDesc")
			config.has(t, addr)
		}
	})
}

func TestTopicAttributesAreKeptWhole(t *testing.T) {
	a := tools{startTarget(t), v5}
	a.run(t, "updateTopic -t orders -r 2 -w 3 -p 4 -u true -o true -a +message.type=FIFO,+reserve.time=48,+queue.type=SimpleCQ"+onCluster)
	requireJSON(t, `{"topicName":"orders","readQueueNums":2,"writeQueueNums":3,"perm":4,"topicFilterType":"SINGLE_TAG",
		"topicSysFlag":1,"order":true,"attributes":{"message.type":"FIFO","reserve.time":"48","queue.type":"SimpleCQ"}}`,
		a.export(t).TopicConfigTable["orders"])

	a.run(t, "updateTopic -t orders -a +message.type=NORMAL,-reserve.time"+onCluster)
	tools{a.target, v4}.run(t, "updateTopicPerm -t orders -p 2"+onCluster)
	a.try(t, "updateTopic -t orders -a +queue.type=BatchCQ"+onCluster).has(t, "queue.type")
	requireJSON(t, `{"message.type":"NORMAL","queue.type":"SimpleCQ"}`, a.export(t).TopicConfigTable["orders"]["attributes"])

	a.run(t, "updateTopicList -f "+writeFile(t, `[
		{"topicName":"audit","readQueueNums":2,"writeQueueNums":2,"attributes":{"+message.type":"DELAY"}},
		{"topicName":"plain"}]`)+onCluster).has(t, "submit batch of topic config to … success")
	topics := a.export(t).TopicConfigTable
	requireJSON(t, `{"message.type":"DELAY"}`, topics["audit"]["attributes"])
	requireJSON(t, `{"topicName":"plain","readQueueNums":16,"writeQueueNums":16,"perm":6,"topicFilterType":"SINGLE_TAG",
		"topicSysFlag":0,"order":false,"attributes":{}}`, topics["plain"])
}

func TestEveryGroupSettingIsKeptWhole(t *testing.T) {
	a := tools{startTarget(t), v5}
	const exponential = `{"type":"EXPONENTIAL","exponentialRetryPolicy":{"initial":3000,"max":60000,"multiplier":3}}`
	a.run(t, "updateSubGroup -g billing -o true -p "+exponential+" --attributes +priority.factor=30"+onCluster)
	billing := a.export(t).SubscriptionGroupTable["billing"]
	requireJSON(t, exponential, billing["groupRetryPolicy"])
	requireJSON(t, `{"priority.factor":"30"}`, billing["attributes"])
	a.run(t, "getConsumerConfig -g billing").has(t, "consumeMessageOrderly = true", "priority.factor=30")

	const settings = `"groupName":"audit","consumeEnable":false,"consumeFromMinEnable":false,"consumeBroadcastEnable":false,
		"consumeMessageOrderly":true,"retryQueueNums":3,"retryMaxTimes":4,"brokerId":2,"whichBrokerWhenConsumeSlowly":5,
		"notifyConsumerIdsChangedEnable":false,"groupSysFlag":6,"consumeTimeoutMinute":7,
		"groupRetryPolicy":{"type":"CUSTOMIZED","customizedRetryPolicy":{"next":[1000,9000]}},
		"subscriptionDataSet":[{"topic":"orders","expressionType":"TAG","expression":"a||b","version":8}]`
	a.run(t, "updateSubGroupList -f "+writeFile(t, `[{`+settings+`,"attributes":{"+priority.factor":"9"}},{"groupName":"plain"}]`)+onCluster).
		has(t, "submit batch of subscription group config to … success")
	groups := a.export(t).SubscriptionGroupTable
	require.Contains(t, groups, "plain")
	requireJSON(t, `{`+settings+`,"attributes":{"priority.factor":"9"}}`, groups["audit"])
}
