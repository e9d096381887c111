package fsm

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"iter"
	"slices"
)

const (
	snapshotMagic   = "gantry snapshot\n"
	snapshotVersion = 1
	blockSize       = 256 << 10
)

// section is one named part of a snapshot: its name in a block, blocks of whole
// records, and an empty block. An empty name ends the snapshot.
type section struct {
	name    string
	records iter.Seq[record]
	load    func(*cursor) error
}

// record is valid until the next.
type record struct {
	data []byte
	// more continues a record that is too large to hold in memory, and so fills a block.
	more iter.Seq[[]byte]
}

func (s *State) sections() []section {
	return []section{
		jsonSection("meta", slices.Values([]meta{s.meta}), func(m meta) error {
			s.meta = m
			return checkLevel(m.Level)
		}),
		tableSection("topics", s.topics),
		tableSection("groups", s.groups),
		offsetSection("offsets", &s.offsets),
		offsetSection("ends", &s.highest),
		tableSection("resets", s.resets),
		tableSection("fences", s.fences),
		tableSection("locks", s.locks),
		tableSection("settings", s.settings),
		ledgerSection("changes", &s.changes),
		ledgerSection("rewinds", &s.rewinds),
		tableSection("sessions", s.sessions),
		tableSection("brokers", s.brokers),
		tableSection("relays", s.relays),
		tableSection("authors", s.owners),
		tableSection("deliveries", s.deliveries),
		tableSection("losses", s.losses),
		offsetSection("spans", &s.replicaEnds),
		tableSection("lineages", s.lineages),
		ledgerSection("forwards", &s.forwards),
		tableSection("jobs", s.jobs),
		tableSection("redriven", s.redriven),
		tableSection("pauses", s.pauses),
	}
}

// WriteSnapshot writes a frozen State. Equal states give equal bytes.
func (s *State) WriteSnapshot(out io.Writer) error {
	if _, err := io.WriteString(out, snapshotMagic); err != nil {
		return err
	}
	w := blockWriter{out: out}
	w.write(binary.AppendUvarint(nil, snapshotVersion))
	var block []byte
	for _, sec := range s.sections() {
		// Empty sections are left out, so that a version that adds one still
		// writes what its older peers read until the section is used.
		named := false
		for r := range sec.records {
			if !named {
				w.write([]byte(sec.name))
				named = true
			}
			if block = append(block, r.data...); len(block) >= blockSize || r.more != nil {
				w.writeJoined(block, r.more)
				block = block[:0]
			}
			if w.err != nil {
				return w.err
			}
		}
		if len(block) > 0 {
			w.write(block)
			block = block[:0]
		}
		if named {
			w.write(nil)
		}
	}
	w.write(nil)
	return w.err
}

// Hash returns a digest of a frozen State, for comparing replicas. It leaves out
// the remembered results, whose wording may differ between versions.
func (s *State) Hash() string {
	digest, compared := sha256.New(), *s
	compared.sessions = newTable(compareSessions)
	_ = compared.WriteSnapshot(digest) // A hash never fails to write.
	return hex.EncodeToString(digest.Sum(nil)[:8])
}

// ReadSnapshot verifies and decodes a whole snapshot, and reads nothing past it.
func ReadSnapshot(in io.Reader) (*State, error) {
	r := blockReader{in: in}
	if err := r.fill(int64(len(snapshotMagic))); err != nil {
		return nil, err
	}
	if r.buffer.String() != snapshotMagic {
		return nil, fmt.Errorf("%w: it does not start like a Gantry snapshot", ErrCorrupt)
	}
	header, err := r.read()
	if err != nil {
		return nil, err
	}
	if version := (&cursor{rest: header}).uint(); version != snapshotVersion {
		return nil, fmt.Errorf("snapshot version %d: %w", version, ErrNewerFormat)
	}
	state := newState()
	sections := state.sections()
	for {
		name, err := r.read()
		if err != nil {
			return nil, err
		}
		if len(name) == 0 {
			return state, nil
		}
		i := slices.IndexFunc(sections, func(sec section) bool { return sec.name == string(name) })
		if i < 0 {
			return nil, fmt.Errorf("section %.40q: %w", name, ErrNewerFormat)
		}
		if err := sections[i].read(&r); err != nil {
			return nil, fmt.Errorf("section %s: %w", sections[i].name, err)
		}
	}
}

func (sec section) read(r *blockReader) error {
	for {
		block, err := r.read()
		if err != nil || len(block) == 0 {
			return err
		}
		for in := (cursor{rest: block}); in.more(); {
			if err := sec.load(&in); err != nil {
				return err
			}
		}
	}
}
