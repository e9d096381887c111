// Package verdict judges a run: its history, its replicas and what its nodes hold on to.
package verdict

import (
	"cmp"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/gantrymq/gantry/test/cluster/internal/model"
)

// searchTimeout bounds the search of one shard, which as a rule takes milliseconds.
const searchTimeout = 5 * time.Minute

// Span is something that went on during a run, for a visualisation to show.
type Span struct {
	Name       string
	Start, End time.Duration
}

// Search is Porcupine's finding on the offsets, or on the lock, of one shard.
type Search struct {
	Name       string
	result     porcupine.CheckResult
	operations []porcupine.Operation
}

// Err reports a history that is not linearizable, or that could not be decided.
func (s Search) Err() error {
	switch s.result {
	case porcupine.Ok:
		return nil
	case porcupine.Illegal:
		return fmt.Errorf("the history of %s is not linearizable", s.Name)
	default:
		return fmt.Errorf("the history of %s was still undecided after %s", s.Name, searchTimeout)
	}
}

// Linearize searches each part of a history for an order that explains its replies.
func Linearize(history []model.Operation) []Search {
	var end time.Duration
	for _, op := range history {
		end = max(end, op.End)
	}
	parts := map[string][]porcupine.Operation{}
	for _, op := range history {
		// If a write that was "not done" shows all the same, nothing will explain the read.
		if op.Reply.Outcome == model.NotDone || op.Reply.Outcome == model.Unknown && op.Request.Kind.Reads() {
			continue
		}
		returned := op.End
		if op.Reply.Outcome == model.Unknown {
			returned = end + 1
		}
		name := partOf(op)
		parts[name] = append(parts[name], porcupine.Operation{ClientId: op.Client, Input: op, Call: int64(op.Start), Return: int64(returned)})
	}
	var searches []Search
	for _, name := range slices.Sorted(maps.Keys(parts)) {
		result := porcupine.CheckOperationsTimeout(specification(), parts[name], searchTimeout)
		searches = append(searches, Search{Name: name, result: result, operations: parts[name]})
	}
	return searches
}

func partOf(op model.Operation) string {
	if kind := op.Request.Kind; kind == model.Lock || kind == model.Unlock {
		return fmt.Sprintf("shard-%04d-lock", op.Shard)
	}
	return fmt.Sprintf("shard-%04d-offsets", op.Shard)
}

func specification() porcupine.Model {
	seed := maphash.MakeSeed()
	return porcupine.Model{
		Hash: func(state any) uint64 { return maphash.Comparable(seed, state.(model.State)) },
		Init: func() any { return model.Initial() },
		Step: func(state, input, _ any) (bool, any) {
			op := input.(model.Operation)
			next, allowed := state.(model.State).Step(op.Request, op.Reply)
			return allowed, next
		},
		DescribeOperation: func(input, _ any) string { return input.(model.Operation).String() },
		DescribeState:     func(state any) string { return fmt.Sprintf("%+v", state) },
	}
}

// Visualize writes the history as a web page, under the faults of its time.
func (s Search) Visualize(path string, faults []Span) error {
	_, info := porcupine.CheckOperationsVerbose(specification(), s.operations, searchTimeout)
	first := slices.MinFunc(s.operations, func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var notes []porcupine.Annotation
	for _, fault := range faults {
		if int64(fault.End) >= first.Call {
			notes = append(notes, porcupine.Annotation{Tag: "faults", Start: int64(fault.Start), End: int64(fault.End), Description: fault.Name})
		}
	}
	info.AddAnnotations(notes)
	return porcupine.VisualizePath(specification(), info, path)
}
