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

// unstage returns what an entry makes due and the chunks to keep. Any entry
// but the next chunk discards those staged before it.
func unstage(commands []Command, staged [][]byte) (due []Command, keep [][]byte, _ *Refusal) {
	if len(commands) != 1 {
		return commands, nil, nil
	}
	chunk, ok := commands[0].(stagedChunk)
	if !ok {
		return commands, nil, nil
	}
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
	due, err := decodeCommands(&cursor{rest: slices.Concat(staged...)})
	if err != nil {
		return nil, nil, refuse(BrokenStaging, "the staged change cannot be read")
	}
	return due, nil, nil
}

func (stagedChunk) kind() kind { return kindStage }
func (stagedChunk) level() int { return 0 }

func (c stagedChunk) Validate() error {
	if c.Part >= c.Parts || len(c.Chunk) == 0 || c.Parts > MaxChangeSize || c.Part*uint64(len(c.Chunk)) > MaxChangeSize {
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
