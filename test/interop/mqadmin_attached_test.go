//go:build interop

package interop

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

// stockMessages puts one in each queue of two broker names.
const stockMessages = 2 * queuesPerBroker

// bench is a deployment's own release of mqadmin, pointed at Gantry, with a topic that one relayed consumer has read.
type bench struct {
	tools
	feed
	consumer *application
	// names expands $WORDS in commands and in what they print.
	names *strings.Replacer
	tried map[string]bool
}

func (d *deployment) servesStockTools(t *testing.T) {
	library := map[release]*driver{v4: java4, v5: java5}[d.release]
	b := &bench{feed: d.newFeed(t, "stock", brokerA, brokerB), tried: map[string]bool{}}
	b.tools = tools{&target{nameServer: d.gantry, broker: d.relayFor(t, brokerA)}, d.release}
	b.consumer = b.consume(t, library, d.gantry, "readers")
	startProducer(t, library, d.gantry, b.topic).send(t, "ordered", 0, stockMessages)
	awaitReceived(t, span(0, stockMessages), b.consumer)
	b.awaitCommitted(t, stockMessages, b.consumer)
	b.awaitListed(t, b.consumer)
	d.awaitRoute(t, "%RETRY%"+b.consumer.group, brokerA, brokerB)
	b.names = strings.NewReplacer("$CLUSTER", clusterName, "$RELAY", b.broker, "$MASTER", d.broker(brokerA).Addr, "$NAMESRV", d.nameServer,
		"$TOPIC", b.topic, "$GROUP", b.consumer.group, "$CLIENT", b.members(t, b.consumer.group)[0], "$DIR", t.TempDir())

	together(t, map[string]func(*testing.T){
		"dashboard": b.replaysDashboard,
		"exporter":  b.replaysExporter,
		"mqadmin": func(t *testing.T) {
			t.Helper()
			t.Run("reads", b.reads)
			t.Run("a consumed message", b.tracksMessages)
			t.Run("refusals", b.refuses)
		},
	})
	t.Run("name server settings", b.recordsKVConfig)
	t.Run("write permission", b.recordsWritePerm)
	t.Run("consume mode", b.recordsConsumeMode)
	t.Run("forbidden topics", b.recordsForbiddenTopics)
	t.Run("changes", b.changes)
	t.Run("the docs", b.isDocumented)
}

// attempt runs a subcommand that may fail, and checks for phrases in what it prints.
func (b *bench) attempt(t *testing.T, command string, phrases ...string) output {
	t.Helper()
	b.tried[strings.Fields(command)[0]] = true
	out := b.try(t, b.names.Replace(command))
	for _, phrase := range phrases {
		assert.True(t, out.matches(b.names.Replace(phrase)), "no %q from mqadmin %s:\n%.1500s", phrase, command, out)
	}
	return out
}

// works is attempt for one that must not fail.
func (b *bench) works(t *testing.T, command string, phrases ...string) output {
	t.Helper()
	out := b.attempt(t, command, phrases...)
	assert.False(t, stackTrace.MatchString(string(out)), "mqadmin %s:\n%.3000s", command, out)
	return out
}

func (b *bench) reads(t *testing.T) {
	list := b.works(t, "clusterList", "$CLUSTER broker-a 0 $RELAY")
	require.Equal(t, len(b.d.names()), strings.Count(string(list), clusterName), "a node passes for a slave:\n%s", list)
	b.works(t, "getBrokerConfig -c $CLUSTER", "brokerName = broker-c", "transactionCheckMax = 1000").lacks(t, "Slave:")
	b.works(t, "getNamesrvConfig", "orderMessageEnable = false")
	b.works(t, "brokerStatus -b $RELAY", "commitLogMaxOffset")
	b.works(t, "topicList", "$TOPIC")
	b.works(t, "topicRoute -t $TOPIC", "$RELAY")
	b.works(t, "topicStatus -t $TOPIC", "broker-b 3 0 1")
	b.works(t, "topicClusterList -t $TOPIC", "$CLUSTER")
	b.works(t, "statsAll -t $TOPIC", "$TOPIC $GROUP 0")
	b.works(t, "allocateMQ -t $TOPIC -i 10.0.0.1,10.0.0.2", "broker-b")
	b.works(t, "consumerProgress -g $GROUP", "$TOPIC broker-b 3 1 1")
	b.works(t, "brokerConsumeStats -b $RELAY", "$TOPIC $GROUP broker-a 0 1 1")
	b.works(t, "consumerConnection -g $GROUP", "$CLIENT")
	b.works(t, "consumerStatus -g $GROUP -i $CLIENT", "$TOPIC broker-a 0")
	b.works(t, "getConsumerConfig -g $GROUP", "retryMaxTimes = 16")
	b.works(t, "producer -b $RELAY", "producer group")
	b.attempt(t, "producerConnection -g nobody -t $TOPIC", "the producer group[nobody] not exist")
	b.works(t, "queryCq -t $TOPIC -q 0 -i 0 -b $RELAY", "idx: 0")
	b.works(t, "printMsg -t $TOPIC", "BODY: 7")
	b.works(t, "printMsgByQueue -t $TOPIC -a broker-a -i 1 -p true -d true", "BODY:")
	b.works(t, "consumeMessage -t $TOPIC -b broker-a -i 0 -o 0 -c 1", "Consume ok")
	b.works(t, "exportMetadata -c $CLUSTER -f $DIR", "success")
	b.works(t, "exportMetrics -c $CLUSTER -f $DIR", "success")
	b.works(t, "exportConfigs -c $CLUSTER -f $DIR", "success")
	exported, err := os.ReadFile(filepath.Join(b.names.Replace("$DIR"), "configs.json"))
	require.NoError(t, err)
	require.Regexp(t, `"slaveBrokerSize":\s*0`, string(exported))
	if b.release == v4 {
		b.attempt(t, "clusterAclConfigVersion -b $RELAY").lacks(t, "CODE: 3") // This broker has no ACL.
		return
	}
	// This broker has no ACL. TestAttached has one that does.
	for _, command := range []string{"getUser -u someone", "listUser", "getAcl -s User:someone", "listAcl"} {
		b.attempt(t, command+" -b $RELAY").lacks(t, "Gantry")
	}
	b.works(t, "haStatus -c $CLUSTER", "#MasterAddr $RELAY", "#SlaveNum 0")
	b.attempt(t, "getBrokerEpoch -b broker-a", "this request only for controllerMode") // As from the broker.
	b.works(t, "getColdDataFlowCtrInfo -b $RELAY", "runtimeTable")
	b.works(t, "checkRocksdbCqWriteProgress -c $CLUSTER", "broker-a check doing")
	b.works(t, "getBrokerLiteInfo -b $RELAY", "$RELAY")
	b.works(t, "updateTopic -b $RELAY -t parent -r 1 -w 1 -a +message.type=LITE", "success")
	succeed(t, b.broker, withBody(request(remoting.UpdateGroup), object{"groupName": "lite", "attributes": object{"+lite.bind.topic": "parent"}}))
	b.d.awaitRoute(t, "parent", brokerA)
	b.works(t, "getParentTopicInfo -p parent", "broker-a -1 0 0 [lite]")
	b.works(t, "getLiteTopicInfo -p parent -l one", "broker-a 0 0")
	b.works(t, "getLiteGroupInfo -p parent -g lite", "Total Lag Count: 0").lacks(t, "error")
	b.works(t, "getLiteClientInfo -p parent -g lite -c someone", "broker-a N/A")
}

var messageIDs = regexp.MustCompile(`(?s)OffsetID:\s+(\w+).*?Keys:\s+\[(\w+)\].*UNIQ_KEY=(\w+)`)

func (b *bench) direct() tools { return tools{b.d.broker(brokerA).target(), b.release} }

func (b *bench) tracksMessages(t *testing.T) {
	const consumed, byOffset = "consumerGroup=$GROUP, trackType=CONSUMED", "queryMsgByOffset -t $TOPIC -b broker-a -i 0 -o 0"
	byID := "queryMsgById -i "
	if b.release == v5 {
		byID = "queryMsgById -t $TOPIC -i "
	}
	ids := messageIDs.FindStringSubmatch(string(b.works(t, byOffset, consumed)))
	require.Len(t, ids, 4)
	offsetID, key, uniqueID := ids[1], ids[2], ids[3]
	b.works(t, byID+offsetID, consumed)
	b.works(t, "queryMsgByUniqueKey -t $TOPIC -i "+uniqueID, consumed)
	b.works(t, "queryMsgByKey -t $TOPIC -k "+key, uniqueID)
	if b.release == v5 {
		b.works(t, byID+uniqueID, consumed)
	}
	b.works(t, byID+offsetID+" -g $GROUP -d $CLIENT", "consumeResult=CR_SUCCESS")

	// The limit that the docs state: with the broker's own id, the tool gets the message without Gantry.
	brokersOwn := messageIDs.FindStringSubmatch(string(b.direct().run(t, b.names.Replace(byOffset))))[1]
	b.works(t, byID+brokersOwn, "consumerGroup=$GROUP, trackType=NOT_CONSUME_YET")
}

func (b *bench) refuses(t *testing.T) {
	b.attempt(t, "updateNamesrvConfig -k orderMessageEnable -v true", "CODE: 3 … the real ones, at $NAMESRV")
	commands := []string{"updateBrokerConfig -k fileReservedTime -v 1", "cleanExpiredCQ", "cleanUnusedTopic", "deleteExpiredCommitLog"}
	if b.release == v4 {
		commands = append(commands, "updateAclConfig -a someone -s a-secret", "deleteAclConfig -a someone", "updateGlobalWhiteAddr -g 10.0.0.1", "getAclConfig")
	} else {
		commands = append(commands,
			"createUser -u someone -p a-secret", "updateUser -u someone -p a-secret", "deleteUser -u someone",
			"createAcl -s User:someone -r Topic:t -a Pub -d Allow", "updateAcl -s User:someone -r Topic:t -a Pub -d Allow", "deleteAcl -s User:someone",
			"updateColdDataFlowCtrGroupConfig -g $GROUP -v 1", "removeColdDataFlowCtrGroupConfig -g $GROUP", "setCommitLogReadAheadMode -m 1",
			"resetMasterFlushOffset -o 0", "switchTimerEngine -e F", "exportPopRecord")
	}
	for _, command := range commands {
		b.attempt(t, command+" -b $RELAY", "CODE: 3 … broker broker-a itself, at $MASTER")
	}
	b.direct().run(t, b.names.Replace("getBrokerConfig -b $MASTER")).lacks(t, "fileReservedTime = 1")
}

func (b *bench) changes(t *testing.T) {
	master := b.d.broker(brokerA).target()
	b.works(t, "updateTopic -b $RELAY -t made -r 2 -w 2", "success")
	b.d.awaitRoute(t, "made", brokerA)
	b.works(t, "sendMessage -t made -b broker-a -i 0 -p hello", "SEND_OK")
	b.works(t, "updateTopicPerm -c $CLUSTER -t made -p 4", "success")
	b.works(t, "updateSubGroup -c $CLUSTER -g made -r 5", "success")
	require.EqualValues(t, 4, master.tables(t).topics.Topics["made"].Perm)
	require.EqualValues(t, 5, master.tables(t).groups.Groups["made"].RetryMaxTimes)
	// The tool fails on a source whose retry topic is on a broker name that lacks the topic, as the consumer's may be.
	for _, name := range b.brokers {
		b.d.broker(name).target().createGroup(t, "source", b.topic, 1, 1, 1, 1)
	}
	b.d.awaitRoute(t, "%RETRY%source", b.brokers...)
	b.works(t, "cloneGroupOffset -s source -d made -t $TOPIC", "success")
	await(t, "the clone is on the brokers", func() bool { return b.onBrokers(t, "made") == stockMessages })
	b.works(t, "resetOffsetByTime -g made -t $TOPIC -s 1000")
	await(t, "the reset is on the brokers", func() bool { return b.onBrokers(t, "made") == 0 })
	b.works(t, "skipAccumulatedMessage -g made -t $TOPIC")
	await(t, "the skip is on the brokers", func() bool { return b.onBrokers(t, "made") == stockMessages })
	if b.release == v5 {
		b.works(t, "updateTopicList -b $RELAY -f "+writeFile(t, `[{"topicName":"listed","readQueueNums":3,"writeQueueNums":3,"perm":6}]`), "success")
		b.works(t, "updateSubGroupList -b $RELAY -f "+writeFile(t, `[{"groupName":"listed"}]`), "success")
		require.Contains(t, master.tables(t).topics.Topics, "listed")
		require.Contains(t, master.tables(t).groups.Groups, "listed")
	}
	b.works(t, "deleteSubGroup -b $RELAY -g made -r true", "success")
	b.works(t, "deleteTopic -c $CLUSTER -t made", "success")
	require.NotContains(t, master.tables(t).groups.Groups, "made")
	require.NotContains(t, master.tables(t).topics.Topics, "made")
}

// isDocumented holds the page to the release's own list of subcommands.
func (b *bench) isDocumented(t *testing.T) {
	const heading = "mqadmin, attached"
	help, err := b.driver().do("mqadmin")
	require.NoError(t, err)
	listed, tested := firstColumn(t, heading, ""), firstColumn(t, heading, `[^|]*\| Yes \|`)
	subcommands := regexp.MustCompile(`(?m)^   (\w+) `).FindAllStringSubmatch(help, -1)
	require.Greater(t, len(subcommands), 50, help)
	for _, found := range subcommands {
		if name := found[1]; assert.Contains(t, listed, name) {
			assert.Equal(t, b.tried[name], slices.Contains(tested, name), "%s: A is whether it ran, B whether the page says so", name)
		}
	}
}

// The exporter is built on the 4.9 tools.
func (b *bench) replaysExporter(t *testing.T) {
	t.Helper()
	b.replay(t, v4, "exporter", fmt.Sprint("examineTopicStats ", stockMessages), "examineConsumeStats broker-b/3 1 of 1", "slaves broker-a 0",
		"viewBrokerStatsData broker-a TOPIC_PUT_NUMS true")
}

// The dashboard comes on the tools of either release. Those of 5.x cannot read a 4.9 broker's progress, even directly.
func (b *bench) replaysDashboard(t *testing.T) {
	t.Helper()
	b.replay(t, b.release, "dashboard", "getSystemTopicList true", "examineConsumeStats 0", "messageTrackDetail [CONSUMED]",
		"consumeMessageDirectly CR_SUCCESS", "send SEND_OK", "deleteTopic false")
}

// replay compares what a program is told through Gantry with what it is told without.
func (b *bench) replay(t *testing.T, r release, program string, want ...string) {
	t.Helper()
	through := func(nameServer string) []string {
		text, err := toolDrivers[r].do(program, nameServer, b.topic, b.consumer.group)
		require.NoError(t, err, nameServer)
		return strings.Split(text, "\n")
	}
	direct, relayed := through(b.d.nameServer), through(b.nameServer)
	require.Equal(t, direct, relayed)
	require.Subset(t, relayed, want)
}

func (s lockedSite) showsNoSecret(t *testing.T) {
	asAdmin := func(command string) output {
		text, err := toolDrivers[s.release].do(slices.Concat([]string{"mqadmin-as", asOperator}, strings.Fields(command), []string{"-n", s.node.Addr})...)
		require.NoError(t, err)
		require.NotContains(t, text, "broker-secret", command)
		return output(text)
	}
	asAdmin("getBrokerConfig -c "+clusterName).has(t, "brokerName = "+brokerName)
	asAdmin("updateBrokerConfig -k fileReservedTime -v 1 -c "+clusterName).has(t, "CODE: 16 … at "+s.broker(brokerName).Addr)
	if s.release == v4 {
		asAdmin("getAclConfig -c "+clusterName).has(t, "CODE: 16")
		asAdmin("clusterAclConfigVersion -c "+clusterName).has(t, "plain_acl.yml")
		return
	}
	asAdmin("listUser -c "+clusterName).has(t, "gantry-itself")
	asAdmin("getUser -u gantry-itself -c "+clusterName).has(t, "gantry-itself … Normal")
}

// showsEpochs needs brokers under a controller.
func (d *deployment) showsEpochs(t *testing.T) {
	a := tools{&target{nameServer: d.gantry}, v5}
	a.run(t, "getBrokerEpoch -b "+brokerName).has(t, "#brokerName "+brokerName, "#Epoch: EpochEntry")
	a.run(t, "haStatus -c "+clusterName).has(t, "#SlaveNum 1")
}
