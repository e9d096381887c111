// Package api declares what the HTTP API takes and returns, and so what
// `gantryctl --output json` prints. Fields may be added, but never changed.
package api

// Error is the body of every reply that is not a success.
type Error struct {
	Code    ErrorCode `json:"code"`
	Message string    `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// ErrorCode tells a script what kind of failure it met.
type ErrorCode string

// The kinds of failure.
const (
	// CodeInvalid: the request is wrong in itself.
	CodeInvalid ErrorCode = "invalid"
	// CodeUnauthenticated: the node has accounts, and the request proves none.
	CodeUnauthenticated ErrorCode = "unauthenticated"
	// CodeForbidden: the account, or the page that sent the request, may not make it.
	CodeForbidden ErrorCode = "forbidden"
	// CodeNotFound: what the request names does not exist.
	CodeNotFound ErrorCode = "not-found"
	// CodeRefused: the request does not fit the present state.
	CodeRefused ErrorCode = "refused"
	// CodeUnavailable: nothing was done, and another node or a later try may work.
	CodeUnavailable ErrorCode = "unavailable"
	// CodeOutcomeUnknown: the change may have been applied.
	CodeOutcomeUnknown ErrorCode = "outcome-unknown"
	// CodeInternal: anything else.
	CodeInternal ErrorCode = "internal"
)

// ActorHeader carries the name under which a change is recorded, percent-encoded.
// A node with accounts ignores it.
const ActorHeader = "Gantry-Actor"
