package auth

import (
	"context"
	"errors"
	"fmt"

	"github.com/gantrymq/gantry/remoting"
)

var (
	errUnsigned     = errors.New("it is not signed; give the client an accessKey and a secretKey")
	errBadSignature = errors.New("its accessKey is unknown, or its signature is wrong")
	errBadSecret    = errors.New("the accessKey is unknown, or the secretKey is wrong")
)

// Caller is the other end of one connection, whose requests are checked one at a time.
type Caller struct {
	guard   *Guard
	surface Surface
	address string
	// proven has the access keys whose last secret here was right. No guesser elsewhere delays those.
	proven   map[string]bool
	wasWrong bool
}

// Caller returns one that has proven nothing yet.
func (g *Guard) Caller(surface Surface, address string) *Caller {
	return &Caller{guard: g, surface: surface, address: address, proven: map[string]bool{}}
}

// prove returns neither an account nor an error for a wrong secret.
func (c *Caller) prove(ctx context.Context, accessKey string, matches func(Secret) bool) (account *Account, _ error) {
	check := func() bool {
		account = c.guard.match(accessKey, matches)
		return account != nil
	}
	if c.proven[accessKey] {
		if check() {
			return account, nil
		}
	} else if err := c.guard.throttle.inTurn(ctx, origin{c.surface, networkOf(c.address), accessKey, c.wasWrong}, check); err != nil {
		return nil, err
	}
	if account == nil {
		c.wasWrong = true
		delete(c.proven, accessKey)
	} else {
		c.proven[account.AccessKey] = true
	}
	return account, nil
}

// Authenticate returns the account that has these credentials. After wrong guesses it may wait, or fail with ErrThrottled.
func (c *Caller) Authenticate(ctx context.Context, given Credentials) (*Account, error) {
	if given.SecretKey == "" { // No account has that, so it is no guess.
		return nil, errBadSecret
	}
	account, err := c.prove(ctx, given.AccessKey, given.SecretKey.equal)
	if account == nil && err == nil {
		err = errBadSecret
	}
	return account, err
}

// Admit lets a remoting request through if it is signed, and authorize allows it to its
// account. Otherwise it records the refusal, and finishes the request. It may wait as Authenticate does.
func (c *Caller) Admit(ctx context.Context, request *remoting.Request, authorize Rule) bool {
	refusal := Refusal{Surface: c.surface, From: c.address, Reason: Unauthenticated, Err: errUnsigned}
	if accessKey := request.Fields.Get(accessKeyField); accessKey != "" {
		switch account, err := c.prove(ctx, accessKey, func(secret Secret) bool { return verify(secret, &request.Command) }); {
		case err != nil:
			refusal.Reason, refusal.Err = Throttled, err
		case account == nil:
			refusal.Err = errBadSignature
		default:
			refusal.Account, refusal.Reason, refusal.Err = account.AccessKey, Forbidden, authorize(account, &request.Command)
		}
	}
	if refusal.Err == nil {
		return true
	}
	refusal.Request = fmt.Sprint(request.Code)
	c.guard.auditor.Note(refusal)
	if refusal.Reason == Throttled { // It may be the owner's, whose client would read any error as "no offset".
		request.Drop()
	} else {
		request.Reply(&remoting.Command{Code: remoting.NoPermission, Remark: fmt.Sprintf("request %d is refused: %v", request.Code, refusal.Err)})
	}
	return false
}
