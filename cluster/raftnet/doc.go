// Package raftnet owns Raft's calls between nodes. Its [Transport] is Raft's own, and speaks
// the same protocol, with the departures that docs/architecture.md lists.
//
// Check the following before upgrading hashicorp/raft. Of v1.7.3, it relies on:
//   - NetworkTransport passing heartbeats to Consumer when it has no heartbeat handler.
//   - updateLastAppended taking a follower's progress from the request after the call, so
//     that AppendEntries may shorten it, and replicateTo then sending the rest.
//   - A follower's copy being counted only once AppendEntries has returned, and that call
//     being allowed to block. After a failure, replicateTo backs off for up to 10 s.
//   - replicate falling back quietly on ErrPipelineReplicationNotSupported, and no other.
//   - The pool dropping a connection that a call found broken, and keeping at most MaxPool.
//   - Pre-votes and Close being found by type assertion, for WithPreVote and WithClose.
//   - The main loop taking any RPC from Consumer, also one that no peer sent, and answering
//     once on RespChan; an empty append moving the commit index (inbox.go).
//   - installSnapshot reading RPC.Reader in the main loop, with no deadline, and the
//     transport reading the next call from the same stream once it has replied (stall.go).
//   - The sender's one deadline for a snapshot being Timeout for each 256 KiB of it.
//   - LocalAddr being the text of the stream layer's Addr, which need not be resolved.
package raftnet
