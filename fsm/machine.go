// Package fsm is Gantry's replicated state: topics, groups, offsets, queue
// locks and routes, the commands that change them, and their snapshots.
//
// Applying an entry uses only that entry and the state, so replicas that have
// applied the same index write the same snapshot, byte for byte. A command
// takes effect whole or not at all, and an entry proposed twice applies once.
// Start with [Machine] and [Command].
package fsm

import (
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
)

// Machine guards one replica's State. One goroutine applies; any may read.
type Machine struct {
	mu    sync.RWMutex
	state *State
	// index can be read during a long Apply, so that health checks are still answered.
	index atomic.Uint64
	// lastReset spares a pull the lock, for as long as no fence goes up.
	lastReset atomic.Uint64
	reset     chan struct{} // closed and replaced when a fence goes up
	// ahead goes by session.
	ahead map[string]*decoding
}

// New returns an empty Machine.
func New() *Machine {
	return &Machine{state: newState(), reset: make(chan struct{}), ahead: map[string]*decoding{}}
}

// Apply runs the encoded Entry at a log index. An error means that this
// version cannot read the entry; going on without it would diverge.
func (m *Machine) Apply(index uint64, data []byte) (Outcome, error) {
	entry, err := DecodeEntry(data)
	if err != nil {
		return Outcome{}, fmt.Errorf("log entry %d: %w", index, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	state, ahead := m.state, m.ahead[entry.Stamp.Node]
	aside := mayTakeLong(entry)
	if aside { // Readers go on with the state as it was.
		m.state = state.freeze()
		m.mu.Unlock()
	}
	state.meta.Index, state.now = index, entry.UnixMillis
	outcome := state.applyOnce(entry, ahead)
	if aside {
		m.mu.Lock()
		m.state = state
	}
	m.decodeAhead(entry)
	m.index.Store(index)
	if m.state.meta.LastReset == index {
		m.announceReset()
	}
	return outcome, nil
}

func mayTakeLong(entry Entry) bool {
	if chunk, staged := chunkOf(entry.Commands); staged {
		return chunk.Part+1 == chunk.Parts
	}
	return slices.ContainsFunc(entry.Commands, func(c Command) bool {
		_, edits := c.(Edit)
		return edits
	})
}

// decodeAhead starts on a session's chunks once only the last is missing, which may be empty.
func (m *Machine) decodeAhead(entry Entry) {
	chunk, staged := chunkOf(entry.Commands)
	if old := m.ahead[entry.Stamp.Node]; old != nil && old.stamp == entry.Stamp {
		return
	}
	if delete(m.ahead, entry.Stamp.Node); staged && chunk.Part+2 == chunk.Parts {
		if now, _ := m.state.sessions.Get(session{Stamp: entry.Stamp}); now.Stamp == entry.Stamp && len(now.Staged) > 0 {
			m.ahead[entry.Stamp.Node] = startDecoding(now)
		}
	}
}

// Decoded returns a channel that closes once the chunks staged up to a stamp are no longer being read.
func (m *Machine) Decoded(stamp Stamp) <-chan struct{} {
	m.mu.RLock()
	defer m.mu.RUnlock()
	if d := m.ahead[stamp.Node]; d != nil && d.stamp == stamp {
		return d.done
	}
	done := make(chan struct{})
	close(done)
	return done
}

// Staging reports whether the state holds chunks of a change that has yet to apply.
func (m *Machine) Staging() bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	for s := range m.state.sessions.all() {
		if len(s.Staged) > 0 {
			return true
		}
	}
	return false
}

// Skip records that the log entry at index holds no commands.
func (m *Machine) Skip(index uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state.meta.Index = index
	m.index.Store(index)
}

// Read calls read with the current state and holds up Apply meanwhile.
// Nothing that read obtains may be changed, and the State must not be kept.
func (m *Machine) Read(read func(*State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	read(m.state)
}

// View returns the current state frozen, in constant time, for long reads.
func (m *Machine) View() *State {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state.freeze()
}

// Expiring is View for the leases, resets and pauses alone. After a View each row of offsets is
// copied on its next commit, which is too much to pay for a look at these every second.
func (m *Machine) Expiring() *State {
	view := newState()
	m.mu.Lock()
	defer m.mu.Unlock()
	view.meta, view.locks, view.resets, view.pauses = m.state.meta, m.state.locks.freeze(), m.state.resets.freeze(), m.state.pauses.freeze()
	return view
}

// Index returns the log index applied last.
func (m *Machine) Index() uint64 { return m.index.Load() }

// LastReset returns the log index at which a queue was last fenced. It takes no lock.
func (m *Machine) LastReset() uint64 { return m.lastReset.Load() }

// NextReset returns a channel that closes once another queue may be fenced.
func (m *Machine) NextReset() <-chan struct{} {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.reset
}

// Restore replaces the state with a snapshot, if all of it can be read.
func (m *Machine) Restore(snapshot io.Reader) error {
	state, err := ReadSnapshot(snapshot)
	if err == nil {
		m.Install(state)
	}
	return err
}

// Install replaces the state with one from ReadSnapshot, which the caller gives up.
func (m *Machine) Install(state *State) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
	m.index.Store(state.meta.Index)
	m.announceReset()
}

func (m *Machine) announceReset() {
	m.lastReset.Store(m.state.meta.LastReset)
	close(m.reset)
	m.reset = make(chan struct{})
}
