package metrics

import (
	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/fsm"
)

// collectGroups leaves out the exporter's labels countOfOnlineConsumers and msgModel: the
// first starts a new series, and so restarts an alert's timer, whenever a member comes or goes.
func collectGroups(out sink, shared admin.Figures, visible func(group, topic string) bool) {
	members := out.gauge("gantry_group_members", "Clients in a consumer group.", "group")
	paused := out.gauge("gantry_group_paused", "1 for a group that is paused; others have no series.", "group")
	offsets := out.gauge("rocketmq_consumer_offset", "A group's offsets, summed over a topic's queues.", "cluster", "broker", "topic", "group")
	lags := out.gauge("rocketmq_group_diff", "Messages of a topic that a group has yet to commit.", "group", "topic")
	retryLags := out.gauge("rocketmq_group_retrydiff", "Retries that a group has yet to commit.", "group", "topic")
	deadLags := out.gauge("rocketmq_group_dlqdiff", "Dead letters that a group has yet to commit.", "group", "topic")
	for _, group := range shared.Groups {
		if visible(group.Name, "") {
			members.add(float64(group.Members), group.Name)
		}
		if group.Paused && visible(group.Name, "") {
			paused.add(1, group.Name)
		}
		for _, sum := range group.Offsets {
			if visible(group.Name, sum.Topic) {
				offsets.add(sum.Value, sum.Cluster, sum.Broker, sum.Topic, group.Name)
			}
		}
		for topic, lag := range group.Lag {
			_, retry := fsm.RetryGroup(topic)
			_, dead := fsm.DeadLetterGroup(topic)
			switch {
			case !visible(group.Name, topic):
			case retry:
				retryLags.add(lag, group.Name, topic)
			case dead:
				deadLags.add(lag, group.Name, topic)
			default:
				lags.add(lag, group.Name, topic)
			}
		}
	}
}

// collectLag goes by broker name, so that one that is down hides only its own part.
func collectLag(out sink, shared admin.Figures, visible func(group, topic string) bool) {
	gauge := func(name, help string) family { return out.gauge(name, help, "broker", "group", "topic") }
	messages := gauge("gantry_group_lag_messages", "Messages that wait for a group.")
	age := gauge("gantry_group_lag_seconds", "The age of the oldest of them, by the broker's clock.")
	stalled := gauge("gantry_group_stalled_seconds", "The longest that one queue has had messages waiting, members online and no progress.")
	expiry := gauge("gantry_group_expiry_seconds", "How long the oldest unread message is sure to be kept.")
	deadLetters := out.gauge("gantry_group_dead_letters", "Dead letters that have not been redriven.", "group")
	for _, group := range shared.Groups {
		if group.DeadLetters != nil && visible(group.Name, "") {
			deadLetters.add(float64(*group.DeadLetters), group.Name)
		}
		for _, row := range group.Rows {
			if !visible(group.Name, row.Topic) {
				continue
			}
			labels := []string{row.Broker, group.Name, row.Topic}
			messages.add(float64(row.Messages), labels...)
			if row.Timed.Whole() || row.Age != nil && *row.Age > 0 {
				age.add(row.Age.Seconds(), labels...)
			}
			if row.Stalled > 0 {
				stalled.add(row.Stalled.Seconds(), labels...)
			}
			if row.ExpiresIn != nil {
				expiry.add(row.ExpiresIn.Seconds(), labels...)
			}
		}
	}
}

func collectTopics(out sink, shared admin.Figures, visible func(group, topic string) bool) {
	ends := out.gauge("rocketmq_producer_offset", "A topic's queue ends, summed.", "cluster", "broker", "topic")
	retryEnds := out.gauge("rocketmq_topic_retry_offset", "A retry topic's queue ends, summed.", "cluster", "broker", "topic")
	deadEnds := out.gauge("rocketmq_topic_dlq_offset", "The queue ends of a group's dead letters, summed.", "cluster", "broker", "group")
	for _, sum := range shared.Ends {
		_, retry := fsm.RetryGroup(sum.Topic)
		group, dead := fsm.DeadLetterGroup(sum.Topic)
		switch {
		case dead && group != "":
			if visible(group, "") {
				deadEnds.add(sum.Value, sum.Cluster, sum.Broker, group)
			}
		case !visible("", sum.Topic):
		case retry:
			retryEnds.add(sum.Value, sum.Cluster, sum.Broker, sum.Topic)
		default:
			ends.add(sum.Value, sum.Cluster, sum.Broker, sum.Topic)
		}
	}
}
