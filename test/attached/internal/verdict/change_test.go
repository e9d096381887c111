package verdict_test

import (
	"testing"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/verdict"
)

func TestChangesRejectsWhatIsNeitherWholeNorShown(t *testing.T) {
	inSync := api.Drift{InSync: true}
	subject := api.Subject{Broker: "broker-a", Topic: "orders", Group: direct}
	at := func(offset int64) history.Masters {
		return history.Masters{Offsets: map[history.Position]int64{{Group: direct, Queue: queue}: offset}}
	}
	from := func(number int64) history.Masters {
		return history.Masters{Topics: map[history.Topic]int64{topic: number}}
	}
	judge(t, verdict.Changes, []example{
		{"whole", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(inSync, at(10))
		}, ""},
		{"not delivered", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(inSync, at(100))
		}, verdict.FalseSuccess},
		{"no offset at all", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(inSync, history.Masters{})
		}, verdict.FalseSuccess},
		{"not acknowledged", func(s *story) {
			s.move(history.Reset, direct, 100, 10).Acknowledged = false
			s.check(inSync, at(100))
		}, ""},
		{"pending", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(api.Drift{Pending: []api.Delivery{{Subject: subject}}}, at(100))
		}, ""},
		{"pending with exit code 0", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(api.Drift{Pending: []api.Delivery{{Subject: subject}}}, at(100)).ExitCode = 0
		}, verdict.FalseSuccess},
		{"drift", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(api.Drift{Differences: []api.Difference{{Subject: subject}}}, at(100))
		}, ""},
		{"drift of a slave", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(api.Drift{Differences: []api.Difference{{Subject: subject, Role: api.RoleSlave}}}, at(100))
		}, verdict.Hidden},
		{"an unreachable broker", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(api.Drift{Unreachable: []api.BrokerNote{{Broker: "broker-a"}}}, at(100))
		}, ""},
		{"another unreachable broker", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(api.Drift{Unreachable: []api.BrokerNote{{Broker: "broker-b"}}}, at(100))
		}, verdict.Hidden},
		{"delivered during the check", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.check(inSync, at(10)).Before = at(100)
		}, ""},
		{"overridden", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.move(history.Undo, direct, 10, 100)
			s.check(inSync, at(100))
		}, ""},
		{"withdrawn before it was delivered", func(s *story) {
			s.move(history.Reset, direct, 90, 10)
			s.move(history.Undo, direct, 10, 90)
			s.check(inSync, at(100))
		}, ""},
		{"consumed since", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.read(direct, 10, 100)
			s.check(inSync, at(100))
		}, ""},
		{"ignored by a consumer", func(s *story) {
			s.move(history.Reset, direct, 100, 10)
			s.read(direct, 100, 100)
			s.check(inSync, at(100))
		}, verdict.FalseSuccess},
		{"clamped", func(s *story) {
			s.move(history.Reset, direct, 10, 100)
			s.failover(80)
			s.check(inSync, at(80))
		}, ""},
		{"clamped by the first of two failovers before it", func(s *story) {
			s.failover(80)
			s.failover(200)
			s.move(history.Reset, direct, 10, 100)
			s.check(inSync, at(80))
		}, ""},
		{"clamped too far", func(s *story) {
			s.move(history.Reset, direct, 10, 50)
			s.failover(80)
			s.check(inSync, at(0))
		}, verdict.FalseSuccess},
		{"or with a clock that was set back", func(s *story) {
			s.setClockBack()
			s.move(history.Reset, direct, 10, 50)
			s.failover(80)
			s.check(inSync, at(0))
		}, ""},
		{"or after two failovers that no poll separates", func(s *story) {
			s.move(history.Reset, direct, 10, 50)
			s.failover(80)
			s.failover(80)
			s.check(inSync, at(0))
		}, ""},
		{"lost in a failover", func(s *story) {
			s.move(history.Reset, direct, 10, 100)
			s.failover(100)
			s.check(inSync, at(10))
		}, verdict.FalseSuccess},
		{"a deleted topic stays", func(s *story) {
			s.deleteTopic()
			s.check(inSync, from(0))
		}, verdict.FalseSuccess},
		{"a created topic is missing", func(s *story) {
			s.createTopic()
			s.check(inSync, history.Masters{})
		}, verdict.FalseSuccess},
		{"a topic starts afresh", func(s *story) {
			s.deleteTopic()
			s.createTopic()
			s.send(1)
			s.check(inSync, from(101))
		}, ""},
		{"a delete that was undone before it was sent", func(s *story) {
			s.deleteTopic()
			s.createTopic()
			s.Changes[1].Kind = history.Undo
			s.check(inSync, from(1))
		}, ""},
		{"deleted messages return", func(s *story) {
			s.deleteTopic()
			s.createTopic()
			s.check(inSync, from(1))
		}, verdict.FalseSuccess},
	})
}
