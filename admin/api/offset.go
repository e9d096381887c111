package api

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// ChangeOptions say how a change is to be made. Every request that moves offsets has them.
type ChangeOptions struct {
	// DryRun returns the plan and writes nothing.
	DryRun bool `json:"dryRun,omitempty"`
	// Plan refuses the change unless it is still exactly that plan.
	Plan string `json:"plan,omitempty"`
	// RequestID makes the request safe to repeat: it is applied once.
	RequestID string `json:"requestId,omitempty"`
}

// CloneRequest asks for a copy of one group's offsets in another.
type CloneRequest struct {
	ChangeOptions
	Source string `json:"source"`
	Target string `json:"target"`
	// Topic and Topics add up, and limit the clone. The pointer lets a request be a map's key.
	Topic  string    `json:"topic,omitempty"`
	Topics *[]string `json:"topics,omitempty"`
	// SubscribedOnly skips, if the source is online, the topics to which it no
	// longer subscribes.
	SubscribedOnly bool `json:"subscribedOnly,omitempty"`
	// OffsetsOnly leaves the source's unfinished retries behind.
	OffsetsOnly bool `json:"offsetsOnly,omitempty"`
}

// ResetRequest moves a group.
type ResetRequest struct {
	ChangeOptions
	Group string `json:"group"`
	// Topic and Topics add up. None means every topic on which the group has offsets.
	Topic  string   `json:"topic,omitempty"`
	Topics []string `json:"topics,omitempty"`
	// Broker limits the move to one broker name.
	Broker string `json:"broker,omitempty"`
	// Queues limits the move to these queues of each named topic.
	Queues []int32 `json:"queues,omitempty"`
	To     Target  `json:"to"`
	// BackOnly leaves a queue where it is rather than skip its messages.
	BackOnly bool `json:"backOnly,omitempty"`
	// Saved means that To.Offsets record where a group once stood. Queues that are gone, and other
	// groups' retry topics, are then left out with a warning.
	Saved bool `json:"saved,omitempty"`
}

// Target says where a reset goes. Exactly one field is set.
type Target struct {
	Earliest  bool       `json:"earliest,omitempty"`
	Latest    bool       `json:"latest,omitempty"`
	Time      *time.Time `json:"time,omitempty"`
	AgoMillis *int64     `json:"agoMillis,omitempty"`
	Offset    *int64     `json:"offset,omitempty"`
	Shift     *int64     `json:"shift,omitempty"`
	// Offsets names each queue. A blank broker name means the only one.
	Offsets []QueueOffset `json:"offsets,omitempty"`
}

// OffsetList is a file's, as a ResetRequest takes them.
type OffsetList struct {
	// Offsets have a blank broker name or topic where the file has none.
	Offsets []QueueOffset `json:"offsets"`
	Saved   bool          `json:"saved"`
}

// RestoreRequest puts a group back where it stood at a time.
type RestoreRequest struct {
	ChangeOptions
	Group string `json:"group"`
	// Topic and Topics add up, and limit the restore.
	Topic  string   `json:"topic,omitempty"`
	Topics []string `json:"topics,omitempty"`
	// Exactly one of At and AgoMillis is set.
	At        time.Time `json:"at,omitzero"`
	AgoMillis *int64    `json:"agoMillis,omitempty"`
}

// UndoRequest takes a recorded change back.
type UndoRequest struct {
	ChangeOptions
	ID uint64 `json:"id"`
	// Destroy consents to losing messages or offsets that the change did not make. So does naming the Plan.
	Destroy bool `json:"destroy,omitempty"`
	// RemapKeys consents to an ordered topic's keys going to other queues.
	RemapKeys bool `json:"remapKeys,omitempty"`
}

// Table is one of the three that are imported and exported.
type Table string

// The tables.
const (
	TableTopics  Table = "topics"
	TableGroups  Table = "groups"
	TableOffsets Table = "offsets"
)

// Only selects tables. If it is empty, it selects all.
type Only []Table

// ParseOnly reads the names of tables between commas. Its error continues a sentence about the list.
func ParseOnly(list string) (only Only, _ error) {
	if list == "" {
		return nil, nil
	}
	for name := range strings.SplitSeq(list, ",") {
		table := Table(strings.ToLower(strings.TrimSpace(name)))
		if table != TableTopics && table != TableGroups && table != TableOffsets {
			return nil, fmt.Errorf("names %.40q; the tables are topics, groups and offsets", name)
		}
		only = append(only, table)
	}
	return only, nil
}

// Has reports whether a table is selected.
func (o Only) Has(table Table) bool { return len(o) == 0 || slices.Contains(o, table) }

// BrokerPart goes before a broker name, to name a part of an import that is for that name alone.
const BrokerPart = "broker:"

// Export holds the files from which a broker can start.
type Export struct {
	Files []File `json:"files"`
}

// File is a text file.
type File struct {
	// Broker is given in an export of all broker names.
	Broker  string `json:"broker,omitempty"`
	Name    string `json:"name"`
	Content string `json:"content"`
}
