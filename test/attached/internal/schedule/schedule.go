// Package schedule turns a seed into a cluster's layout and a list of steps. The same seed
// always gives the same schedule.
package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// The topics. Orders is always there, and Scratch is deleted and created.
const (
	Orders  = "orders"
	Scratch = "scratch"
)

// Group is a consumer group of one topic.
type Group struct {
	Name, Topic           string
	Relayed, Broadcasting bool
}

// Groups returns the groups of every schedule.
func Groups() []Group {
	return []Group{
		{Name: "relayed-1", Topic: Orders, Relayed: true},
		{Name: "relayed-2", Topic: Orders, Relayed: true},
		{Name: "direct-1", Topic: Orders},
		{Name: "direct-2", Topic: Orders},
		{Name: "relayed-broadcast", Topic: Orders, Relayed: true, Broadcasting: true},
		{Name: "direct-broadcast", Topic: Orders, Broadcasting: true},
		{Name: "relayed-scratch", Topic: Scratch, Relayed: true},
	}
}

// Broker is a broker name.
type Broker struct {
	Name string
	// V4 is 4.9. Otherwise it is 5.5, in controller mode if it has slaves.
	V4     bool
	Slaves int
	// Timers makes it flush and sync every second, and not only when a step says so.
	Timers bool
}

// Schedule is all that a seed decides.
type Schedule struct {
	Seed    uint64
	Brokers []Broker
	// Queues is the number in Orders on each broker name.
	Queues int32
	Java4  bool
	Steps  []Step
	// Pairs and Faults are set only in a schedule of handovers.
	Pairs  []Pair
	Faults Faults
}

// New returns the schedule of a seed.
func New(seed uint64) Schedule {
	g := layOut(seed)
	g.Steps = g.opening()
	for range episodes {
		g.Steps = append(g.Steps, g.episode()...)
	}
	return g.Schedule
}

func layOut(seed uint64) *generator {
	g := &generator{Rand: rand.New(rand.NewPCG(seed, 0)), online: map[string]bool{}}
	g.Seed, g.Java4, g.Queues = seed, g.oneIn(3), 2
	names := []string{"broker-a"}
	if g.oneIn(4) {
		names, g.Queues = append(names, "broker-b"), 1
	}
	for _, name := range names {
		g.Brokers = append(g.Brokers, Broker{Name: name, V4: g.oneIn(3), Slaves: pick(g, 0, 1, 1, 1, 1, 1, 2, 2), Timers: g.oneIn(3)})
	}
	return g
}

// Without returns the schedule with some steps, counted from 1, made blank.
func (s Schedule) Without(numbers []int) Schedule {
	s.Steps = slices.Clone(s.Steps)
	for i := range s.Steps {
		if slices.Contains(numbers, i+1) {
			s.Steps[i] = Step{}
		}
	}
	return s
}

func (s Schedule) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "seed %d: %+v, %d queues each, Java 4 clients %t\n", s.Seed, s.Brokers, s.Queues, s.Java4)
	if s.Pairs != nil {
		fmt.Fprintf(&text, "faults of %s, and the pairs %+v\n", s.Faults, s.Pairs)
	}
	for i, step := range s.Steps {
		if step.Action != "" {
			fmt.Fprintf(&text, "%3d %v\n", i+1, step)
		}
	}
	return text.String()
}

func milliseconds(count int) time.Duration { return time.Duration(count) * time.Millisecond }
