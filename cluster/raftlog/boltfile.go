package raftlog

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"

	"go.etcd.io/bbolt"

	"github.com/gantrymq/gantry/fsm"
)

// Bolt trusts its file. Damage makes it panic where nothing can recover, or quietly
// go back a transaction, or forget the end of the log; its own Check does the first
// of these too. So the pages are read here first, by bolt's file format 2.
const (
	pageHeaderSize   = 16 // id 8, flags 2, element count 2, overflow pages 4
	elementSize      = 16
	bucketHeaderSize = 16 // root page 8, or 0 if the page follows inline
	metaSize         = 64
	branchPage       = 1
	leafPage         = 2
)

// checkBoltFile verifies a file's structure, and passes visit each key and value
// of each bucket.
func checkBoltFile(path string, visit func(bucket string, key, value []byte) error) error {
	info, err := os.Stat(path)
	if errors.Is(err, os.ErrNotExist) || err == nil && info.Size() == 0 {
		return nil
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, Timeout: lockTimeout})
	if err != nil {
		return err
	}
	defer db.Close() // Its lock keeps a writer out meanwhile.
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	f := boltFile{file: file, pageSize: uint64(db.Info().PageSize), seen: map[uint64]bool{}}
	root, err := f.readMeta(info.Size())
	if err != nil {
		return err
	}
	return (&treeWalk{boltFile: &f, visit: func(isBucket uint32, name, value []byte) error {
		if isBucket != 1 || len(value) < bucketHeaderSize {
			return damaged("a bucket's header")
		}
		walk := treeWalk{boltFile: &f, visit: func(isBucket uint32, key, value []byte) error {
			if isBucket != 0 {
				return damaged("a value's flags")
			}
			return visit(string(name), key, value)
		}}
		if root := binary.NativeEndian.Uint64(value); root != 0 {
			return walk.page(root)
		}
		return walk.elements(value[bucketHeaderSize:], 1)
	}}).page(root)
}

func damaged(format string, args ...any) error {
	return fmt.Errorf("%w: %s is damaged", fsm.ErrCorrupt, fmt.Sprintf(format, args...))
}

type boltFile struct {
	file            *os.File
	pageSize, pages uint64
	seen            map[uint64]bool
}

// readMeta returns the newest root. Both meta records must be whole: each lies within
// one sector, so a crash does not tear it.
func (f *boltFile) readMeta(fileSize int64) (root uint64, _ error) {
	var newest uint64
	for id := range uint64(2) {
		meta, sum := make([]byte, metaSize), fnv.New64a()
		if _, err := f.file.ReadAt(meta, int64(id*f.pageSize+pageHeaderSize)); err != nil {
			return 0, err
		}
		if sum.Write(meta[:56]); sum.Sum64() != binary.NativeEndian.Uint64(meta[56:]) {
			return 0, damaged("page %d", id)
		}
		if transaction := binary.NativeEndian.Uint64(meta[48:]); transaction >= newest {
			newest, root, f.pages = transaction, binary.NativeEndian.Uint64(meta[16:]), binary.NativeEndian.Uint64(meta[40:])
		}
	}
	if size := f.pages * f.pageSize; size > uint64(fileSize) {
		return 0, fmt.Errorf("%w: it has %d of its %d bytes", fsm.ErrCorrupt, fileSize, size)
	}
	return root, nil
}

// readPage returns a page with its overflow, once.
func (f *boltFile) readPage(id uint64) ([]byte, error) {
	var header [pageHeaderSize]byte
	if id < 2 || id >= f.pages {
		return nil, damaged("a pointer to page %d", id)
	}
	if _, err := f.file.ReadAt(header[:], int64(id*f.pageSize)); err != nil {
		return nil, err
	}
	end := id + 1 + uint64(binary.NativeEndian.Uint32(header[12:]))
	if binary.NativeEndian.Uint64(header[:]) != id || end > f.pages {
		return nil, damaged("page %d", id)
	}
	for covered := id; covered < end; covered++ {
		if f.seen[covered] {
			return nil, damaged("a pointer to page %d", covered)
		}
		f.seen[covered] = true
	}
	page := make([]byte, (end-id)*f.pageSize)
	_, err := f.file.ReadAt(page, int64(id*f.pageSize))
	return page, err
}

// treeWalk visits one bucket in order.
type treeWalk struct {
	*boltFile
	visit func(flags uint32, key, value []byte) error
	// last is the latest key. One from a branch may be repeated below it.
	last       []byte
	fromBranch bool
}

func (w *treeWalk) page(id uint64) error {
	page, err := w.readPage(id)
	if err != nil {
		return err
	}
	return w.elements(page, w.pageSize)
}

// elements relies on bolt packing keys and values right after their headers, into as
// few units as will hold them. That gives away a wrong count or length.
func (w *treeWalk) elements(page []byte, unit uint64) error {
	if len(page) < pageHeaderSize {
		return damaged("an inline page")
	}
	id, kind, count := binary.NativeEndian.Uint64(page), binary.NativeEndian.Uint16(page[8:]), uint64(binary.NativeEndian.Uint16(page[10:]))
	next := pageHeaderSize + count*elementSize
	if next > uint64(len(page)) || kind != leafPage && (kind != branchPage || count == 0) || count == 0 && w.last != nil {
		return damaged("page %d", id)
	}
	for at := uint64(pageHeaderSize); count > 0; at, count = at+elementSize, count-1 {
		field := func(i uint64) uint64 { return uint64(binary.NativeEndian.Uint32(page[at+4*i:])) }
		start, keySize, valueSize := at+field(0), field(1), uint64(0)
		if kind == leafPage {
			start, keySize, valueSize = at+field(1), field(2), field(3)
		}
		if start != next || start+keySize+valueSize > uint64(len(page)) || !w.follows(page[start:start+keySize], kind == branchPage) {
			return damaged("page %d", id)
		}
		var err error
		if next += keySize + valueSize; kind == leafPage {
			err = w.visit(uint32(field(0)), w.last, page[start+keySize:next])
		} else {
			err = w.page(binary.NativeEndian.Uint64(page[at+8:]))
		}
		if err != nil {
			return err
		}
	}
	if uint64(len(page))-next >= unit {
		return damaged("page %d", id)
	}
	return nil
}

func (w *treeWalk) follows(key []byte, inBranch bool) bool {
	order := bytes.Compare(w.last, key)
	inOrder := order < 0 || order == 0 && w.fromBranch
	w.last, w.fromBranch = key, inBranch
	return inOrder
}
