package fastjson

import (
	"fmt"
	"strconv"
	"strings"
)

// stepIndexCost is roughly the memory of one entry in tree.steps.
const stepIndexCost = 48

// resolve returns the node to decode in place of id at the given depth: id
// itself, or the target if it is a {"$ref":path}, which fastjson writes the
// second time it meets an instance.
func (t *tree) resolve(id nodeID, depth int) (nodeID, error) {
	if t.isReference(id) {
		path := t.text(id + 2)
		target, err := t.follow(path, t.nodes[id].parent)
		if err != nil {
			return noNode, err
		}
		// A real path ends where the instance was first written in full.
		if target == noNode || t.isNull(target) || t.isReference(target) {
			return noNode, fmt.Errorf("$ref %.100q points at nothing", path)
		}
		if err := t.spend(int64(len(t.source(target)))); err != nil {
			return noNode, err
		}
		id = target
	}
	if depth > maxDepth && !t.isScalar(id) {
		return noNode, errTooDeep
	}
	return id, nil
}

func (t *tree) isReference(id nodeID) bool {
	return t.isObject(id) && t.nodes[id].after == id+3 && t.isString(id+2) && t.text(id+1) == "$ref"
}

// follow walks path for a reference held by the container holder.
// It returns noNode if the path leads nowhere.
func (t *tree) follow(path string, holder nodeID) (nodeID, error) {
	switch {
	case path == "@":
		return holder, nil
	case path == ".." && holder != noNode:
		return t.nodes[holder].parent, nil
	case !strings.HasPrefix(path, "$"):
		return noNode, nil
	}
	id := rootNode
	for rest := path[1:]; rest != ""; {
		step, tail, ok := cutStep(rest)
		if !ok || t.isScalar(id) {
			return noNode, nil
		}
		children, err := t.stepsFrom(id)
		if err != nil {
			return noNode, err
		}
		if id, ok = children[step]; !ok {
			return noNode, nil
		}
		rest = tail
	}
	return id, nil
}

// stepsFrom indexes a container once, so that many references into one long
// list do not take quadratic time.
func (t *tree) stepsFrom(container nodeID) (map[string]nodeID, error) {
	if steps, ok := t.steps[container]; ok {
		return steps, nil
	}
	steps := make(map[string]nodeID)
	for i, child := range t.elements(container) {
		switch {
		case t.isArray(container):
			steps[strconv.Itoa(i)] = child
		case i%2 == 0:
			steps[t.text(child)] = t.nodes[child].after
		default:
			continue
		}
		if err := t.spend(stepIndexCost); err != nil {
			return nil, err
		}
	}
	if t.steps == nil {
		t.steps = make(map[nodeID]map[string]nodeID)
	}
	t.steps[container] = steps
	return steps, nil
}

// cutStep takes "[index]" or ".name" off a path. A backslash in a name escapes
// the byte after it.
func cutStep(path string) (step, rest string, ok bool) {
	if path[0] == '[' {
		return strings.Cut(path[1:], "]")
	}
	var name strings.Builder
	i := 1
	for ; i < len(path) && path[i] != '.' && path[i] != '['; i++ {
		if path[i] == '\\' && i+1 < len(path) {
			i++
		}
		name.WriteByte(path[i])
	}
	return name.String(), path[i:], path[0] == '.'
}
