package verdict_test

import (
	"slices"
	"testing"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/attached/internal/client"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/verdict"
)

func TestRestraintRejectsWhatNobodyAskedFor(t *testing.T) {
	judge(t, verdict.Restraint, []example{
		{"a delete", func(s *story) {
			s.deleteTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None)
		}, ""},
		{"a delete unasked", func(s *story) {
			s.write(remoting.DeleteTopicInBroker, "", client.None)
		}, verdict.Deleted},
		{"a delete sent twice", func(s *story) {
			s.deleteTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None)
			s.write(remoting.DeleteTopicInBroker, "", client.None)
		}, verdict.Deleted},
		{"a delete on each replica", func(s *story) {
			s.deleteTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None)
			s.write(remoting.DeleteTopicInBroker, "", client.None).Server = "slave:1"
		}, ""},
		{"a delete sent twice to a slave", func(s *story) {
			s.deleteTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None).Master = false
			s.createTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None).Master = false
		}, ""},
		{"the same, once the topic is back", func(s *story) {
			s.deleteTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None).Master = false
			s.createTopic()
			s.write(remoting.UpdateTopic, "", client.None)
			s.write(remoting.DeleteTopicInBroker, "", client.None).Master = false
		}, verdict.Deleted},
		{"a route deleted unasked", func(s *story) {
			s.write(remoting.DeleteTopicInNameServer, "", client.None)
		}, verdict.Deleted},
		{"a group deleted", func(s *story) {
			s.write(remoting.DeleteGroup, direct, client.None)
		}, verdict.Deleted},
		{"a topic restored", func(s *story) {
			s.write(remoting.UpdateTopic, "", client.None)
		}, ""},
		{"a topic made up", func(s *story) {
			s.write(remoting.UpdateTopic, "", client.None).Queue.Topic = "invented"
		}, verdict.Created},
		{"a deleted topic restored", func(s *story) {
			s.deleteTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None)
			s.write(remoting.UpdateTopic, "", client.None)
		}, verdict.Created},
		{"a topic created again", func(s *story) {
			s.deleteTopic()
			s.write(remoting.DeleteTopicInBroker, "", client.None)
			s.createTopic()
			s.write(remoting.UpdateTopic, "", client.None)
		}, ""},
		{"a group restored", func(s *story) {
			s.read(relayed, 0, 1)
			s.write(remoting.UpdateGroup, relayed, client.None)
		}, ""},
		{"a group made up", func(s *story) {
			s.write(remoting.UpdateGroup, relayed, client.None)
		}, verdict.Created},
		{"a group made by a read", func(s *story) {
			s.check(api.Drift{}, history.Masters{Groups: []string{"probe"}})
		}, verdict.Created},
		{"a retry topic without a group", func(s *story) {
			s.check(api.Drift{}, history.Masters{Topics: map[history.Topic]int64{{Name: "%RETRY%probe"}: 0}})
		}, verdict.Created},
		{"a relayed group written back", func(s *story) {
			s.read(relayed, 0, 50)
			s.write(remoting.UpdateConsumerOffset, relayed, 50)
		}, ""},
		{"a direct group written back", func(s *story) {
			s.read(direct, 0, 50)
			s.write(remoting.UpdateConsumerOffset, direct, 50)
		}, verdict.DirectMoved},
		{"a reset", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
		}, ""},
		{"a reset to elsewhere", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 11)
		}, verdict.DirectMoved},
		{"a reset sent again in time", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
		}, ""},
		{"a reset sent again too late", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
			s.read(direct, 10, 100)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
		}, verdict.DirectMoved},
		{"the same, where the master changed at once", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
			s.read(direct, 10, 11)
			events := s.group(direct).Events
			began := events[slices.IndexFunc(events, func(e client.Event) bool { return e.Kind == client.Got })].At
			s.MasterChanges = append(s.MasterChanges, history.MasterChange{At: began.Add(time.Millisecond), Broker: queue.BrokerName})
			s.write(remoting.UpdateConsumerOffset, direct, 10)
		}, ""},
		{"the same, where it changed later", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
			s.read(direct, 10, 11)
			s.failover(100)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
		}, verdict.DirectMoved},
		{"the same, to a master that is further back", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.UpdateConsumerOffset, direct, 10)
			s.read(direct, 10, 100)
			s.write(remoting.UpdateConsumerOffset, direct, 10).Raised = true
		}, ""},
		{"two resets to one place, each sent once", func(s *story) { s.resetTwiceAndSend(2) }, ""},
		{"the same, with a third write", func(s *story) { s.resetTwiceAndSend(3) }, verdict.DirectMoved},
		{"a push of the stored offsets", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.write(remoting.ResetOffset, direct, client.None).Queue.QueueID = -1
		}, ""},
		{"a reset that was clamped", func(s *story) {
			s.move(history.Reset, direct, 10, 100)
			s.failover(80)
			s.write(remoting.UpdateConsumerOffset, direct, 80)
		}, ""},
	})
}

func (s *story) resetTwiceAndSend(writes int) {
	s.move(history.Reset, direct, 100, 10)
	s.move(history.Reset, direct, 10, 10)
	for range writes {
		s.write(remoting.UpdateConsumerOffset, direct, 10)
		s.read(direct, 10, 100)
	}
}
