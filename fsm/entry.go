package fsm

import (
	"encoding/binary"
	"fmt"
	"math"
)

const entryVersion = 1

// Entry is one record of the log: commands from one node, applied in order.
type Entry struct {
	Stamp      Stamp
	UnixMillis int64
	Commands   []Command
}

// Encode returns the entry as it is stored.
func (e Entry) Encode() []byte {
	data := appendBytes([]byte{entryVersion}, e.Stamp.Node)
	data = binary.AppendUvarint(data, e.Stamp.Boot)
	data = binary.AppendUvarint(data, e.Stamp.Sequence)
	data = binary.AppendUvarint(data, uint64(e.UnixMillis))
	return appendCommands(data, e.Commands)
}

// DecodeEntry reads and validates an encoded Entry.
func DecodeEntry(data []byte) (Entry, error) {
	in := cursor{rest: data}
	if version := in.uint(); version > entryVersion {
		return Entry{}, fmt.Errorf("entry version %d: %w", version, ErrNewerFormat)
	}
	stamp := Stamp{Node: in.string(), Boot: in.uint(), Sequence: in.uint()}
	unixMillis := int64(in.uint())
	commands, err := decodeCommands(&in)
	if err != nil {
		return Entry{}, err
	}
	return Entry{Stamp: stamp, UnixMillis: unixMillis, Commands: commands}, CheckText("node", stamp.Node)
}

// Commits and staged chunks are binary, for size. The rest is JSON, so that
// a field can be added.
func appendCommands(dst []byte, commands []Command) []byte {
	for _, command := range commands {
		dst = binary.AppendUvarint(dst, uint64(command.kind()))
		switch c := command.(type) {
		case Commits:
			dst = appendBytes(dst, c.encode())
		case stagedChunk:
			dst = appendBytes(dst, c.encode())
		default:
			dst = appendJSON(dst, c)
		}
	}
	return dst
}

func decodeCommands(in *cursor) ([]Command, error) {
	var commands []Command
	for in.more() {
		k, payload := kind(min(in.uint(), math.MaxUint8)), in.bytes()
		if in.err != nil {
			break
		}
		command, err := decodeCommand(k, payload)
		if err == nil {
			err = command.Validate()
		}
		if err != nil {
			return nil, err
		}
		commands = append(commands, command)
	}
	return commands, in.err
}
