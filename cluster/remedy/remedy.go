// Package remedy tells an operator what to do about a fault in a node's data directory.
//
// It relies on bbolt v1.5.0 keeping the system's words for a full disk in its errors:
// DB.grow formats their causes with %s, so errors.Is cannot find them.
package remedy

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"syscall"

	"github.com/gantrymq/gantry/fsm"
)

// ErrLocked means that a file's lock is taken.
var ErrLocked = errors.New("another process is using it")

// File names a file, what is wrong with it and what to do.
func File(path string, err error) error {
	return fmt.Errorf("%s: %w; %s", path, err, For(err))
}

// For says what to do about err.
func For(err error) string {
	switch {
	case errors.Is(err, fsm.ErrNewerFormat):
		return "upgrade gantry-node on this machine"
	case errors.Is(err, ErrLocked):
		return "stop that process, or give this one another --data-dir"
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT), errors.Is(err, syscall.EFBIG), isDiskFullText(err):
		return "free some space on that disk and start the node again"
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS), errors.Is(err, syscall.ENOTDIR):
		return "give the node a --data-dir that it may write to"
	default:
		return "move the data directory aside, start the node again and run `gantryctl member replace`; " +
			"if no other node has the data, use `gantryctl backup restore` on a new cluster"
	}
}

// isDiskFullText looks at the text because bolt formats its causes with %s.
func isDiskFullText(err error) bool {
	return strings.Contains(err.Error(), syscall.ENOSPC.Error()) || strings.Contains(err.Error(), syscall.EFBIG.Error())
}
