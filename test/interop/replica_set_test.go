//go:build interop

package interop

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/harness/rocketmq"
)

// elector is how the brokers of one name choose their master.
type elector interface {
	Settings(member int) []string
	AwaitEligible(tb testing.TB, b *rocketmq.Broker)
	Elect(tb testing.TB, master, successor *rocketmq.Broker)
}

// replicaSet is a farm of one broker name that fails over by itself.
type replicaSet struct {
	*farm
	elector elector
	members []*realBroker
}

// startControlled starts a 5.5.0 controller with a master and a slave, which also register with the other name servers.
func startControlled(t *testing.T, others ...string) *replicaSet {
	t.Helper()
	controller := rocketmq.StartController(t, v5.serverJVM())
	s := &replicaSet{farm: newFarm(t, v5, controller.NameServer), elector: controller}
	for range 2 {
		// A slave stays eligible for as long as a test takes to lose a tail.
		s.add(t, "haMaxTimeSlaveNotCatchup=120000", "checkSyncStateSetPeriod=1000", "syncBrokerMetadataPeriod=1000",
			"namesrvAddr="+strings.Join(append(others, s.nameServer), ";")).start(t)
	}
	s.awaitWhole(t)
	return s
}

// startDLedger starts a 4.9.7 name server and a DLedger group of three.
func startDLedger(t *testing.T) *replicaSet {
	t.Helper()
	const size = 3
	s := &replicaSet{farm: startNameServer(t, v4), elector: rocketmq.NewDLedger(t, brokerName, size)}
	for range size {
		s.add(t).launch(t)
	}
	for _, b := range s.members {
		b.AwaitRegistered(t)
	}
	s.awaitWhole(t)
	return s
}

func (s *replicaSet) add(t *testing.T, settings ...string) *realBroker {
	t.Helper()
	b := s.newBroker(brokerName, t.TempDir(), slices.Concat(farmSettings, patientBroker, s.elector.Settings(len(s.members)), settings)...)
	s.members = append(s.members, b)
	return b
}

func (s *replicaSet) master() *realBroker { return s.broker(brokerName) }

// slaves are the members but the last known master, whether they run or not.
func (s *replicaSet) slaves() []*realBroker {
	return slices.DeleteFunc(slices.Clone(s.members), func(b *realBroker) bool { return b == s.master() })
}

// awaitMaster returns once one of the candidates leads, and the name server says so.
func (s *replicaSet) awaitMaster(t *testing.T, candidates []*realBroker) {
	t.Helper()
	await(t, "a master is elected and listed", func() bool {
		for _, b := range candidates {
			if listedAt(t, s.nameServer)[0] == b.Addr && b.Leads(t) {
				s.masters[brokerName] = b
				return true
			}
		}
		return false
	})
}

// awaitWhole returns once there is one master, and every other member could take its place.
func (s *replicaSet) awaitWhole(t *testing.T) {
	t.Helper()
	s.awaitMaster(t, s.members)
	for _, b := range s.slaves() {
		await(t, b.Addr+" is a slave", func() bool { return !b.Leads(t) && b.Registered(t) })
		s.elector.AwaitEligible(t, b.Broker)
	}
	s.awaitMaster(t, s.members)
}

// switchOver makes a slave the master while both keep running.
func (s *replicaSet) switchOver(t *testing.T) {
	t.Helper()
	successor := s.slaves()[:1]
	s.elector.Elect(t, s.master().Broker, successor[0].Broker)
	s.awaitMaster(t, successor)
}

// awaitCopied waits until the slaves have the master's topics and groups, which they copy every 10 s or so.
func (s *replicaSet) awaitCopied(t *testing.T) {
	t.Helper()
	names := func(b *realBroker) []string {
		tables := b.target().tables(t)
		return append(slices.Sorted(maps.Keys(tables.topics.Topics)), slices.Sorted(maps.Keys(tables.groups.Groups))...)
	}
	for _, b := range s.slaves() {
		await(t, b.Addr+" has the master's topics and groups", func() bool { return slices.Equal(names(b), names(s.master())) })
	}
}

// listedAt returns a name server's addresses of the set, by broker id.
func listedAt(t *testing.T, nameServer string) map[int64]string {
	t.Helper()
	var info body.ClusterInfo
	require.NoError(t, fastjson.Unmarshal(succeed(t, nameServer, request(remoting.GetClusterInfo)).Body, &info))
	return info.Brokers[brokerName].Addresses
}
