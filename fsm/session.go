package fsm

import (
	"cmp"
	"strings"
)

// Stamp identifies an Entry across retries. A node has one entry in flight at
// a time, so remembering its latest is enough to apply each once.
type Stamp struct {
	Node     string `json:"node"`
	Boot     uint64 `json:"boot"` // rises with each start of the node
	Sequence uint64 `json:"sequence"`
}

// Outcome is what applying an Entry yields.
type Outcome struct {
	// Results has one Result per command. A repeated entry gets those of its
	// first application.
	Results []Result `json:"results,omitempty"`
	// Superseded is set, and nothing was applied, if that later stamp of the
	// same node came first.
	Superseded *Stamp `json:"superseded,omitempty"`
}

// session is what the state remembers of one node's proposals.
type session struct {
	Stamp   Stamp    `json:"stamp"`
	Results []Result `json:"results,omitempty"`
	Staged  [][]byte `json:"staged,omitempty"`
}

func compareSessions(a, b session) int { return strings.Compare(a.Stamp.Node, b.Stamp.Node) }

func (s *State) applyOnce(entry Entry, ahead *decoding) Outcome {
	last, known := s.sessions.Get(session{Stamp: entry.Stamp})
	order := cmp.Or(cmp.Compare(entry.Stamp.Boot, last.Stamp.Boot), cmp.Compare(entry.Stamp.Sequence, last.Stamp.Sequence))
	switch {
	case known && order == 0:
		return Outcome{Results: last.Results}
	case known && order < 0:
		return Outcome{Superseded: &last.Stamp}
	}
	next := session{Stamp: entry.Stamp}
	commands, staged, refusal := unstage(entry.Commands, last, ahead)
	if refusal != nil {
		next.Results = []Result{{Refusal: refusal}}
	}
	next.Staged = staged
	for _, command := range commands {
		next.Results = append(next.Results, command.apply(s))
	}
	s.sessions.Set(next)
	return Outcome{Results: next.Results}
}
