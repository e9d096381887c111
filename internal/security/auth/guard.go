package auth

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/internal/security/reload"
	"github.com/gantrymq/gantry/remoting"
)

// Reason says why a request was refused.
type Reason string

// The reasons.
const (
	Unauthenticated Reason = "unauthenticated"
	Forbidden       Reason = "forbidden"
	ForeignHost     Reason = "foreign-host"
	CrossSite       Reason = "cross-site"
)

// Refusal is a request that was turned down. Account is blank unless it was proven, since
// what a stranger sends in its place may be a secret.
type Refusal struct {
	Surface, Request, From, Account string
	Reason                          Reason
	Err                             error
}

// maxLoggedPerSecond keeps a flood of refusals from filling the disk. All are counted.
const maxLoggedPerSecond = 20

// Auditor logs and counts refusals.
type Auditor struct {
	Logger hclog.Logger
	Count  func(surface, reason string)

	mu               sync.Mutex
	second           int64
	logged, unlogged int
}

// Note records a refusal.
func (a *Auditor) Note(r Refusal) {
	a.Count(r.Surface, string(r.Reason))
	a.mu.Lock()
	defer a.mu.Unlock()
	if now := time.Now().Unix(); now != a.second {
		a.second, a.logged = now, 0
	}
	if a.logged++; a.logged > maxLoggedPerSecond {
		a.unlogged++
		return
	}
	details := []any{"surface", r.Surface, "request", r.Request, "from", r.From, "account", r.Account, "reason", r.Err.Error()}
	if a.unlogged > 0 {
		details, a.unlogged = append(details, "unlogged", a.unlogged), 0
	}
	a.Logger.Warn("refused a request", details...)
}

// Guard holds the accounts of an ACL file.
type Guard struct {
	file    *reload.Files[accountSet]
	path    string
	auditor *Auditor
}

// NewGuard reads an ACL file.
func NewGuard(path string, auditor *Auditor) (*Guard, error) {
	file, err := reload.Load(func(contents [][]byte) (*accountSet, error) {
		set, err := parseAccounts(contents[0])
		if err == nil && set.listsAddresses {
			auditor.Logger.Warn("the ACL file's address lists are ignored: every request must be signed", "file", path)
		}
		return set, err
	}, path)
	return &Guard{file: file, path: path, auditor: auditor}, err
}

// Follow reloads the file until ctx ends.
func (g *Guard) Follow(ctx context.Context, reloaded func(ok bool)) {
	g.file.Follow(ctx, func(err error) {
		logReload(g.auditor.Logger, g.path, err)
		reloaded(err == nil)
	})
}

func logReload(log hclog.Logger, path string, err error) {
	if err != nil {
		log.Error("the file cannot be used, so what it held before still counts", "file", path, "error", err)
	} else {
		log.Info("reloaded", "file", path)
	}
}

// prove does the same work for an unknown key, so that timing does not tell which exist.
func (g *Guard) prove(accessKey string, matches func(Secret) bool) *Account {
	account := g.file.Current().byKey[accessKey]
	if account == nil {
		matches("")
	} else if matches(account.SecretKey) {
		return account
	}
	return nil
}

// Authenticate returns the account that has these credentials, or nil.
func (g *Guard) Authenticate(c Credentials) *Account { return g.prove(c.AccessKey, c.SecretKey.equal) }

var (
	errUnsigned     = errors.New("it is not signed; give the client an accessKey and a secretKey")
	errBadSignature = errors.New("its accessKey is unknown, or its signature is wrong")
)

// Admit lets a remoting request through if it is signed, and authorize allows it to its
// account. Otherwise it records the refusal, and answers.
func (g *Guard) Admit(request *remoting.Request, from string, authorize Rule) bool {
	refusal := Refusal{Surface: "remoting", From: from, Reason: Unauthenticated, Err: errBadSignature}
	accessKey := request.Fields.Get(accessKeyField)
	if account := g.prove(accessKey, func(secret Secret) bool { return verify(secret, &request.Command) }); account != nil {
		refusal.Account, refusal.Reason, refusal.Err = account.AccessKey, Forbidden, authorize(account, &request.Command)
	} else if accessKey == "" {
		refusal.Err = errUnsigned
	}
	if refusal.Err == nil {
		return true
	}
	refusal.Request = fmt.Sprint(request.Code)
	g.auditor.Note(refusal)
	request.Reply(&remoting.Command{Code: remoting.NoPermission, Remark: fmt.Sprintf("request %d is refused: %v", request.Code, refusal.Err)})
	return false
}
