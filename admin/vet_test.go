package admin

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
)

func TestGoingBackBeyondACutIsWarnedOf(t *testing.T) {
	machine, key := fsm.New(), queueKey("broker-b", "billing", "orders", 0)
	commands := []fsm.Command{
		fsm.Commits{{QueueKey: key, Offset: 50}},
		fsm.MeetMaster{Broker: key.Broker, Master: fsm.Master{Address: "h:1"}, Cuts: fsm.Cuts{Topics: []fsm.Cut{{Topic: "orders", Ends: []int64{40}}}}},
	}
	_, err := machine.Apply(1, fsm.Entry{Stamp: fsm.Stamp{Node: "n1", Sequence: 1}, Commands: commands}.Encode())
	require.NoError(t, err)
	for offset, warnings := range map[int64]int{40: 0, 41: 1, 50: 1, 51: 0} {
		back := fsm.Change{Kind: fsm.ChangeCheckpoint, Rows: []fsm.RowChange{{RowKey: key.RowKey, Queues: []int32{0}, Before: []int64{60}, After: []int64{offset}}}}
		require.Len(t, cutWarnings(machine.View(), back), warnings, "offset %d", offset)
	}
}
