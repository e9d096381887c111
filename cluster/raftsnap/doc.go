// Package raftsnap owns the directory of snapshots. A [Store] verifies it, and syncs a
// snapshot as it is written. [Joined] keeps the log in step with the newest snapshot.
//
// Check the following before upgrading hashicorp/raft. Of v1.7.3, it relies on:
//   - FileSnapshotStore's unexported layout: snapshots/TERM-INDEX-MILLIS/ with meta.json
//     and state.bin, and ".tmp" after the directory's name until the sink is closed.
//   - A sink's ID being that name, and meta.json holding a SnapshotMeta's fields.
//   - List skipping a meta.json that it cannot read, and believing any other. Raft then
//     starts from an older snapshot, or from none (verify.go).
//   - Open checking the CRC of state.bin.
//   - installSnapshot closing the sink before it restores from it, and then keeping
//     TrailingLogs entries, whether or not they lead up to the snapshot (join.go).
//   - A sink that is closed twice, by Persist and by takeSnapshot, doing nothing more.
//   - appendEntries looking for the previous entry only in the log, unless it is the
//     last, and not checking it at all if PrevLogEntry is 0 ([Joined.VouchFor]).
package raftsnap
