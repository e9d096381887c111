package ctl

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
)

func (a *app) topicCommand() *cobra.Command {
	return noun("topic", "List, create, change and delete topics",
		a.topicListCommand(), a.topicDescribeCommand(), a.topicCreateCommand(), a.topicUpdateCommand(), a.topicDeleteCommand())
}

func (a *app) topicListCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "list", Short: "List topics", Args: cobra.NoArgs, Example: "  gantryctl topic list\n  gantryctl topic list --idle 30d",
		Long: "Lists each topic once. The JSON has a record for each broker name, and always has retry and dead-letter topics.",
	}
	all := command.Flags().Bool("all", false, "list retry and dead-letter topics too")
	idle := command.Flags().Duration("idle", 0, "only topics that have had no message for so long, such as 30d; standalone, those without groups")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if command.Flags().Changed("idle") && *idle <= 0 {
			return invalid("--idle is %s; it must be more than 0", *idle)
		}
		reply, err := get[api.Topics](command.Context(), a.client, "/v1/topics")
		if err != nil {
			return err
		}
		if *idle > 0 {
			reply.Topics = idleTopics(reply.Topics, time.Now().Add(-*idle))
		}
		show(a, reply, func() { a.printTopics(reply.Topics, *all) })
		return nil
	}
	return command
}

// idleTopics leaves out one whose messages are of unknown age.
func idleTopics(topics []api.Topic, since time.Time) []api.Topic {
	busy := map[string]bool{}
	for _, t := range topics {
		if t.Messages == nil && t.Groups > 0 || t.LastMessage.After(since) || t.Messages != nil && *t.Messages > 0 && t.LastMessage.IsZero() {
			busy[t.Name] = true
		}
	}
	return slices.DeleteFunc(topics, func(t api.Topic) bool { return busy[t.Name] })
}

func (a *app) printTopics(topics []api.Topic, all bool) {
	byName, hidden := map[string][]api.Topic{}, map[string]bool{}
	for _, topic := range topics {
		if all || !fsm.IsGroupsOwn(topic.Name) {
			byName[topic.Name] = append(byName[topic.Name], topic)
		} else {
			hidden[topic.Name] = true
		}
	}
	var rows [][]api.Topic
	for _, name := range sorted.Keys(byName) {
		rows = append(rows, byName[name])
	}
	if a.printTopicRows(rows); len(hidden) > 0 {
		a.toStderr().say("Left out: %s for retries and dead letters; --all lists them.", count(len(hidden), "topic"))
	}
}

// printTopicRows gives a setting once if the broker names of a row agree on it, and otherwise for each.
func (a *app) printTopicRows(rows [][]api.Topic) {
	counted := slices.ContainsFunc(slices.Concat(rows...), func(t api.Topic) bool { return t.Messages != nil })
	t := a.newTable("TOPIC", "BROKER", "READ QUEUES", "WRITE QUEUES", "PERM", "ATTRIBUTES", "GROUPS", columnIf(counted, "MESSAGES"), columnIf(counted, "LAST MESSAGE"))
	for _, placed := range rows {
		each := func(setting func(api.Topic) string) string {
			var values []string
			for _, topic := range placed {
				values = append(values, setting(topic))
			}
			if len(sorted.Set(slices.Clone(values))) == 1 {
				return values[0]
			}
			return list(values)
		}
		var sum api.Topic
		var messages int64
		for _, topic := range placed {
			if sum.Groups = max(sum.Groups, topic.Groups); topic.LastMessage.After(sum.LastMessage) {
				sum.LastMessage = topic.LastMessage
			}
			if topic.Messages != nil {
				messages, sum.Messages = messages+*topic.Messages, &messages
			}
		}
		t.row(placed[0].Name, each(func(t api.Topic) string { return t.Broker }), each(func(t api.Topic) string { return fmt.Sprint(t.ReadQueues) }),
			each(func(t api.Topic) string { return fmt.Sprint(t.WriteQueues) }), each(func(t api.Topic) string { return fmt.Sprint(t.Perm) }),
			each(describeAttributes), sum.Groups, known(sum.Messages), timeText(sum.LastMessage))
	}
	t.print()
}

// describeAttributes also has the settings that are seldom used.
func describeAttributes(t api.Topic) string {
	rare := map[string]string{}
	if t.Order {
		rare["order"] = "true"
	}
	if t.FilterType == "MULTI_TAG" {
		rare["topicFilterType"] = t.FilterType
	}
	if t.SysFlag != 0 {
		rare["topicSysFlag"] = fmt.Sprint(t.SysFlag)
	}
	return joinGiven(",", pairs(t.Attributes), pairs(rare))
}

func timeText(at time.Time) string {
	if at.IsZero() {
		return ""
	}
	return at.Local().Format(time.RFC3339)
}

func (a *app) topicDescribeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "describe TOPIC", Short: "Show a topic's settings, queues and groups", Args: cobra.ExactArgs(1), Example: "  gantryctl topic describe orders",
		RunE: func(command *cobra.Command, args []string) error {
			topic, err := get[api.TopicDescription](command.Context(), a.client, topicPath(args[0]))
			if err == nil {
				show(a, topic, func() { a.printTopic(topic) })
			}
			return err
		},
	}
}

func (a *app) printTopic(d api.TopicDescription) {
	a.printTopicRows(slices.Collect(slices.Chunk(d.Brokers, 1)))
	if len(d.Queues) > 0 {
		a.say("")
		t := a.newTable("BROKER", "QUEUE", "START", "END", "TAKES WRITES", "LAST MESSAGE")
		for _, q := range d.Queues {
			t.row(q.Broker, q.ID, q.Start, q.End, map[bool]string{false: "no", true: "yes"}[q.Written], timeText(q.LastMessage))
		}
		t.print()
	}
	if a.say(""); len(d.Groups) == 0 {
		a.say("No group has offsets on it.")
	} else {
		t := a.newTable("GROUP", "MEMBERS", "LAG")
		for _, g := range d.Groups {
			t.row(g.Name, g.Members, known(g.Lag))
		}
		t.print()
	}
	a.printDisagreements(d.Differences, true)
	for _, job := range d.Jobs {
		a.say("")
		a.printJob(job)
	}
	a.printPending(d.Pending, true)
}
