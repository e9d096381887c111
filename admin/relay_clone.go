package admin

import (
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/internal/api"
)

// cloneEchoTime is how long a tool may take to get from one broker name to the next.
const cloneEchoTime = 10 * time.Second

// cloneEchoes remembers recent clones. A tool sends 314 to each broker name in turn, and the
// first has already cloned on all, in one entry. The others must not move the group again.
type cloneEchoes struct {
	mu     sync.Mutex
	recent map[cloneKey]cloneEcho
}

type cloneKey struct {
	host    string
	request api.CloneRequest
}

type cloneEcho struct {
	at      time.Time
	brokers []string
	change  api.Change
}

func (c *call) cloneOnce(request api.CloneRequest) (api.Change, error) {
	host, _, _ := net.SplitHostPort(c.actor().Address)
	key, echoes := cloneKey{host: host, request: request}, &c.service.clones
	if change, repeated := echoes.repeat(key, c.broker); repeated && c.link != nil {
		return change, nil
	}
	change, err := c.service.Clone(c.ctx, c.actor(), request)
	if err == nil && c.link != nil {
		echoes.remember(key, c.broker, change)
	}
	return change, err
}

// repeat returns the clone that another broker name's port has just made.
func (e *cloneEchoes) repeat(key cloneKey, broker string) (api.Change, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	echo, found := e.recent[key]
	if !found || time.Since(echo.at) > cloneEchoTime || slices.Contains(echo.brokers, broker) {
		return api.Change{}, false
	}
	echo.brokers = append(echo.brokers, broker)
	e.recent[key] = echo
	return echo.change, true
}

func (e *cloneEchoes) remember(key cloneKey, broker string, change api.Change) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.recent == nil {
		e.recent = map[cloneKey]cloneEcho{}
	}
	maps.DeleteFunc(e.recent, func(_ cloneKey, echo cloneEcho) bool { return time.Since(echo.at) > cloneEchoTime })
	e.recent[key] = cloneEcho{at: time.Now(), brokers: []string{broker}, change: change}
}
