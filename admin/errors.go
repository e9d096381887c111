package admin

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/fsm"
)

// ErrNotFound is wrapped by errors about a group or a client that does not exist.
var ErrNotFound = errors.New("not found")

// NotFound is an ErrNotFound whose message is free of the sentinel's text.
type NotFound string

func (e NotFound) Error() string { return string(e) }

func (NotFound) Unwrap() error { return ErrNotFound }

// NoGroup is the error for a group that does not exist. It says so if none could have that name.
func NoGroup(name string) error {
	return cmp.Or[error](fsm.CheckGroup("group", name), NotFound("group "+name+" does not exist"))
}

// Refusal is the error for a valid request that cannot be carried out as things stand.
func Refusal(format string, args ...any) error {
	return &fsm.Refusal{Message: fmt.Sprintf(format, args...)}
}
