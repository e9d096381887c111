package verdict_test

import (
	"testing"

	"github.com/gantrymq/gantry/test/attached/internal/history"
	"github.com/gantrymq/gantry/test/attached/internal/verdict"
)

func TestDeliveryRejectsSkipsAndLostReplays(t *testing.T) {
	judge(t, verdict.Delivery, []example{
		{"every message", func(s *story) {
			s.read(relayed, 0, 100)
		}, ""},
		{"one message short", func(s *story) {
			s.read(relayed, 0, 50)
			s.read(relayed, 51, 100)
		}, verdict.Skipped},
		{"a direct group is not judged", func(s *story) {
			s.read(direct, 50, 100)
		}, ""},
		{"new messages at old offsets", func(s *story) {
			s.read(broadcast, 0, 100)
			s.failover(80)
			s.send(50)
			s.read(broadcast, 100, 130)
		}, verdict.Skipped},
		{"lost messages are not owed", func(s *story) {
			s.read(relayed, 0, 80)
			s.failover(80)
		}, ""},
		{"a reset skips", func(s *story) {
			s.move(history.Reset, relayed, 0, 50)
			s.read(relayed, 50, 100)
		}, ""},
		{"but not the message at its target", func(s *story) {
			s.move(history.Reset, relayed, 0, 50)
			s.read(relayed, 51, 100)
		}, verdict.Skipped},
		{"nor later messages", func(s *story) {
			s.move(history.Reset, relayed, 0, 100)
			s.failover(80)
			s.send(50)
			s.read(relayed, 100, 130)
		}, verdict.Skipped},
		{"an undo to before a truncation", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10)
			s.failover(80)
			s.send(50)
			s.move(history.Undo, relayed, 10, 100)
			s.read(relayed, 100, 130)
		}, verdict.Skipped},
		{"a clone skips what its source has passed", func(s *story) {
			s.read(other, 0, 100)
			s.move(history.Clone, relayed, 0, 100).Source = other
		}, ""},
		{"but no more", func(s *story) {
			s.read(other, 0, 50)
			s.move(history.Clone, relayed, 0, 100).Source = other
			s.move(history.Reset, other, 50, 100)
		}, verdict.Skipped},
		{"a replay", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10)
			s.read(relayed, 10, 100)
		}, ""},
		{"a replay in part", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10)
			s.read(relayed, 11, 100)
		}, verdict.NotReplayed},
		{"a replay that was not acknowledged", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10).Acknowledged = false
		}, ""},
		{"a replay that was undone", func(s *story) {
			s.read(relayed, 0, 100)
			s.move(history.Reset, relayed, 100, 10)
			s.move(history.Undo, relayed, 10, 100)
		}, ""},
		{"a deleted topic", func(s *story) {
			s.group(relayed)
			s.deleteTopic()
			s.send(1)
		}, ""},
		{"a topic that was created again", func(s *story) {
			s.group(relayed)
			s.deleteTopic()
			s.createTopic()
			s.send(1)
		}, verdict.Skipped},
	})
}
