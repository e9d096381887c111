package doctor

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/admin/lag"
	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

// setting is one field of a topic or a group, on one broker name.
type setting struct{ name, value, broker string }

// checkSettings compares what 4.x and 5.x both have, and what has the same default where one lacks it.
// Numbers of queues and write permission are left out: they differ on purpose.
func (e *Examination) checkSettings(facts Facts, topics []string) {
	var settings []setting
	for g := range facts.State.GroupsNamed(facts.Group) {
		for name, value := range map[string]string{
			"consumeEnable": fmt.Sprint(g.ConsumeEnable), "consumeBroadcastEnable": fmt.Sprint(g.BroadcastEnable), "consumeMessageOrderly": fmt.Sprint(g.Orderly),
			"retryQueueNums": fmt.Sprint(g.RetryQueues), "retryMaxTimes": fmt.Sprint(g.RetryMaxTimes), "groupRetryPolicy": g.RetryPolicy.Type,
			"notifyConsumerIdsChangedEnable": fmt.Sprint(g.NotifyMembersChanged),
		} {
			settings = append(settings, setting{name + " of the group", value, g.Broker})
		}
	}
	e.compare(settings, "gantryctl group update")
	settings = nil
	for _, name := range topics {
		for t := range facts.State.TopicsNamed(name) {
			settings = append(settings, setting{"read permission of topic " + name, fmt.Sprint(t.Readable()), t.Broker}, setting{"order of topic " + name, fmt.Sprint(t.Order), t.Broker})
			if kind := t.Attributes["message.type"]; kind != "" {
				settings = append(settings, setting{"message.type of topic " + name, kind, t.Broker})
			}
		}
	}
	e.compare(settings, "gantryctl topic update")
}

func (e *Examination) compare(settings []setting, command string) {
	brokers := map[string]map[string][]string{}
	for _, s := range settings {
		if brokers[s.name] == nil {
			brokers[s.name] = map[string][]string{}
		}
		brokers[s.name][s.value] = append(brokers[s.name][s.value], s.broker)
	}
	for _, name := range sorted.Keys(brokers) {
		var parts []string
		for _, value := range sorted.Keys(brokers[name]) {
			parts = append(parts, fmt.Sprintf("%.40s on %s", value, words.Abridge(brokers[name][value])))
		}
		if len(parts) > 1 {
			e.report(api.FindingSettings, "Give every broker name the same, with `"+command+"`.", "%s is %s", name, strings.Join(parts, ", but "))
		}
	}
}

// checkBrokers finds those on which an online group's queues cannot be consumed, or cannot be seen.
func (e *Examination) checkBrokers(facts Facts) {
	var stale, missing []string
	for row := range lag.Rows(facts.Queues) {
		broker := row[0].Broker
		if _, exists := facts.State.Group(broker, facts.Group); !row[0].Current && !slices.Contains(facts.UnreachableBrokers, broker) {
			stale = append(stale, broker)
		} else if row[0].Current && !exists && len(facts.Clients) > 0 {
			missing = append(missing, broker)
		}
	}
	if len(stale) > 0 {
		e.report(api.FindingCannotTell, "Run `gantryctl broker list`.", "cannot tell how the group is doing on %s, which is down, on hold or being checked", words.Abridge(sorted.Set(stale)))
	}
	if len(missing) > 0 { // A heartbeat usually creates it.
		e.report(api.FindingSettings, "Create it there with `gantryctl group create "+facts.Group+"`.", "the group does not exist on %s, so its pulls there are refused", words.Abridge(sorted.Set(missing))).looks = looksPastRebalance
	}
}

// checkDeadLetters leaves out those that an operator has parked.
func (e *Examination) checkDeadLetters(facts Facts) {
	count := facts.Past.NewDeadLetters(facts.State, facts.Group)
	if count == 0 {
		return
	}
	for change := range facts.State.History() {
		if change.Audit.UnixMillis < facts.Now.Add(-lag.GrowthWindow-time.Minute).UnixMilli() {
			break
		}
		if change.Kind == fsm.ChangeSkip && change.Rows[0].Group == facts.Group {
			count--
		}
	}
	if count > 0 {
		e.report(api.FindingDeadLetters, "See them with `gantryctl dlq list "+facts.Group+"`. Once the cause is mended, run `gantryctl dlq redrive "+facts.Group+"`.",
			"the dead letters have grown by %d in the last %s", count, min(lag.GrowthWindow, facts.Past.Watched(facts.Now)).Round(time.Second))
	}
}
