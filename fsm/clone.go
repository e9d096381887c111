package fsm

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// CloneOffsets replaces the target group's offsets with a copy of the source's,
// topic by topic and on every broker name, and fences the queues.
type CloneOffsets struct {
	Audit   Audit         `json:"audit"`
	Options ChangeOptions `json:"terms"`
	Source  string        `json:"source"`
	Target  string        `json:"target"`
	// Topic limits the clone to one topic, unless it is blank. AlsoTopics names further ones.
	Topic      string   `json:"topic,omitempty"`
	AlsoTopics []string `json:"alsoTopics,omitempty"`
	// Subscribed limits the clone to these topics, unless it is empty.
	Subscribed []string `json:"subscribed,omitempty"`
	// Settings gives a new target the source's.
	Settings bool `json:"settings,omitempty"`
	// RetryMillis, unless 0, starts a job that forwards the source's retries for so long.
	RetryMillis int64 `json:"retryMillis,omitempty"`
}

// SkippedTopic is a row that a clone left out.
type SkippedTopic struct {
	Broker string     `json:"broker"`
	Topic  string     `json:"topic"`
	Reason SkipReason `json:"reason"`
}

// SkipReason says why a clone left a topic out.
type SkipReason string

// The reasons to skip a topic.
const (
	SkipRetryTopic    SkipReason = "retry-topic"
	SkipNoConfig      SkipReason = "no-topic-config"
	SkipNotSubscribed SkipReason = "not-subscribed"
)

// Explain returns the reason in words.
func (r SkipReason) Explain() string {
	switch r {
	case SkipRetryTopic:
		return "it is the group's own retry topic"
	case SkipNoConfig:
		return "the topic has no config"
	case SkipNotSubscribed:
		return "the source is online and does not subscribe to it"
	default:
		return string(r)
	}
}

func (CloneOffsets) kind() kind { return kindCloneOffsets }

func (c CloneOffsets) level() int {
	if c.Settings || c.RetryMillis > 0 || len(c.AlsoTopics) > 0 {
		return JobLevel
	}
	return levelToName(c.Source, c.Topic)
}

// topics returns those that are named.
func (c CloneOffsets) topics() []string {
	if c.Topic == "" {
		return c.AlsoTopics
	}
	return append([]string{c.Topic}, c.AlsoTopics...)
}

// Validate implements Command.
func (c CloneOffsets) Validate() error {
	if err := cmp.Or(CheckExistingGroup("source", c.Source), CheckGroup("target", c.Target)); err != nil {
		return err
	}
	if c.Source == c.Target {
		return Invalid("the destination group", "is the source group, %s", c.Source)
	}
	return checkEach(c.topics(), func(topic string) error { return CheckExistingTopic("topic", topic) })
}

func (c CloneOffsets) apply(s *State) Result {
	return s.withOptions(c.Options, c.plan, func(change Change) uint64 {
		if c.Settings {
			s.inheritPOP(c.Target, c.Source)
		}
		if change.Forward == nil {
			return s.enact(change, c.Audit, c.Options)
		}
		job := Job{Forward: *change.Forward}
		job.Forward.Cloned, change.Forward = slices.Collect(change.Moves()), nil // They may have been pinned.
		s.supersede(job.Forward)
		return s.startJob(change, c.Audit, c.Options, job)
	})
}

// plan reads the source while applying, not while proposing, so a commit ordered
// just before the clone is part of the copy.
func (c CloneOffsets) plan(s *State) (change Change, result Result) {
	change.Kind = ChangeClone
	topics, read := c.topics(), s.TopicsWithOffsets(c.Source)
	for _, topic := range topics {
		if !slices.Contains(read, topic) {
			return change, Result{Refusal: refuse(NothingToClone, "nothing to clone: group %s has no offsets on topic %s", c.Source, topic)}
		}
	}
	named := func(r row) bool { return len(topics) == 0 || slices.Contains(topics, r.Topic) }
	for source := range filter(s.offsets.ofGroup(c.Source), named) {
		if reason := c.skipReason(s, source.RowKey); reason != "" {
			result.Skipped = append(result.Skipped, SkippedTopic{source.Broker, source.Topic, reason})
		} else {
			change.replaceRow(s, RowKey{Group: c.Target, Broker: source.Broker, Topic: source.Topic}, source.offsets, true)
		}
	}
	if change.empty() {
		result.Refusal = c.nothingToClone(result.Skipped)
		return change, result
	}
	if c.Settings {
		change.createLike(s, c.Target, c.Source, !s.Disabled(c.Target))
	}
	if c.RetryMillis > 0 {
		change.Forward = s.planForward(c.Source, c.Target, change, c.Audit.UnixMillis+c.RetryMillis)
	}
	if change.Forward != nil {
		result.Refusal = s.checkRoomToForward()
	}
	return c.Options.pinned(change), result
}

func (c CloneOffsets) skipReason(s *State, source RowKey) SkipReason {
	_, configured := s.Topic(source.Broker, source.Topic)
	switch {
	case source.Topic == RetryTopic(c.Source), IsRetryOf(c.Source, source.Topic) && s.Level() >= JobLevel:
		return SkipRetryTopic
	case !configured:
		return SkipNoConfig
	case len(c.Subscribed) > 0 && !slices.Contains(c.Subscribed, source.Topic):
		return SkipNotSubscribed
	default:
		return ""
	}
}

func (c CloneOffsets) nothingToClone(skipped []SkippedTopic) *Refusal {
	if len(skipped) > 0 {
		return refuse(NothingToClone, "nothing to clone from group %s: %s", c.Source, describeSkipped(skipped))
	}
	return refuse(NothingToClone, "nothing to clone: group %s has no offsets", c.Source)
}

// describeSkipped says in one bounded line what was skipped and why.
func describeSkipped(skipped []SkippedTopic) string {
	const most = 20
	var parts []string
	for _, s := range skipped[:min(most, len(skipped))] {
		parts = append(parts, fmt.Sprintf("%s (%s)", s.Topic, s.Reason.Explain()))
	}
	if len(skipped) > most {
		parts = append(parts, fmt.Sprintf("and %d more", len(skipped)-most))
	}
	return "skipped " + strings.Join(parts, ", ")
}
