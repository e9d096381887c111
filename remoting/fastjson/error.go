package fastjson

import (
	"errors"
	"strconv"
)

// pathError says where in a body an error arose. The path is built while the
// error travels outwards, so success pays nothing for it.
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string { return "$" + e.path + ": " + e.err.Error() }
func (e *pathError) Unwrap() error { return e.err }

// within puts step at the front of err's path.
func within(step string, err error) error {
	if inner, ok := errors.AsType[*pathError](err); ok {
		return &pathError{path: step + inner.path, err: inner.err}
	}
	return &pathError{path: step, err: err}
}

func indexStep(i int) string { return "[" + strconv.Itoa(i) + "]" }
