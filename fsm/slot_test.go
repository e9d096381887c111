package fsm

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func slotsAfter(commands ...Command) map[string]int {
	m := New()
	m.Read(func(s *State) {
		for _, c := range commands {
			c.apply(s)
		}
	})
	slots := map[string]int{}
	for b := range m.View().Brokers() {
		slots[b.Name] = b.Slot
	}
	return slots
}

func TestEachBrokerNameGetsTheSlotTwoBelowItsOwn(t *testing.T) {
	register := func(name string) Command {
		return RegisterMaster{Broker: name, Master: Master{Address: name + ":10911"}}
	}
	require.Equal(t, map[string]int{"a": 2, "b": 3, "c": 6}, slotsAfter(RaiseLevel{3}, register("a"), register("b"), register("c")))

	upgraded := func(more ...Command) map[string]int {
		return slotsAfter(append([]Command{RaiseLevel{2}, register("a"), register("b"), register("c"), RaiseLevel{3}}, more...)...)
	}
	require.Equal(t, map[string]int{"a": 0, "b": 1, "c": 2}, upgraded(PairSlots{Ports: 9}), "one port short")
	require.Equal(t, map[string]int{"a": 5, "b": 6, "c": 9}, upgraded(PairSlots{Ports: 10}))
	require.Equal(t, map[string]int{"a": 5, "b": 6, "c": 9, "d": 2}, upgraded(PairSlots{Ports: 10}, PairSlots{Ports: 16}, register("d")))
}
