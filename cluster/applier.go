package cluster

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/cluster/remedy"
	"github.com/gantrymq/gantry/fsm"
)

// applier is the Machine as Raft sees it. Raft calls it from one goroutine.
type applier struct {
	machine *fsm.Machine
	fail    func(error)
	broken  error // once set, nothing more is applied

	// entries and bytes count the log applied since the last snapshot.
	entries, bytes atomic.Uint64

	mu       sync.Mutex
	advanced chan struct{} // nil while nobody waits
}

func newApplier(machine *fsm.Machine, fail func(error)) *applier {
	return &applier{machine: machine, fail: fail}
}

// Apply returns an fsm.Outcome, or an error.
func (a *applier) Apply(entry *raft.Log) any {
	if a.broken != nil {
		return a.broken
	}
	outcome, err := a.machine.Apply(entry.Index, entry.Data)
	if err != nil {
		return a.stop(err)
	}
	a.count(len(entry.Data))
	return outcome
}

// StoreConfiguration makes a membership change count as applied, which reads
// and snapshots wait for.
func (a *applier) StoreConfiguration(index uint64, _ raft.Configuration) {
	if a.broken == nil {
		a.machine.Skip(index)
		a.count(0)
	}
}

func (a *applier) Snapshot() (raft.FSMSnapshot, error) {
	return frozenState{a.machine.View()}, a.broken
}

func (a *applier) Restore(snapshot io.ReadCloser) error {
	err := a.machine.Restore(bufio.NewReader(snapshot))
	if errors.Is(err, fsm.ErrNewerFormat) {
		return a.stop(fmt.Errorf("snapshot: %w", err))
	}
	a.announce()
	return err
}

// stop fails the node: skipping what it cannot read would diverge from its peers.
func (a *applier) stop(err error) error {
	a.broken = fmt.Errorf("%w; %s", err, remedy.For(err))
	a.fail(a.broken)
	return a.broken
}

func (a *applier) count(bytes int) {
	a.entries.Add(1)
	a.bytes.Add(uint64(bytes))
	a.announce()
}

func (a *applier) announce() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.advanced != nil {
		close(a.advanced)
		a.advanced = nil
	}
}

// awaitState returns once the local state satisfies reached.
func (a *applier) awaitState(ctx context.Context, reached func(*fsm.State) bool) error {
	for {
		a.mu.Lock()
		if a.advanced == nil {
			a.advanced = make(chan struct{})
		}
		advanced := a.advanced
		a.mu.Unlock()
		var done bool
		if a.machine.Read(func(s *fsm.State) { done = reached(s) }); done {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

type frozenState struct{ state *fsm.State }

func (f frozenState) Persist(sink raft.SnapshotSink) error {
	if err := f.state.WriteSnapshot(sink); err != nil {
		return errors.Join(err, sink.Cancel())
	}
	return sink.Close()
}

func (frozenState) Release() {}
