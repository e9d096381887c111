package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// This file relies on hashicorp/raft v1.7.3 giving the errors in notAppended only
// before dispatchLogs. Were one to come later, a write that applied would be called failed.

const methodPropose Method[[]byte, proposeReply] = "propose"

type proposeReply struct {
	Outcome fsm.Outcome `json:"outcome"`
	// NotAppended says why the entry certainly did not reach the log.
	NotAppended string `json:"notAppended,omitempty"`
}

// replicate gets one encoded entry applied, through whichever node leads. Every
// attempt sends the same stamp. The error wraps ErrUnavailable if no attempt can
// have reached the log, and ErrOutcomeUnknown otherwise.
func (n *Node) replicate(ctx context.Context, entry []byte) (outcome fsm.Outcome, uncertain bool, _ error) {
	err := n.retryAtLeader(ctx, func(ctx context.Context, leader Member) (err error) {
		var reply proposeReply
		if leader.ID == n.cfg.Self.ID {
			reply, err = n.appendEntry(ctx, entry)
		} else {
			sent := time.Now()
			reply, err = methodPropose.Call(ctx, n.cfg.Transport, leader, entry)
			n.counters.writes.count(sent, err == nil && reply.NotAppended == "")
		}
		if err != nil {
			uncertain = uncertain || !errors.Is(err, remoting.ErrNotSent)
			return err
		}
		if reply.NotAppended != "" {
			return errors.New(reply.NotAppended)
		}
		outcome = reply.Outcome
		return nil
	})
	switch {
	case err == nil:
		return outcome, uncertain, nil
	case uncertain:
		return outcome, true, fmt.Errorf("%w: %w", ErrOutcomeUnknown, err)
	default:
		return outcome, false, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
}

func (n *Node) servePropose(ctx context.Context, entry []byte) (proposeReply, error) {
	// An entry that cannot be applied would stop every node.
	if _, err := fsm.DecodeEntry(entry); err != nil {
		return proposeReply{NotAppended: "the leader refused the entry: " + err.Error()}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	return n.appendEntry(ctx, entry)
}

func (n *Node) appendEntry(ctx context.Context, entry []byte) (proposeReply, error) {
	var applied raft.ApplyFuture
	err := n.await(ctx, func() raft.Future {
		applied = n.raft.Load().Apply(entry, attemptTimeout)
		return applied
	})
	if notAppended(err) {
		return proposeReply{NotAppended: err.Error()}, nil
	}
	if err != nil {
		return proposeReply{}, err
	}
	outcome, ok := applied.Response().(fsm.Outcome)
	if !ok {
		return proposeReply{}, fmt.Errorf("apply: %v", applied.Response())
	}
	return proposeReply{Outcome: outcome}, nil
}

// notAppended reports whether err proves that the entry never reached the log.
// After any other failure it may still commit.
func notAppended(err error) bool {
	return errors.Is(err, raft.ErrNotLeader) || errors.Is(err, raft.ErrEnqueueTimeout) ||
		errors.Is(err, raft.ErrLeadershipTransferInProgress)
}
