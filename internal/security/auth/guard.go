package auth

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/gantrymq/gantry/internal/security/reload"
)

// Surface is a kind of port.
type Surface string

// The surfaces.
const (
	Remoting Surface = "remoting"
	HTTP     Surface = "http"
)

// Reason says why a request was refused.
type Reason string

// The reasons.
const (
	Unauthenticated Reason = "unauthenticated"
	Forbidden       Reason = "forbidden"
	Throttled       Reason = "throttled"
	ForeignHost     Reason = "foreign-host"
	CrossSite       Reason = "cross-site"
)

// Refusal is a request that was turned down. Account is blank unless it was proven, since
// what a stranger sends in its place may be a secret.
type Refusal struct {
	Surface                Surface
	Request, From, Account string
	Reason                 Reason
	Err                    error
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
	a.Count(string(r.Surface), string(r.Reason))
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
	file     *reload.Files[accountSet]
	path     string
	auditor  *Auditor
	throttle *throttle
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
	return &Guard{file: file, path: path, auditor: auditor, throttle: newThrottle()}, err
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

// match does the same work for an unknown key, so that timing does not tell which exist.
func (g *Guard) match(accessKey string, matches func(Secret) bool) *Account {
	account := g.file.Current().byKey[accessKey]
	if account == nil {
		matches("")
	} else if matches(account.SecretKey) {
		return account
	}
	return nil
}
