package admin

import (
	"cmp"
	"slices"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/internal/sorted"
	"github.com/gantrymq/gantry/internal/words"
)

const maxNamedTopics = 1000

// topicSet is the topics to which a request is limited, sorted. If it is empty, there is no limit.
type topicSet []string

func readTopicSet(topic string, topics []string) (_ topicSet, err error) {
	if topic != "" {
		topics = append([]string{topic}, topics...)
	}
	if len(topics) > maxNamedTopics {
		return nil, fsm.Invalid("topics", "has %d names; the limit is %d", len(topics), maxNamedTopics)
	}
	for _, name := range topics {
		err = cmp.Or(err, fsm.CheckExistingTopic("topic", name))
	}
	return sorted.Set(slices.Clone(topics)), err
}

func (t topicSet) covers(topic string) bool { return len(t) == 0 || slices.Contains(t, topic) }

// of names a group on these topics.
func (t topicSet) of(group string) string { return onTopic(group, words.Abridge(t)) }
