//go:build interop

package interop

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
	"github.com/gantrymq/gantry/test/simulator"
)

// twinSettings shorten a retry's delay, and put off the check of transactions, which creates a topic.
var twinSettings = append([]string{"messageDelayLevel=" + strings.Repeat("1s ", 17) + "1s", "transactionCheckInterval=3600000"}, patientBroker...)

// twinBroker is one broker and its name server, in each cluster.
type twinBroker struct {
	*twins
	broker, nameServer twinServer
	actual             *realBroker
	simulated          *simulator.Replica
}

// startTwinBroker takes the real broker's settings, and the config that should match them.
func startTwinBroker(t *testing.T, r release, cfg simulator.BrokerConfig, settings ...string) *twinBroker {
	t.Helper()
	f := newFarm(t, r, rocketmq.StartNameServer(t, r.serverJVM(), "orderMessageEnable=true"))
	actual := f.newBroker(brokerName, t.TempDir(), slices.Concat(twinSettings, settings)...)
	f.masters[brokerName] = actual
	actual.start(t)
	cfg.Version = r.simulated()
	return pairWith(t, actual, cfg)
}

// pairWith starts a simulated twin for a real broker.
func pairWith(t *testing.T, actual *realBroker, cfg simulator.BrokerConfig) *twinBroker {
	t.Helper()
	cfg.Name = brokerName
	sim := simulator.Start(t, simulator.Config{Brokers: []simulator.BrokerConfig{cfg}})
	b := &twinBroker{twins: newTwins(actual.farm.release), actual: actual, simulated: sim.Broker(brokerName).Master()}
	b.broker = b.server("first broker", actual.Addr, b.simulated.Addr())
	b.nameServer = b.server("name server", actual.farm.nameServer, sim.NameServerList())
	return b
}

// The clusters of a release run one after another, to spare the other tests their JVMs.
func TestTheSimulatorAnswersAsRocketMQDoes(t *testing.T) {
	t.Parallel()
	for _, r := range releases {
		t.Run(string(r), func(t *testing.T) {
			t.Parallel()
			t.Run("default settings", func(t *testing.T) { playDefaultBroker(t, r) })
			if r == v4 || !*oneReleaseEach {
				t.Run("strict and forgetful", func(t *testing.T) { playStrictBroker(t, r) })
			}
			if r == v5 {
				t.Run("controller mode", playControllerMode)
				return
			}
			if !*oneReleaseEach {
				t.Run("promoted slave", playPromotedSlave)
			}
			t.Run("DLedger", playDLedger)
		})
	}
}

func playDefaultBroker(t *testing.T, r release) { //nolint:thelper // It is the test.
	b := startTwinBroker(t, r, simulator.BrokerConfig{})
	t.Run("status", b.playStatus)
	t.Run("topics", b.playTopics)
	t.Run("groups", b.playGroups)
	t.Run("routes", b.playRoutes)
	t.Run("messages", b.playMessages)
	t.Run("long polls", b.playLongPolls)
	t.Run("offsets", b.playOffsets)
	t.Run("members", b.playMembers)
	t.Run("resets", b.playResets)
	t.Run("send-backs", b.playSendBacks)
	t.Run("deletes", b.playDeletes)
	t.Run("static topics", b.playStaticTopics)
	t.Run("key queries", b.playKeyQueries)
	t.Run("sends to a retry topic", b.playRetrySends)
	t.Run("pops", b.playPops) // Late, since its timers go on writing.
	t.Run("a wrong simulator is found out", b.findsOutWrongTwins)
}

// findsOutWrongTwins shows that the comparison can fail, in each part of a reply.
func (b *twinBroker) findsOutWrongTwins(t *testing.T) {
	const group = "witnesses"
	otherRelease := simulator.V4 + simulator.V5 - b.release.simulated()
	for topic, wrong := range map[string]struct {
		version simulator.Version
		spoil   func(*simulator.Replica, string)
		read    func(topic string) *remoting.Command
		want    string
	}{
		"WrongCode": {otherRelease, func(*simulator.Replica, string) {},
			func(topic string) *remoting.Command { return pullAt(group, topic, 9, 0) }, "\ncode: "},
		"WrongField": {b.release.simulated(), func(r *simulator.Replica, topic string) { r.Commit(group, topic, 0, 2) },
			func(topic string) *remoting.Command { return queryRequest(group, topic, 0) }, `field.offset: real "1", simulated "2"`},
		"WrongBody": {b.release.simulated(), func(r *simulator.Replica, topic string) { r.CreateTopic(topic, 1) },
			func(topic string) *remoting.Command { return request(remoting.GetTopicStats, "topic", topic) }, `maxOffset: real "0", simulated none`},
		"WrongRecord": {b.release.simulated(), func(r *simulator.Replica, topic string) {
			r.DeleteTopic(topic)
			r.CreateTopic(topic, 2)
			r.Send(topic, 0, "only")
		}, func(topic string) *remoting.Command { return pullAt(group, topic, 0, 0) }, `record0.storeTime: real "<time only>", simulated "<another time>"`},
	} {
		twin := pairWith(t, b.actual, simulator.BrokerConfig{Version: wrong.version})
		c := twin.dial(t, twin.broker)
		var found strings.Builder
		c.report = func(difference string) { found.WriteString(difference) }
		c.ask(topicRequest(topic, 2), groupRequest(group), commitRequest(group, topic, 0, 1))
		c.send(topic, 0, "only")
		if wrong.version != otherRelease {
			c.ask(wrong.read(topic))
			require.Empty(t, found.String(), topic)
		}
		found.Reset()
		wrong.spoil(twin.simulated, topic)
		c.ask(wrong.read(topic))
		require.Contains(t, found.String(), wrong.want, topic)
	}
}
