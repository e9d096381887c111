// Package backup is the format of a backup file: a line that names it, a line of
// JSON, a snapshot, and the SHA-256 of all that.
package backup

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/fsm"
)

const (
	magic  = "gantry backup\n"
	format = 1
	// maxBytes is the largest backup that fits in one change, as base64.
	maxBytes = fsm.MaxChangeSize / 8 * 5
)

// Origin says where and when a backup was made.
type Origin struct {
	Cluster string    `json:"cluster"`
	Node    string    `json:"node"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
}

type header struct {
	Format int `json:"format"`
	Origin
}

// Write writes a backup of a frozen state.
func Write(out io.Writer, origin Origin, state *fsm.State) error {
	digest := sha256.New()
	summed := io.MultiWriter(out, digest)
	if _, err := io.WriteString(summed, magic); err != nil {
		return err
	}
	if err := json.NewEncoder(summed).Encode(header{Format: format, Origin: origin}); err != nil {
		return err
	}
	if err := state.WriteSnapshot(summed); err != nil {
		return err
	}
	_, err := out.Write(digest.Sum(nil))
	return err
}

// Read verifies a whole backup, and returns what it holds and its snapshot.
func Read(in io.Reader) (_ api.Backup, snapshot []byte, _ error) {
	data, err := io.ReadAll(io.LimitReader(in, maxBytes+1))
	if err != nil {
		return api.Backup{}, nil, err
	}
	h, snapshot, err := split(data)
	var state *fsm.State
	if err == nil {
		state, err = fsm.ReadSnapshot(bytes.NewReader(snapshot))
	}
	if err != nil {
		return api.Backup{}, nil, fsm.Invalid("the backup", "cannot be used: %v", err)
	}
	contents := api.Backup{
		Format: h.Format, Cluster: h.Cluster, Node: h.Node, Version: h.Version, Time: h.Time,
		Index: state.Index(), StateHash: state.Hash(), Bytes: len(data),
	}
	count(state, &contents)
	return contents, snapshot, nil
}

func split(data []byte) (h header, snapshot []byte, _ error) {
	rest, isBackup := bytes.CutPrefix(data, []byte(magic))
	line, rest, _ := bytes.Cut(rest, []byte("\n"))
	unreadable := json.Unmarshal(line, &h)
	switch end := len(data) - sha256.Size; {
	case len(data) == 0:
		return h, nil, fmt.Errorf("%w: it is empty", fsm.ErrCorrupt)
	case len(data) > maxBytes:
		return h, nil, fmt.Errorf("it is over the limit of %d bytes", maxBytes)
	case !isBackup:
		return h, nil, fmt.Errorf("%w: it does not start like a file from `gantryctl backup save`", fsm.ErrCorrupt)
	case h.Format > format:
		return h, nil, fmt.Errorf("format %d is %w", h.Format, fsm.ErrNewerFormat)
	case unreadable != nil || len(rest) < sha256.Size || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]):
		return h, nil, fmt.Errorf("%w: its checksum does not match, so it is cut short or garbled", fsm.ErrCorrupt)
	default:
		return h, rest[:len(rest)-sha256.Size], nil
	}
}

func count(state *fsm.State, contents *api.Backup) {
	for range state.Topics() {
		contents.Topics++
	}
	for range state.Groups() {
		contents.Groups++
	}
	for range state.History() {
		contents.Changes++
	}
	for _, group := range state.GroupsWithOffsets() {
		for _, row := range state.Rows(group) {
			for range state.Offsets(row) {
				contents.Offsets++
			}
		}
	}
}
