package api

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// MaxListed bounds each list in a Change. Its Totals count everything.
const MaxListed = 20000

// Change is a plan, or a change that was made, with the values before and after.
type Change struct {
	Record
	// Applied is false for a dry run.
	Applied bool `json:"applied"`
	// Repeated means that an earlier request with the same id made the change.
	Repeated bool `json:"repeated,omitempty"`
	// Plan identifies these new values. It holds until another change touches what it lists.
	Plan    string         `json:"plan"`
	Moves   []Move         `json:"moves"`
	Configs []ConfigChange `json:"configs"`
	Skipped []SkippedTopic `json:"skipped,omitempty"`
	// NewGroups, in a plan, are those that it changes and that do not exist yet.
	NewGroups []string `json:"newGroups,omitempty"`
	// SeveralBrokers means that the cluster has more than one broker name.
	SeveralBrokers bool `json:"severalBrokers,omitempty"`
	// Clients are the online members that the change concerns.
	Clients []ClientMove `json:"clients"`
	// Overlaps are the later changes that an undo overrides.
	Overlaps []uint64 `json:"overlaps,omitempty"`
	// Checkpoint is the one from which a group was restored.
	Checkpoint       *Checkpoint `json:"checkpoint,omitempty"`
	Warnings         []string    `json:"warnings,omitempty"`
	UnreachableNodes []string    `json:"unreachableNodes,omitempty"`
	// Pending are the parts that have yet to reach an attached broker.
	Pending []Delivery `json:"pending,omitempty"`
	// Message is the one that a skip moves past, and Parked its dead letter.
	Message *Envelope `json:"message,omitempty"`
	Parked  *Envelope `json:"parked,omitempty"`
	// NoRedrive means that the group reads no retry topic, so the parked message cannot be sent to it again.
	NoRedrive bool `json:"noRedrive,omitempty"`
	// Job is the one that the change starts.
	Job *Job `json:"job,omitempty"`
	// Retries are given for a clone or a handover whose source can have some.
	Retries *Retries `json:"retries,omitempty"`
	// Pause is the one that the change begins.
	Pause *Pause `json:"pause,omitempty"`
}

// Retries are a source's unfinished ones.
type Retries struct {
	// Waiting are in its retry topics. More may be delayed or in flight, for up to DelaySeconds.
	Waiting      int64 `json:"waiting"`
	DelaySeconds int64 `json:"delaySeconds"`
	// Forwarded means that a job gives them to the target.
	Forwarded bool `json:"forwarded"`
}

// CannotApply starts the warning of a plan that would be refused if it were applied now.
const CannotApply = "this cannot be applied now: "

// Applicable reports whether a plan lacks that warning.
func (c Change) Applicable() bool { return !c.warns(CannotApply) }

// ShrinkNotice starts the warning of a change that leaves a lower read count to a job.
const ShrinkNotice = "a job lowers the read count once every group has drained the other queues: "

// Shrinks reports whether a change has that warning.
func (c Change) Shrinks() bool { return c.warns(ShrinkNotice) }

func (c Change) warns(prefix string) bool {
	return slices.ContainsFunc(c.Warnings, func(warning string) bool { return strings.HasPrefix(warning, prefix) })
}

// Record is one line of the history. A plan has no ID.
type Record struct {
	ID      uint64    `json:"id,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Kind    string    `json:"kind"`
	Actor   string    `json:"actor,omitempty"`
	Address string    `json:"address,omitempty"`
	Summary string    `json:"summary"`
	Undoes  uint64    `json:"undoes,omitempty"`
	// UndoneBy is an undo of it that has not been undone in its turn.
	UndoneBy uint64 `json:"undoneBy,omitempty"`
	Totals   Totals `json:"totals"`
}

// Totals count what a change alters.
type Totals struct {
	Queues   int `json:"queues"`
	Topics   int `json:"topics"`
	Groups   int `json:"groups"`
	Settings int `json:"settings"`
	// Replayed and Skipped count messages. They leave out the Uncounted queues, which
	// have no offset before or none after.
	Replayed  int64 `json:"replayed"`
	Skipped   int64 `json:"skipped"`
	Uncounted int   `json:"uncounted"`
}

// Move is a queue's offset before and after a change. Null means no offset.
type Move struct {
	Group string `json:"group"`
	Queue
	Old *int64 `json:"old"`
	New *int64 `json:"new"`
	// Replayed and Skipped count messages. In a plan they allow for what a client has consumed beyond Old.
	Replayed int64 `json:"replayed,omitempty"`
	Skipped  int64 `json:"skipped,omitempty"`
}

// ConfigChange is a topic, group or setting before and after, as RocketMQ writes
// it. Null means absent.
type ConfigChange struct {
	// Type is topic, group or setting.
	Type string `json:"type"`
	// Scope is a broker name, or a setting's namespace.
	Scope string          `json:"scope"`
	Name  string          `json:"name"`
	Old   json.RawMessage `json:"old"`
	New   json.RawMessage `json:"new"`
}

// SkippedTopic is a topic that a change left out.
type SkippedTopic struct {
	Broker string `json:"broker"`
	Topic  string `json:"topic"`
	// Reason is retry-topic, no-topic-config or not-subscribed.
	Reason      string `json:"reason"`
	Explanation string `json:"explanation"`
}

// ClientMove says whether a member has taken a change's new position.
type ClientMove struct {
	Group    string `json:"group"`
	ClientID string `json:"clientId"`
	Moved    bool   `json:"moved"`
	// Direct means that only its broker can move it.
	Direct bool `json:"direct,omitempty"`
}

// Checkpoint names a stored copy of the offsets.
type Checkpoint struct {
	Node string    `json:"node"`
	Time time.Time `json:"time"`
}

// History lists records, newest first.
type History struct {
	Records []Record `json:"records"`
	// More means that older records match too.
	More bool `json:"more"`
}

// Offset returns an offset as the API writes it: a negative one, meaning none, is null.
func Offset(offset int64) *int64 {
	if offset < 0 {
		return nil
	}
	return &offset
}
