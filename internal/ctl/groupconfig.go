package ctl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/admin/api"
)

func (a *app) groupCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "create GROUP", Short: "Create a group", Args: cobra.ExactArgs(1),
		Long:    "Creates a group without asking, on the broker names that lack it. It takes after itself on the others.",
		Example: "  gantryctl group create billing --retry-max-times 5",
	}
	a.configureGroup(command, "/v1/groups").harmless = true
	return command
}

func (a *app) groupUpdateCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "update GROUP", Short: "Change a group's settings", Args: cobra.ExactArgs(1),
		Long:    "Changes the settings that you give, on the broker names that have the group. Switch one off as in --consume-broadcast-enable=false.",
		Example: "  gantryctl group update billing --retry-max-times 3\n  gantryctl group update billing --retry-delays 10s,1m,10m",
	}
	a.configureGroup(command, "/v1/groups/update")
	return command
}

// configureGroup makes command send a group's settings to path. The flags have RocketMQ's names.
func (a *app) configureGroup(command *cobra.Command, path string) *changeFlags {
	var r api.GroupRequest
	change, s := addPlanFlags(command), &settingFlags{FlagSet: command.Flags()}
	s.StringVar(&r.Broker, "broker", "", "this broker name only (default: all)")
	optional(s, &r.RetryMaxTimes, s.Int32, "retry-max-times", "retries before a message is a dead letter; a remoting client's own maxReconsumeTimes wins")
	optional(s, &r.RetryQueues, s.Int32, "retry-queue-nums", "queues of its retry topic")
	optional(s, &r.ConsumeEnable, s.Bool, "consume-enable", "let it consume; see also group pause")
	optional(s, &r.ConsumeFromMinEnable, s.Bool, "consume-from-min-enable", "consumeFromMinEnable")
	optional(s, &r.BroadcastEnable, s.Bool, "consume-broadcast-enable", "allow broadcasting consumers")
	optional(s, &r.Orderly, s.Bool, "consume-message-orderly", "make it a FIFO group for gRPC clients (5.x)")
	optional(s, &r.BrokerID, s.Int64, "broker-id", "the replica to pull from")
	optional(s, &r.BrokerIDWhenSlow, s.Int64, "which-broker-when-consume-slowly", "the replica to pull from when it is far behind")
	optional(s, &r.NotifyMembersChanged, s.Bool, "notify-consumer-ids-changed-enable", "tell its members at once when they change")
	optional(s, &r.SysFlag, s.Int32, "group-sys-flag", "groupSysFlag (5.x)")
	optional(s, &r.ConsumeTimeoutMinutes, s.Int32, "consume-timeout-minute", "minutes for which a proxy renews a message in flight (5.x)")
	s.addAttributes(&r.Attributes)
	delays := s.StringSlice("retry-delays", nil, "a POP group's wait after each failure, such as 10s,1m,10m, or default (5.x)")
	backoff := s.String("retry-backoff", "", "growing waits instead, as FIRST,LONGEST,MULTIPLIER, such as 5s,2h,2 (5.x)")
	command.MarkFlagsMutuallyExclusive("retry-delays", "retry-backoff")
	tags := s.StringArray("subscription", nil, "declare one, as TOPIC=TAGS; TOPIC= removes it (5.x)")
	sql := s.StringArray("sql-subscription", nil, "declare one, as TOPIC=CONDITION (5.x)")
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		s.fill()
		if r.RetryPolicy, err = parseRetryPolicy(splitList(strings.Join(*delays, ",")), splitList(*backoff)); err != nil {
			return err
		}
		for i, text := range slices.Concat(*tags, *sql) {
			topic, expression, paired := strings.Cut(text, "=")
			if !paired {
				return invalid("the subscription %q must be written as TOPIC=EXPRESSION", text)
			}
			r.Subscriptions = append(r.Subscriptions, api.Subscription{
				Topic: strings.TrimSpace(topic), Expression: strings.TrimSpace(expression), Type: map[bool]string{true: "TAG", false: "SQL92"}[i < len(*tags)],
			})
		}
		r.Group = args[0]
		return a.runChange(command.Context(), change, jsonChange(path, &r, &r.ChangeOptions))
	}
	return change
}

// parseRetryPolicy returns nil if neither is given.
func parseRetryPolicy(delays, backoff []string) (_ *api.RetryPolicy, err error) {
	var policy api.RetryPolicy
	millis := func(flag, text string) int64 {
		wait, unreadable := parseDuration(text)
		if unreadable != nil {
			err = cmp.Or(err, invalid("%s has %q, which is not a duration such as 10s", flag, text))
		}
		return wait.Milliseconds()
	}
	switch {
	case len(delays)+len(backoff) == 0:
		return nil, nil //nolint:nilnil // The request then leaves the policy alone.
	case len(backoff) > 0:
		multiplier, unreadable := strconv.ParseInt(backoff[len(backoff)-1], 10, 64)
		if len(backoff) != 3 || unreadable != nil {
			return nil, invalid("--retry-backoff must be two durations and a whole number, such as 5s,2h,2")
		}
		policy = api.RetryPolicy{InitialMillis: millis("--retry-backoff", backoff[0]), MaxMillis: millis("--retry-backoff", backoff[1]), Multiplier: multiplier}
	case !slices.Equal(delays, []string{"default"}):
		for _, text := range delays {
			policy.DelaysMillis = append(policy.DelaysMillis, millis("--retry-delays", text))
		}
	}
	return &policy, err
}

func (a *app) groupDeleteCommand() *cobra.Command {
	var request api.GroupDeletion
	command := &cobra.Command{
		Use: "delete GROUP", Short: "Delete a group that has no consumer online", Args: cobra.ExactArgs(1),
		Long:    "Deletes a group. The plan counts what it leaves unread. An undo brings back all but the messages of its own topics.",
		Example: "  gantryctl group delete billing --dry-run\n  gantryctl group delete billing --with-offsets --with-topics",
	}
	change, flags := addListingFlags(command), command.Flags()
	flags.StringVar(&request.Broker, "broker", "", "this broker name only (default: all)")
	flags.BoolVar(&request.WithOffsets, "with-offsets", false, "remove its offsets too")
	flags.BoolVar(&request.WithTopics, "with-topics", false, "delete its retry and dead-letter topics too, with their messages")
	command.RunE = func(command *cobra.Command, args []string) error {
		request.Group = args[0]
		return a.runChange(command.Context(), change, jsonChange("/v1/groups/delete", &request, &request.ChangeOptions))
	}
	return command
}

// printGroupSettings gives them once if all broker names agree.
func (a *app) printGroupSettings(group api.Group) {
	var texts []string
	for _, stored := range group.Settings {
		texts = append(texts, cmp.Or(describeSettings("group", group.Name, stored.Config), "the defaults"))
	}
	if distinct := slices.Compact(slices.Clone(texts)); len(distinct) == 1 {
		a.say("Settings: %s.", distinct[0])
		return
	}
	for i, text := range texts {
		a.say("Settings on %s: %s.", group.Settings[i].Broker, text)
	}
}
