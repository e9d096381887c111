// Package raftlog owns raft.db: Raft's entries, term and vote. A [Store] is the file,
// checksummed and verified. A [Log] is what a running Raft uses: it overlaps a leader's
// writes with sending, and compacts in steps.
//
// Check the following before upgrading a library.
//
// Of hashicorp/raft v1.7.3, it relies on:
//   - dispatchLogs counting the leader's copy when StoreLogs returns, and nothing but a
//     follower's reply completing a quorum of several voters (overlap.go).
//   - Only the main loop storing entries, and not changing them or their slice afterwards.
//   - A deposed leader storing the new term, with SetUint64, before it answers an append.
//   - LogCache keeping entries once StoreLogs returns, so that they are sent from memory.
//   - persistVote storing "LastVoteTerm" and then "LastVoteCand" (terms.go).
//   - setCurrentTerm panicking on an error, NewRaft rewriting the term that it has read,
//     and Shutdown returning although the main loop ended with runtime.Goexit.
//   - A missing key being known by the text "not found", so Get must not wrap that error.
//   - DeleteRange being called for the log's start, to compact, or for its end, on a
//     conflict; and an installed snapshot leaving a gap in a store that is not monotonic.
//   - Raft itself putting nothing in Log.Extensions, where the checksum is stored.
//
// Of raft-boltdb v2.3.1:
//   - Two buckets only: "logs", with keys of 8 bytes, and "conf".
//   - Each StoreLogs and DeleteRange being one transaction, and Set storing bytes as given.
//
// Of bbolt v1.5.0:
//   - File format 2, which boltfile.go reads itself: the meta pages and their FNV-1a sums,
//     page and element headers, and inline buckets, all in the machine's byte order.
//   - Keys and values being packed in order after their headers, in as few pages as fit.
//   - A read-only Open taking a shared lock and reading no page but the meta pages.
package raftlog
