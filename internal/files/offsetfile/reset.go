package offsetfile

import (
	"fmt"
	"io"

	"github.com/gantrymq/gantry/admin/api"
)

const maxBytes = 8 << 20

// ReadFor reads the list to which a group is to be reset. It refuses rows of another group rather than guess what they are for.
func ReadFor(group, name string, file io.Reader) (api.OffsetList, error) {
	data, err := io.ReadAll(io.LimitReader(file, maxBytes+1))
	if err != nil {
		return api.OffsetList{}, err
	}
	if len(data) > maxBytes {
		return api.OffsetList{}, fmt.Errorf("%s is over the limit of %d bytes; `gantryctl import` takes larger tables", name, maxBytes)
	}
	list, err := Read(name, data)
	own := api.OffsetList{Saved: list.Saved}
	for _, row := range list.Offsets {
		if row.Group != "" && row.Group != group {
			return own, fmt.Errorf("%s has rows for group %q, but the group to reset is %s; remove those rows or the group column, or add a header if that is no group", name, row.Group, group)
		}
		own.Offsets = append(own.Offsets, api.QueueOffset{Queue: api.Queue{Broker: row.Broker, Topic: row.Topic, ID: row.Queue}, Offset: row.Offset})
	}
	return own, err
}
