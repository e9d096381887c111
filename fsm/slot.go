package fsm

import (
	"maps"
	"slices"
)

// VIPDistance is how far below a broker's port its VIP channel lies. A broker name
// therefore takes two slots: its own, and the one so far below.
const VIPDistance = 2

// pairedSlotLevel is the first at which slots are given out in such pairs.
const pairedSlotLevel = 3

type slotSet map[int]bool

func (s *State) takenSlots() slotSet {
	taken := slotSet{}
	for b := range s.Brokers() {
		taken[b.Slot], taken[b.Slot-VIPDistance] = true, true
	}
	return taken
}

func (taken slotSet) takePair() int {
	slot := VIPDistance
	for taken[slot] || taken[slot-VIPDistance] {
		slot++
	}
	taken[slot], taken[slot-VIPDistance] = true, true
	return slot
}

func (s *State) freeSlot() (slot int) {
	if s.Level() >= pairedSlotLevel {
		return s.takenSlots().takePair()
	}
	for s.slotOwned(slot) {
		slot++
	}
	return slot
}

func (s *State) slotOwned(slot int) bool {
	return slices.ContainsFunc(slices.Collect(s.Brokers()), func(b Broker) bool { return b.Slot == slot })
}

// SlotMoves returns a new slot for each broker name that has no room for its VIP channel.
// None is in use now, so a client with an old route cannot reach another name.
func (s *State) SlotMoves() map[string]int {
	if s.Level() < pairedSlotLevel {
		return nil
	}
	moves, taken := map[string]int{}, s.takenSlots()
	for b := range s.Brokers() {
		if b.Slot < VIPDistance || s.slotOwned(b.Slot-VIPDistance) {
			moves[b.Name] = taken.takePair()
		}
	}
	return moves
}

// PairSlots makes all the SlotMoves, or none: one made later could take a slot just vacated.
type PairSlots struct {
	// Ports is how many slots there are ports for.
	Ports int `json:"ports"`
}

func (PairSlots) kind() kind { return kindPairSlots }
func (PairSlots) level() int { return 3 }

// Validate implements Command.
func (PairSlots) Validate() error { return nil }

// Check refuses moves for which there are too few ports.
func (c PairSlots) Check(moves map[string]int) *Refusal {
	if needed := slices.Max(append(slices.Collect(maps.Values(moves)), -1)) + 1; needed > c.Ports {
		return refuse(NotFound, "the broker names need %d ports to get their VIP channels, and there are %d", needed, c.Ports)
	}
	return nil
}

func (c PairSlots) apply(s *State) Result {
	moves := s.SlotMoves()
	if refusal := c.Check(moves); refusal != nil {
		return Result{Refusal: refusal}
	}
	for _, name := range slices.Sorted(maps.Keys(moves)) {
		b, _ := s.Broker(name)
		b.Slot = moves[name]
		s.brokers.Set(b)
	}
	return Result{}
}
