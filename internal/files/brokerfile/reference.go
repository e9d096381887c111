package brokerfile

import (
	"encoding/json"
	"strings"

	"github.com/gantrymq/gantry/internal/files/textfile"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// references expands {"$ref":path}, which fastjson writes the second time it
// meets an instance. That takes the whole file, so it waits for the first need.
type references struct {
	root     textfile.Value
	expanded map[kind]map[string]json.RawMessage
}

// source returns an entry's value with no reference left in it.
func (e entry) source(k kind) ([]byte, error) {
	if !e.hasReference() {
		return e.value.Compact(), nil
	}
	if e.refs.expanded == nil {
		var file struct {
			Rows   map[string]json.RawMessage `json:"offsetTable"`
			Topics map[string]json.RawMessage `json:"topicConfigTable"`
			Groups map[string]json.RawMessage `json:"subscriptionGroupTable"`
		}
		if err := fastjson.Unmarshal(e.refs.root.Compact(), &file); err != nil {
			return nil, e.value.Errorf("cannot follow the file's references, of which this is the first: %s", cause(err))
		}
		e.refs.expanded = map[kind]map[string]json.RawMessage{offsetTable: file.Rows, topicTable: file.Topics, groupTable: file.Groups}
	}
	return e.refs.expanded[k][e.key.Text()], nil
}

func (e entry) hasReference() bool { return strings.Contains(e.value.Source(), `"$ref"`) }

// cause rewords an error of fastjson.Unmarshal for someone who has a file.
func cause(err error) string {
	return strings.TrimPrefix(strings.TrimPrefix(err.Error(), "decode body: "), "$.")
}
