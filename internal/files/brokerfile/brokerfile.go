// Package brokerfile reads and writes the files in which a RocketMQ broker keeps
// its topics, groups and offsets. Files are recognised by content. Reading is all
// or nothing, and an error names the file, the place and the cause.
package brokerfile

import "github.com/gantrymq/gantry/fsm"

// MaxBytes bounds the files of one import, together.
const MaxBytes = 256 << 20

// The names that a broker gives its files.
const (
	offsetFile = "consumerOffset.json"
	topicFile  = "topics.json"
	groupFile  = "subscriptionGroup.json"
)

// File is a file's content with the name by which messages call it.
type File struct {
	Name string
	Data []byte
	// Broker is the broker name that it is for, if the import is for several.
	Broker string
}

// Row is a group's offsets on a topic. The key topic@group@broadcast of a 5.x
// broker gives the Group "group@broadcast".
type Row struct {
	Group, Topic string
	// Offsets go by queue id, with fsm.NoOffset in the gaps and none at the end.
	// They are empty if the file lists the row without an offset.
	Offsets []int64
}

// Tables is what a broker's files hold.
type Tables struct {
	Topics []fsm.TopicConfig
	Groups []fsm.GroupConfig
	Rows   []Row
	// Warnings name what the files hold but Tables does not, or may hold wrongly.
	Warnings []string
}
