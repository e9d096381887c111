//go:build interop

package interop

import (
	"fmt"
	"slices"
	"testing"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/simulator"
)

// twinSet is a broker name with slaves, in each cluster.
type twinSet struct {
	*twins
	farm       *farm
	nameServer twinServer
	simulated  *simulator.Broker
	replicas   []twinReplica
}

type twinReplica struct {
	server    twinServer
	actual    *realBroker
	simulated *simulator.Replica
}

func pairSet(t *testing.T, elected bool, members ...*realBroker) *twinSet {
	t.Helper()
	f := members[0].farm
	sim := simulator.Start(t, simulator.Config{Brokers: []simulator.BrokerConfig{
		{Name: brokerName, Version: f.release.simulated(), Slaves: len(members) - 1, Controller: elected},
	}})
	s := &twinSet{twins: newTwins(f.release), farm: f, simulated: sim.Broker(brokerName)}
	s.waived = "body.messageDelayLevel" // Replica sets run with the default levels, which the simulator lacks.
	s.nameServer = s.server("name server", f.nameServer, sim.NameServerList())
	for i, r := range s.simulated.Replicas() {
		s.replicas = append(s.replicas, twinReplica{s.server(fmt.Sprint("replica ", i), members[i].Addr, r.Addr()), members[i], r})
	}
	s.follow()
	return s
}

// master is the real cluster's choice.
func (s *twinSet) master() twinReplica {
	return s.replicas[slices.IndexFunc(s.replicas, func(r twinReplica) bool { return r.actual == s.farm.broker(brokerName) })]
}

func (s *twinSet) slave() twinReplica {
	return s.replicas[slices.IndexFunc(s.replicas, func(r twinReplica) bool { return r != s.master() })]
}

// follow gives the simulator the same master.
func (s *twinSet) follow() {
	if next := s.master().simulated; next != s.simulated.Master() {
		s.simulated.Promote(next)
	}
}

// compareRoles asks each replica that runs what it is, and the name server too.
func (s *twinSet) compareRoles(t *testing.T) {
	t.Helper()
	s.dial(t, s.nameServer).settle(request(remoting.GetClusterInfo))
	for _, r := range s.replicas {
		if r.actual.Running() {
			c := s.dial(t, r.server)
			c.ask(request(remoting.GetBrokerConfig))
			c.settle(request(remoting.GetBrokerRuntimeInfo))
		}
	}
	s.dial(t, s.master().server).ask(request(remoting.GetAllTopicConfig))
}

// sync waits for the real slaves' timers.
func (s *twinSet) sync(t *testing.T) {
	t.Helper()
	for _, r := range s.replicas {
		r.simulated.SyncMetadata()
		for _, code := range []remoting.Code{remoting.GetAllTopicConfig, remoting.GetAllGroupConfig, remoting.GetAllConsumerOffset} {
			s.dial(t, r.server).settle(request(code))
		}
	}
}

// The topics and the group of these scripts.
const (
	replicatedTopic = "Replicated"
	hauntedTopic    = "Haunted"
	replicatedGroup = "followers"
)

// playSlave leaves 3 messages in replicatedTopic, and hauntedTopic's deleted ones on the slaves.
func (s *twinSet) playSlave(t *testing.T) {
	s.compareRoles(t)
	master, slave := s.dial(t, s.master().server), s.dial(t, s.slave().server)
	master.ask(topicRequest(replicatedTopic, 2), topicRequest(hauntedTopic, 1), groupRequest(replicatedGroup))
	master.send(replicatedTopic, 0, "kept0", "kept1", "kept2")
	master.send(hauntedTopic, 0, "ghost0", "ghost1")
	master.ask(commitRequest(replicatedGroup, replicatedTopic, 0, 2), commitRequest(replicatedGroup, hauntedTopic, 0, 2))
	s.sync(t)
	slave.settle(queueRequest(remoting.GetMaxOffset, hauntedTopic, 0))
	slave.survey(replicatedTopic, 0, 0, 3, 9)
	slave.survey(replicatedTopic, 1, 0, 9)
	slave.ask(request(remoting.ViewMessage, "topic", replicatedTopic, "offset", "<place kept1>"), sendRequest(replicatedTopic, 0),
		sendBackOf(replicatedGroup, "kept0", "offset", 1<<40), resetOf(replicatedGroup, replicatedTopic, 0),
		commitRequest(replicatedGroup, replicatedTopic, 0, 1), topicRequest("OnSlave", 1), groupRequest("on-slave"),
		request(remoting.DeleteTopicInBroker, "topic", "OnSlave"), request(remoting.DeleteGroup, "groupName", "on-slave"))

	master.ask(request(remoting.DeleteTopicInBroker, "topic", hauntedTopic))
	s.sync(t)
	slave.survey(hauntedTopic, 0, 0)
	master.ask(topicRequest(hauntedTopic, 1))
	master.send(hauntedTopic, 0, "fresh0", "fresh1", "fresh2", "fresh3")
	s.sync(t)
	slave.settle(request(remoting.GetTopicStats, "topic", hauntedTopic))
}

// loseTail kills the master after two more messages, which its slave must be unable to copy.
func (s *twinSet) loseTail(t *testing.T) {
	t.Helper()
	old := s.master()
	c := s.dial(t, old.server)
	c.send(replicatedTopic, 0, "lost3", "lost4")
	c.survey(replicatedTopic, 0, 4)
	old.actual.kill(t)
	old.simulated.Crash()
}

// playNewMaster compares what consumers find after a failover.
func (s *twinSet) playNewMaster(t *testing.T, next string) {
	t.Helper()
	s.follow()
	s.compareRoles(t)
	c := s.dial(t, s.master().server)
	c.survey(replicatedTopic, 0, 2, 3)
	c.ask(request(remoting.GetAllConsumerOffset), pullAt(replicatedGroup, hauntedTopic, 0, 0))
	c.send(replicatedTopic, 0, next)
	c.ask(pullAt(replicatedGroup, replicatedTopic, 0, 0))
	c.survey(replicatedTopic, 0, 9) // It comes last, since 4.9 stores an event for a pull beyond the end.
	s.dial(t, s.nameServer).settle(routeRequest(replicatedTopic))
}

// playSwitchOver demotes the master in place, under a connection that stays open.
func (s *twinSet) playSwitchOver(t *testing.T, set *replicaSet) {
	t.Helper()
	old := s.dial(t, s.master().server)
	set.switchOver(t)
	set.awaitWhole(t)
	s.playNewMaster(t, "switched")
	old.settle(request(remoting.GetTopicStats, "topic", replicatedTopic))
	old.ask(request(remoting.GetBrokerConfig), sendRequest(replicatedTopic, 0), pullAt(replicatedGroup, replicatedTopic, 0, 0))
}

func playControllerMode(t *testing.T) {
	set := startControlled(t)
	s := pairSet(t, true, set.members...)
	t.Run("slave", s.playSlave)

	old := s.master()
	heal := old.actual.CutReplication(t)
	s.slave().simulated.PauseReplication()
	s.loseTail(t)
	heal()
	set.awaitMaster(t, set.slaves())
	s.playNewMaster(t, "reused3")
	s.dial(t, s.master().server).ask(request(remoting.DeleteTopicInBroker, "topic", hauntedTopic), topicRequest(hauntedTopic, 1))

	old.actual.start(t)
	old.simulated.Start()
	set.awaitWhole(t)
	s.compareRoles(t)
	s.dial(t, old.server).settle(request(remoting.GetTopicStats, "topic", replicatedTopic))
	s.sync(t)
	s.playSwitchOver(t, set)
}

func playDLedger(t *testing.T) {
	set := startDLedger(t)
	s := pairSet(t, true, set.members...)
	t.Run("slave", s.playSlave)
	s.playSwitchOver(t, set)
}

func playPromotedSlave(t *testing.T) {
	f := startFarmWith(t, v4, twinSettings, brokerName)
	s := pairSet(t, false, f.broker(brokerName), f.addSlave(t, brokerName))
	t.Run("slave", s.playSlave)

	next := s.slave()
	next.actual.Stop()
	next.simulated.Stop()
	s.loseTail(t)
	next.actual.promote(t)
	s.follow()
	next.simulated.Start()
	s.playNewMaster(t, "reused3")
}
