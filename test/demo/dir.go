package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
)

const (
	// marker shows that a directory is the demo's, and is locked while it runs.
	marker = "demo.lock"
	// fullDisk is the share of a disk beyond which a 5.x broker refuses messages, whatever its settings.
	fullDisk = 0.9
)

// claim empties a directory that is the demo's own or new, and holds it until release.
func claim(dir string) (release func(), _ error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	if len(entries) > 0 && !slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == marker }) {
		return nil, fmt.Errorf("%s holds files that are not the demo's, and each run empties its directory; choose another --dir", dir)
	}
	lock, err := os.OpenFile(filepath.Join(dir, marker), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) != nil {
		lock.Close()
		return nil, fmt.Errorf("another demo is running in %s; stop it, or choose another --dir", dir)
	}
	for _, entry := range entries {
		if entry.Name() != marker {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	if err != nil {
		lock.Close()
		return nil, err
	}
	return func() { lock.Close() }, nil
}

func checkRoom(dir string) error {
	var disk syscall.Statfs_t
	if err := syscall.Statfs(dir, &disk); err != nil {
		return fmt.Errorf("%s: %w", dir, err)
	}
	if used := float64(disk.Blocks - disk.Bfree); used > fullDisk*(used+float64(disk.Bavail)) {
		return fmt.Errorf("the disk of %s is over %.0f%% full, so the broker would refuse messages; make room, or choose a --dir on another disk", dir, 100*fullDisk)
	}
	return nil
}
