package fsm

import (
	"encoding/binary"
	"slices"
)

// MaxChangeSize bounds the encoded commands that Split accepts.
const MaxChangeSize = 512 << 20

// stagedChunk is one chunk of commands that are too large for a single entry.
type stagedChunk struct {
	Part, Parts uint64
	Chunk       []byte
}

// Split returns the commands of the entries that carry commands, none of them
// much over entrySize bytes. The entries must be proposed in order with none
// between them. Only the last takes effect, and it yields the results.
func Split(commands []Command, entrySize int) ([][]Command, error) {
	data := appendCommands(nil, commands)
	if len(data) <= entrySize {
		return [][]Command{commands}, nil
	}
	if len(data) > MaxChangeSize {
		return nil, Invalid("the change", "has %d bytes; the limit is %d", len(data), MaxChangeSize)
	}
	chunks := slices.Collect(slices.Chunk(data, entrySize))
	entries := make([][]Command, len(chunks))
	for i, chunk := range chunks {
		entries[i] = []Command{stagedChunk{Part: uint64(i), Parts: uint64(len(chunks)), Chunk: chunk}}
	}
	return entries, nil
}

// enactLevel is the first Level at which the last chunk may be empty.
const enactLevel = 3

// EnactingApart adds an empty chunk to those of Split, if all members know that. They can then read
// the change beforehand, while other entries are applied.
func (s *State) EnactingApart(entries [][]Command) (apart [][]Command) {
	if s.Level() < enactLevel {
		return entries
	}
	parts := uint64(len(entries) + 1)
	for _, entry := range entries {
		chunk := entry[0].(stagedChunk)
		chunk.Parts = parts
		apart = append(apart, []Command{chunk})
	}
	return append(apart, []Command{stagedChunk{Part: parts - 1, Parts: parts}})
}

func chunkOf(commands []Command) (_ stagedChunk, ok bool) {
	if len(commands) != 1 {
		return stagedChunk{}, false
	}
	chunk, ok := commands[0].(stagedChunk)
	return chunk, ok
}

// OnlyEnacts reports whether an entry is that empty chunk.
func OnlyEnacts(commands []Command) bool {
	chunk, ok := chunkOf(commands)
	return ok && len(chunk.Chunk) == 0
}

// decoding is the reading of a session's chunks, begun before the last. It is no part of the state.
type decoding struct {
	// stamp is that of the entry which brought the latest of them.
	stamp    Stamp
	done     chan struct{}
	commands []Command
	err      error
}

func startDecoding(from session) *decoding {
	d := &decoding{stamp: from.Stamp, done: make(chan struct{})}
	go func() {
		defer close(d.done)
		d.commands, d.err = decodeChunks(from.Staged)
	}()
	return d
}

func decodeChunks(chunks [][]byte) ([]Command, error) {
	return decodeCommands(&cursor{rest: slices.Concat(chunks...)})
}

// unstage returns what an entry makes due and the chunks to keep. Any entry
// but the next chunk discards those staged before it. ahead may be nil.
func unstage(commands []Command, last session, ahead *decoding) (due []Command, keep [][]byte, _ *Refusal) {
	chunk, ok := chunkOf(commands)
	if !ok {
		return commands, nil, nil
	}
	staged := last.Staged
	if chunk.Part == 0 {
		staged = nil
	}
	if chunk.Part != uint64(len(staged)) {
		return nil, nil, refuse(BrokenStaging, "chunk %d follows %d staged ones", chunk.Part, len(staged))
	}
	staged = append(slices.Clip(staged), chunk.Chunk)
	if uint64(len(staged)) < chunk.Parts {
		return nil, staged, nil
	}
	var err error
	if len(chunk.Chunk) == 0 && ahead != nil && ahead.stamp == last.Stamp {
		<-ahead.done
		due, err = ahead.commands, ahead.err
	} else {
		due, err = decodeChunks(staged)
	}
	if err != nil {
		return nil, nil, refuse(BrokenStaging, "the staged change cannot be read")
	}
	return due, nil, nil
}

func (stagedChunk) kind() kind { return kindStage }
func (stagedChunk) level() int { return 0 }

func (c stagedChunk) Validate() error {
	if c.Part >= c.Parts || len(c.Chunk) == 0 && (c.Part == 0 || c.Part+1 < c.Parts) || c.Parts > MaxChangeSize || c.Part*uint64(len(c.Chunk)) > MaxChangeSize {
		return Invalid("chunk", "%d of %d is out of range", c.Part, c.Parts)
	}
	return nil
}

func (stagedChunk) apply(*State) Result {
	return Result{Refusal: refuse(BrokenStaging, "a chunk must be alone in its entry")}
}

func (c stagedChunk) encode() []byte {
	return appendBytes(binary.AppendUvarint(binary.AppendUvarint(nil, c.Part), c.Parts), c.Chunk)
}

func decodeStage(payload []byte) (Command, error) {
	in := cursor{rest: payload}
	chunk := stagedChunk{Part: in.uint(), Parts: in.uint(), Chunk: in.bytes()}
	return chunk, in.err
}
