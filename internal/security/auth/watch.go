package auth

import (
	"bytes"
	"context"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-hclog"
)

// pollInterval also catches a file that is replaced through a symlink, as Kubernetes does.
const pollInterval = 250 * time.Millisecond

// watched is the latest good version of a file.
type watched[T any] struct {
	path    string
	parse   func([]byte) (*T, error)
	current atomic.Pointer[T]
	// judged is the content that was last accepted or refused.
	judged []byte
}

func load[T any](path string, parse func([]byte) (*T, error)) (*watched[T], error) {
	w := &watched[T]{path: path, parse: parse}
	data, err := readFile(path)
	if err == nil {
		err = w.judge(data)
	}
	return w, err
}

func (w *watched[T]) judge(data []byte) error {
	w.judged = data
	value, err := w.parse(data)
	if err == nil {
		w.current.Store(value)
	}
	return err
}

// follow takes a change only once it has seen it twice: a file that is half written can be
// valid, and lack just the line that denies.
func (w *watched[T]) follow(ctx context.Context, log hclog.Logger, reloaded func(ok bool)) {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for last := w.judged; ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		data, err := readFile(w.path)
		settled := bytes.Equal(data, last)
		if last = data; !settled || bytes.Equal(data, w.judged) {
			continue
		}
		if w.judged = data; err == nil {
			err = w.judge(data)
		}
		if err != nil {
			log.Error("the file cannot be used, so what it held before still counts", "file", w.path, "error", err)
		} else {
			log.Info("reloaded", "file", w.path)
		}
		reloaded(err == nil)
	}
}
