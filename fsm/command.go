package fsm

import (
	"errors"
	"fmt"
)

// Level is the newest set of commands that this version applies. A cluster
// starts at level 0 and rises only to a level that all its members have.
const Level = 3

// Command is one change to the State.
type Command interface {
	// Validate reports what no state could make acceptable.
	Validate() error
	kind() kind
	// level is the first Level that applies it.
	level() int
	apply(*State) Result
}

// kind identifies a command in the log. Values are never reused.
type kind byte

const (
	kindCommits kind = iota + 1
	kindStage
	kindRaiseLevel
	kindSetRoute
	kindPutTopics
	kindDeleteTopic
	kindPutGroups
	kindDeleteGroup
	kindEnsureGroup
	kindCloneOffsets
	kindResetOffsets
	kindAgeResets
	kindLockQueues
	kindUnlockQueues
	kindExpireLocks
	kindPutSetting
	kindUndo
	kindLoad
	kindRegisterMaster
	kindObserve
	kindAdvanceDeliveries
	kindResolveDrift
	kindClaimGroup
	kindRelay
	kindForgetBroker
	kindPassTruncations
	kindPairSlots
	kindSendBack
	kindNoteRemains
	kindStartJob
	kindAdvanceJob
	kindCancelJob
	kindPauseGroup
	kindResumeGroup
	kindStartHandover
	kindAdvanceHandover
	kindMoveByTool
	kindConfigure
	kindAdvanceReshape
)

// decodeCommand is the table of all commands.
func decodeCommand(k kind, payload []byte) (Command, error) {
	switch k {
	case kindCommits:
		return decodeCommits(payload)
	case kindStage:
		return decodeStage(payload)
	case kindRaiseLevel:
		return decodeStrictly[RaiseLevel](payload)
	case kindSetRoute:
		return decodeStrictly[SetRoute](payload)
	case kindPutTopics:
		return decodeStrictly[PutTopics](payload)
	case kindDeleteTopic:
		return decodeStrictly[DeleteTopic](payload)
	case kindPutGroups:
		return decodeStrictly[PutGroups](payload)
	case kindDeleteGroup:
		return decodeStrictly[DeleteGroup](payload)
	case kindEnsureGroup:
		return decodeStrictly[EnsureGroup](payload)
	case kindCloneOffsets:
		return decodeStrictly[CloneOffsets](payload)
	case kindResetOffsets:
		return decodeStrictly[ResetOffsets](payload)
	case kindAgeResets:
		return decodeStrictly[AgeResets](payload)
	case kindLockQueues:
		return decodeStrictly[LockQueues](payload)
	case kindUnlockQueues:
		return decodeStrictly[UnlockQueues](payload)
	case kindExpireLocks:
		return decodeStrictly[ExpireLocks](payload)
	case kindPutSetting:
		return decodeStrictly[PutSetting](payload)
	case kindUndo:
		return decodeStrictly[Undo](payload)
	case kindLoad:
		return decodeLoad(payload)
	case kindRegisterMaster:
		return decodeStrictly[RegisterMaster](payload)
	case kindObserve:
		return decodeStrictly[Observe](payload)
	case kindAdvanceDeliveries:
		return decodeStrictly[AdvanceDeliveries](payload)
	case kindResolveDrift:
		return decodeStrictly[ResolveDrift](payload)
	case kindClaimGroup:
		return decodeStrictly[ClaimGroup](payload)
	case kindRelay:
		return decodeStrictly[Relay](payload)
	case kindForgetBroker:
		return decodeStrictly[ForgetBroker](payload)
	case kindPassTruncations:
		return decodeStrictly[PassTruncations](payload)
	case kindPairSlots:
		return decodeStrictly[PairSlots](payload)
	case kindSendBack:
		return decodeStrictly[SendBack](payload)
	case kindNoteRemains:
		return decodeStrictly[NoteRemains](payload)
	case kindStartJob:
		return decodeStrictly[StartJob](payload)
	case kindAdvanceJob:
		return decodeStrictly[AdvanceJob](payload)
	case kindCancelJob:
		return decodeStrictly[CancelJob](payload)
	case kindPauseGroup:
		return decodeStrictly[PauseGroup](payload)
	case kindResumeGroup:
		return decodeStrictly[ResumeGroup](payload)
	case kindStartHandover:
		return decodeStrictly[StartHandover](payload)
	case kindAdvanceHandover:
		return decodeStrictly[AdvanceHandover](payload)
	case kindMoveByTool:
		return decodeStrictly[MoveByTool](payload)
	case kindConfigure:
		return decodeStrictly[Configure](payload)
	case kindAdvanceReshape:
		return decodeStrictly[AdvanceReshape](payload)
	default:
		return nil, fmt.Errorf("command %d: %w", k, ErrNewerFormat)
	}
}

// LevelOf returns the level that a cluster needs before c may be proposed.
// Fields that only concern attached brokers need none: a Broker in the state implies level 2,
// and those of LineageLevel are set only by who has seen the state at that level.
func LevelOf(c Command) int { return c.level() }

// Audit says who asked for an admin change, and when.
type Audit struct {
	UnixMillis int64  `json:"unixMillis"`
	Actor      string `json:"actor,omitempty"`
	Address    string `json:"address,omitempty"`
}

// Result is what applying one Command yields.
type Result struct {
	// Refusal is set if the command changed nothing because of the state.
	Refusal *Refusal `json:"refusal,omitempty"`
	// Denied lists the positions in Commits that were fenced, in LockQueues that
	// another client holds, or in AdvanceDeliveries that were outdated.
	Denied  []int          `json:"denied,omitempty"`
	Skipped []SkippedTopic `json:"skipped,omitempty"`
	// Change is the ID under which the history records the command's effect.
	Change uint64 `json:"change,omitempty"`
	// Repeated means that an earlier command with the same request id made that change.
	Repeated bool `json:"repeated,omitempty"`
}

// Err returns the Refusal as an error, or nil.
func (r Result) Err() error {
	if r.Refusal == nil {
		return nil
	}
	return r.Refusal
}

// Reason classifies a Refusal.
type Reason string

// The reasons for which the state refuses a valid command.
const (
	NotFound       Reason = "not-found"
	NoSuchTopic    Reason = "no-such-topic"
	NoSuchQueue    Reason = "no-such-queue"
	AlreadyExists  Reason = "already-exists"
	BadAttribute   Reason = "bad-attribute"
	NothingToClone Reason = "nothing-to-clone"
	StalePlan      Reason = "stale-plan"
	Irreversible   Reason = "irreversible"
	BrokenStaging  Reason = "broken-staging"
)

// Refusal is an error that every replica arrives at alike.
type Refusal struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

func (r *Refusal) Error() string { return r.Message }

// Refused reports whether err is a Refusal for that reason.
func Refused(err error, reason Reason) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && refusal.Reason == reason
}

func refuse(reason Reason, format string, args ...any) *Refusal {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
