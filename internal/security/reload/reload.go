// Package reload keeps the latest good version of what some files hold. A version that cannot
// be read or parsed leaves the last one in use.
package reload

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/gantrymq/gantry/internal/wait"
)

const (
	maxFileBytes = 16 << 20
	pollInterval = 250 * time.Millisecond
)

// Files is what a set of files last parsed to. Current is safe for concurrent use, and the rest is not.
type Files[T any] struct {
	paths   []string
	parse   func(contents [][]byte) (*T, error)
	current atomic.Pointer[T]
	// accepted is compared, and not the files' times: copying and swapping links can preserve those.
	accepted [][]byte
}

// Load reads the first version.
func Load[T any](parse func(contents [][]byte) (*T, error), paths ...string) (*Files[T], error) {
	f := &Files[T]{paths: paths, parse: parse}
	_, err := f.Refresh()
	return f, err
}

// Current returns the latest good version.
func (f *Files[T]) Current() *T { return f.current.Load() }

// Refresh reads the files now. It is for those whose parser notices a version that is half written.
func (f *Files[T]) Refresh() (changed bool, _ error) {
	contents, err := f.read()
	if err != nil || same(contents, f.accepted) {
		return false, err
	}
	err = f.accept(contents)
	return err == nil, err
}

// Follow polls until ctx ends, and reports each new version once. It takes a change only when it has
// seen it twice: a file that is half written can be valid, and lack just the line that denies.
func (f *Files[T]) Follow(ctx context.Context, report func(error)) {
	for last, judged := f.accepted, f.accepted; wait.Pause(ctx, pollInterval); {
		contents, err := f.read()
		settled := same(contents, last)
		if last = contents; !settled || same(contents, judged) {
			continue
		}
		if judged = contents; err == nil {
			err = f.accept(contents)
		}
		report(err)
	}
}

func (f *Files[T]) accept(contents [][]byte) error {
	value, err := f.parse(contents)
	if err == nil {
		f.accepted = contents
		f.current.Store(value)
	}
	return err
}

func same(a, b [][]byte) bool { return slices.EqualFunc(a, b, bytes.Equal) }

func (f *Files[T]) read() (contents [][]byte, _ error) {
	for _, path := range f.paths {
		data, err := readFile(path)
		if err != nil {
			return nil, err
		}
		contents = append(contents, data)
	}
	return contents, nil
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	if len(data) > maxFileBytes {
		return nil, fmt.Errorf("%s has more than %d bytes", path, maxFileBytes)
	}
	return data, err
}
