package fastjson

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"strings"
)

// Decoding may produce expansionFactor times the input plus expansionAllowance
// bytes. That stops references, and long lists of {}, from multiplying memory.
const (
	expansionFactor    = 32
	expansionAllowance = 1 << 20
)

var errExpandsTooFar = fmt.Errorf("expands to more than %d times its size", expansionFactor)

// nodeID is an index into tree.nodes.
type nodeID int32

const (
	rootNode nodeID = 0
	noNode   nodeID = -1
)

// node locates one key or value. Its children follow it directly; those of an
// object alternate between key and value.
type node struct {
	start, end int32  // Its source text.
	parent     nodeID // noNode for the root.
	after      nodeID // The first node that is not one of its descendants.
}

// tree is a parsed body. It is flat and leaves the text in place, so it costs
// 16 bytes a node and lets a reference revisit any part.
type tree struct {
	src    string
	nodes  []node
	budget int64 // Bytes that decoding may still produce.
	// steps indexes the children of containers that a reference has passed through.
	steps map[nodeID]map[string]nodeID
}

func parseTree(src string) (*tree, error) {
	if len(src) > math.MaxInt32 {
		return nil, errors.New("larger than 2 GiB")
	}
	t := &tree{
		src:    src,
		nodes:  make([]node, 0, nodeCountBound(src)),
		budget: expansionFactor*int64(len(src)) + expansionAllowance,
	}
	s := NewScanner(src, body)
	t.parse(s, noNode, 1, false)
	s.ExpectEnd()
	return t, s.err
}

// nodeCountBound is cheaper than regrowing: each node but the root follows a mark.
func nodeCountBound(src string) int {
	marks := 0
	for _, mark := range []string{",", ":", "{", "["} {
		marks += strings.Count(src, mark)
	}
	return 1 + min(marks, len(src)/2)
}

func (t *tree) parse(s *Scanner, parent nodeID, depth int, isKey bool) {
	next := s.Peek()
	id := nodeID(len(t.nodes))
	t.nodes = append(t.nodes, node{start: int32(s.pos), parent: parent})
	if isOpener(next) {
		closer := s.open(depth)
		for first := true; s.More(closer, first); first = false {
			if closer == '}' {
				t.parse(s, id, depth+1, true)
				s.Expect(':')
			}
			t.parse(s, id, depth+1, false)
		}
	} else {
		s.scalar(next, isKey)
	}
	t.nodes[id].end, t.nodes[id].after = int32(s.pos), nodeID(len(t.nodes))
}

func (t *tree) source(id nodeID) string { return t.src[t.nodes[id].start:t.nodes[id].end] }
func (t *tree) isObject(id nodeID) bool { return t.src[t.nodes[id].start] == '{' }
func (t *tree) isArray(id nodeID) bool  { return t.src[t.nodes[id].start] == '[' }
func (t *tree) isString(id nodeID) bool { return isQuote(t.src[t.nodes[id].start]) }
func (t *tree) isScalar(id nodeID) bool { return !t.isObject(id) && !t.isArray(id) }
func (t *tree) isNull(id nodeID) bool   { return t.source(id) == "null" }

// text returns a string's content, or the source of any other node.
func (t *tree) text(id nodeID) string { return Unquote(t.source(id)) }

// elements yields an array's indexes and values.
func (t *tree) elements(array nodeID) iter.Seq2[int, nodeID] {
	return func(yield func(int, nodeID) bool) {
		for i, id := 0, array+1; id < t.nodes[array].after && yield(i, id); i++ {
			id = t.nodes[id].after
		}
	}
}

// members yields an object's keys and values.
func (t *tree) members(object nodeID) iter.Seq2[nodeID, nodeID] {
	return func(yield func(key, value nodeID) bool) {
		for key := object + 1; key < t.nodes[object].after; {
			value := t.nodes[key].after
			if !yield(key, value) {
				return
			}
			key = t.nodes[value].after
		}
	}
}

func (t *tree) spend(bytes int64) error {
	if t.budget -= bytes; t.budget < 0 {
		return errExpandsTooFar
	}
	return nil
}

// appendStandard appends a node as standard JSON, with references expanded.
func (t *tree) appendStandard(dst []byte, id nodeID, depth int) ([]byte, error) {
	id, err := t.resolve(id, depth)
	switch {
	case err != nil:
		return nil, err
	case t.isString(id):
		return AppendQuoted(dst, t.text(id)), nil
	case t.isScalar(id):
		return append(dst, t.source(id)...), nil
	}
	opener := t.source(id)[0]
	dst = append(dst, opener)
	for i, child := range t.elements(id) {
		isKey := opener == '{' && i%2 == 0
		if opener == '{' && !isKey {
			dst = append(dst, ':')
		} else if i > 0 {
			dst = append(dst, ',')
		}
		if isKey {
			dst, err = t.appendStandardKey(dst, child, depth+1)
		} else {
			dst, err = t.appendStandard(dst, child, depth+1)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(dst, closerOf(opener)), nil
}

// appendStandardKey writes an object key as a string that holds its JSON.
func (t *tree) appendStandardKey(dst []byte, key nodeID, depth int) ([]byte, error) {
	if t.isScalar(key) {
		return AppendQuoted(dst, t.text(key)), nil
	}
	text, err := t.appendStandard(nil, key, depth)
	if err != nil {
		return nil, err
	}
	// Keys within keys double their backslashes at every level.
	if err := t.spend(2 * int64(len(text))); err != nil {
		return nil, err
	}
	return AppendQuoted(dst, string(text)), nil
}
