package admin

import (
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/fsm"
)

// ErrNotFound is wrapped by errors about a group or a client that does not exist.
var ErrNotFound = errors.New("not found")

// notFoundError keeps a message free of the sentinel's text.
type notFoundError string

func (e notFoundError) Error() string { return string(e) }

func (notFoundError) Unwrap() error { return ErrNotFound }

func noGroup(name string) error { return notFoundError("group " + name + " does not exist") }

func refusal(format string, args ...any) error {
	return &fsm.Refusal{Message: fmt.Sprintf(format, args...)}
}

func popRefusal(group, broker string) error {
	return refusal("group %s uses POP or gRPC on broker %s, which keeps such offsets itself; Gantry only observes them. Use mqadmin against the real name servers", group, broker)
}
