package cluster_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/harness"
)

func TestTopicsAndGroupsAreConfiguredWithoutBrokers(t *testing.T) {
	t.Parallel()
	c := harness.StartCluster(t, 1)
	run := func(format string, args ...any) harness.Output {
		return c.Ctl(strings.Fields(fmt.Sprintf(format, args...))...)
	}
	last := func() uint64 {
		var history api.History
		run("history -o json").Decode(&history)
		return history.Records[0].ID
	}
	require.Contains(t, run("topic create orders --dry-run").OK(), "+ topic orders: readQueueNums 8, writeQueueNums 8")
	run("topic create orders --queues 2 --request-id once").OK()
	created := last()
	require.Contains(t, run("topic create orders --queues 2 --request-id once").OK(), "was applied earlier")
	run("topic update orders --queues 1 --perm 4 --order --filter-type MULTI_TAG --sys-flag 1 --attribute reserve.time=5,message.type=FIFO --yes").OK()
	run("topic update orders --remove-attribute message.type --yes").OK()
	require.Contains(t, tableLines(run("topic describe orders").OK()), "orders broker-a 1 1 4 reserve.time=5,order=true,topicFilterType=MULTI_TAG,topicSysFlag=1 0")

	run("group create billing --retry-max-times 3 --retry-queue-nums 2 --consume-from-min-enable=false --consume-broadcast-enable=false --consume-message-orderly " +
		"--broker-id 1 --which-broker-when-consume-slowly 2 --notify-consumer-ids-changed-enable=false --group-sys-flag 4 --consume-timeout-minute 5 " +
		"--attribute priority.factor=7 --retry-delays 1s,2m --subscription orders=a||b --sql-subscription refunds=a=1").OK()
	run("group update billing --consume-enable=false --retry-backoff 1s,1h,2 --subscription orders= --yes").OK()
	var group api.Group
	run("group describe billing -o json").Decode(&group)
	require.JSONEq(t, `{"groupName":"billing","consumeEnable":false,"consumeFromMinEnable":false,"consumeBroadcastEnable":false,"consumeMessageOrderly":true,
		"retryQueueNums":2,"retryMaxTimes":3,"groupRetryPolicy":{"type":"EXPONENTIAL","exponentialRetryPolicy":{"initial":1000,"max":3600000,"multiplier":2}},
		"brokerId":1,"whichBrokerWhenConsumeSlowly":2,"notifyConsumerIdsChangedEnable":false,"groupSysFlag":4,"consumeTimeoutMinute":5,
		"subscriptionDataSet":[{"topic":"refunds","expressionType":"SQL92","expression":"a=1","version":0}],"attributes":{"priority.factor":"7"}}`, string(group.Settings[0].Config))

	for command, cause := range map[string]string{
		"topic update orders":                              "names no setting",
		"topic update orders --write-queues 2":             "strands messages",
		"topic update orders --attribute colour=red":       "unknown key",
		"topic update orders --attribute queue.type=Other": "SimpleCQ",
		"topic update nothing --perm 6":                    "does not exist",
		"topic update orders --perm 6 --broker elsewhere":  "elsewhere",
		"group create billing":                             "already exists",
		"group update billing --retry-max-times -1":        "0 or more",
		"group update billing --retry-delays soon":         `"soon"`,
		"group update billing --retry-backoff 1s,2":        "two durations",
		"group update billing --subscription orders":       "TOPIC=EXPRESSION",
		"group delete nobody":                              "does not exist",
		"broker drain broker-a":                            "attach",
	} {
		require.Contains(t, run("%s --yes", command).Stderr, cause, command)
	}

	run("offset set billing orders 5 --yes").OK()
	require.Contains(t, tableLines(run("topic delete orders --dry-run").OK()), "billing orders 0 5 none unknown")
	plan := run("undo %d --dry-run", created)
	require.Contains(t, tableLines(plan.OK()), "billing orders 0 5 none unknown")
	require.Contains(t, plan.Stderr, "of groups: billing")
}

func TestWhatCanBeListedCanBeNamed(t *testing.T) {
	t.Parallel()
	c, path := harness.StartCluster(t, 1), filepath.Join(t.TempDir(), "metadata.json")
	require.NoError(t, os.WriteFile(path, []byte(`{"offsetTable":{"shop.orders@order.service":{0:3}},
		"topicConfigTable":{"shop.orders":{"topicName":"shop.orders","readQueueNums":1,"writeQueueNums":1}},
		"subscriptionGroupTable":{"order.service":{"groupName":"order.service"}}}`), 0o600))
	c.Ctl("import", path, "--yes").OK()
	for _, command := range []string{
		"group describe order.service", "topic describe shop.orders", "offset reset order.service --topic shop.orders --to-earliest --yes",
		"offset clone order.service copy --yes", "group pause order.service --yes", "group resume order.service --yes",
		"group handover order.service next --dry-run", "group delete order.service --with-offsets --yes", "topic delete shop.orders",
	} {
		c.Ctl(strings.Fields(command)...).OK()
	}
	require.NotContains(t, c.Ctl("topic", "list").OK()+c.Ctl("group", "list").OK(), ".")
}
