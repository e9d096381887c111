package nameserver

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/internal/rocketmq"
	"github.com/gantrymq/gantry/internal/wait"
	"github.com/gantrymq/gantry/remoting"
)

const methodLastRoute cluster.Method[routeKey, *agedRoute] = "last-route"

const (
	// routeRefresh is how often clients ask for their routes.
	routeRefresh = 30 * time.Second
	// registrationWait is how soon a topic that is in the state and has no route is tried again.
	registrationWait = 2 * time.Second
	// sweepInterval is how long a new topic may go without a remembered route.
	sweepInterval = 250 * time.Millisecond
	// sweepPause keeps a node below 500 requests a second.
	sweepPause = 2 * time.Millisecond
	// routeDisuse is how long the route of a topic that is not in the state outlives the last request for it.
	routeDisuse   = 10 * time.Minute
	maxRouteBytes = 64 << 20
	// peerRouteTimeout leaves a route most of the 3 s that clients wait.
	peerRouteTimeout = 300 * time.Millisecond
)

type routesConfig struct {
	Node        *cluster.Node
	Transport   cluster.Transport
	NameServers *rocketmq.Directory
}

// routes remembers what the name servers last said of each topic. A direct client keeps its
// route while they are down, but a relayed one must go on asking to follow Gantry's nodes.
// Only a real route has what they alone know: wiped write permissions and ordered topics' config.
type routes struct {
	cfg     routesConfig
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu    sync.Mutex // Guards the fields below.
	known map[routeKey]knownRoute
	bytes int
}

// routeKey has a zone for a client that is told only of the brokers in its own.
type routeKey struct {
	Topic string `json:"topic"`
	Zone  string `json:"zone,omitempty"`
}

func keyOf(request *remoting.Command) routeKey {
	key := routeKey{Topic: strings.Clone(request.Fields.Get("topic"))}
	if strings.EqualFold(request.Fields.Get("__ZONE_MODE"), "true") {
		key.Zone = strings.Clone(request.Fields.Get("__ZONE_NAME"))
	}
	return key
}

func (k routeKey) request() *remoting.Command {
	request := &remoting.Command{Code: remoting.GetRoute, Fields: remoting.Fields{{Key: "topic", Value: k.Topic}}}
	if k.Zone != "" {
		request.Fields = append(request.Fields, remoting.Field{Key: "__ZONE_MODE", Value: "true"}, remoting.Field{Key: "__ZONE_NAME", Value: k.Zone})
	}
	return request
}

type knownRoute struct {
	body             []byte // nil if the topic has no route
	readAt, wantedAt time.Time
}

func (k routeKey) cost(route knownRoute) int {
	const overhead = 160
	return len(k.Topic) + len(k.Zone) + len(route.body) + overhead
}

// agedRoute gives an age in place of a time, so that no two clocks are compared.
type agedRoute struct {
	Body []byte        `json:"body"`
	Age  time.Duration `json:"age"`
}

// startRoutes returns routes that follow every known topic until close.
func startRoutes(cfg routesConfig) *routes {
	ctx, stop := context.WithCancel(context.Background())
	r := &routes{cfg: cfg, stop: stop, known: map[routeKey]knownRoute{}}
	methodLastRoute.Handle(cfg.Transport, func(_ context.Context, key routeKey) (*agedRoute, error) { return r.recall(key), nil })
	r.workers.Go(func() {
		// A pause grows with the topics, so that listing them costs little.
		for pause := sweepInterval; wait.Pause(ctx, pause); {
			pause = min(routeRefresh, sweepInterval+time.Duration(r.sweep(ctx))*sweepPause/10)
		}
	})
	return r
}

func (r *routes) close() {
	r.stop()
	r.workers.Wait()
}

// get answers a request for a route as a name server does or, if none answers, last did.
func (r *routes) get(ctx context.Context, request *remoting.Command) (reply *remoting.Command, err error) {
	key := keyOf(request)
	// To wait for name servers that are known to be silent would use up the client's patience.
	if err = r.cfg.NameServers.Failure(); err == nil {
		if reply, err = r.ask(ctx, key, request, time.Now()); err == nil {
			return reply, nil
		}
	}
	switch last := r.newest(ctx, key); {
	case last == nil:
		return r.ask(ctx, key, request, time.Now())
	case last.Body == nil:
		return &remoting.Command{Code: remoting.TopicNotExist, Remark: "No topic route info in name server for the topic: " + key.Topic}, nil
	default:
		return &remoting.Command{Body: last.Body}, nil
	}
}

func (r *routes) ask(ctx context.Context, key routeKey, request *remoting.Command, wantedAt time.Time) (*remoting.Command, error) {
	route := knownRoute{readAt: time.Now(), wantedAt: wantedAt}
	reply, err := r.cfg.NameServers.Ask(ctx, request)
	switch {
	case err != nil:
	case reply.Code == remoting.Success:
		route.body = slices.Clone(reply.Body)
		r.remember(key, route)
	case reply.Code == remoting.TopicNotExist:
		r.remember(key, route)
	}
	return reply, err
}

func (r *routes) remember(key routeKey, route knownRoute) {
	r.mu.Lock()
	defer r.mu.Unlock()
	old, found := r.known[key]
	if old.readAt.After(route.readAt) {
		return
	}
	if old.wantedAt.After(route.wantedAt) {
		route.wantedAt = old.wantedAt
	}
	if found {
		r.forget(key)
	}
	// Anybody may ask for any name, and that must leave room for the topics that exist.
	room := maxRouteBytes
	if route.body == nil {
		room /= 2
	}
	if r.bytes+key.cost(route) <= room {
		r.known[key], r.bytes = route, r.bytes+key.cost(route)
	}
}

func (r *routes) forget(key routeKey) {
	r.bytes -= key.cost(r.known[key])
	delete(r.known, key)
}

func (r *routes) recall(key routeKey) *agedRoute {
	r.mu.Lock()
	defer r.mu.Unlock()
	if route, found := r.known[key]; found {
		return &agedRoute{Body: route.body, Age: time.Since(route.readAt)}
	}
	return nil
}

// newest asks every node, since the client may have had a later route from another. It is
// kept here too, in case that node is the next to restart.
func (r *routes) newest(ctx context.Context, key routeKey) *agedRoute {
	ctx, cancel := context.WithTimeout(ctx, peerRouteTimeout)
	defer cancel()
	var asking sync.WaitGroup
	for _, member := range r.cfg.Node.Members() {
		if member.ID == r.cfg.Node.Self().ID {
			continue
		}
		asking.Go(func() {
			// Counting the age from before the call keeps a copy from passing for newer than its original.
			asked := time.Now()
			if route, err := methodLastRoute.Call(ctx, r.cfg.Transport, member, key); err == nil && route != nil {
				r.remember(key, knownRoute{body: route.Body, readAt: asked.Add(-route.Age), wantedAt: asked})
			}
		})
	}
	asking.Wait()
	return r.recall(key)
}

// sweep reads the routes that are missing or old, and returns how many there are in all.
func (r *routes) sweep(ctx context.Context) int {
	if r.cfg.NameServers.Failure() != nil {
		return 0
	}
	keys := map[routeKey]bool{}
	for topic := range r.cfg.Node.Local().View().Topics() {
		keys[routeKey{Topic: topic.Name}] = true
	}
	for _, key := range r.due(keys) {
		if _, err := r.ask(ctx, key, key.request(), time.Time{}); err != nil || !wait.Pause(ctx, sweepPause) {
			break
		}
	}
	return len(keys)
}

// due drops the routes that are neither in the state nor asked for, and lists those to read.
func (r *routes) due(inState map[routeKey]bool) []routeKey {
	r.mu.Lock()
	defer r.mu.Unlock()
	due := maps.Clone(inState)
	for key, route := range r.known {
		switch age := time.Since(route.readAt); {
		case !inState[key] && time.Since(route.wantedAt) > routeDisuse:
			r.forget(key)
		case route.body != nil && age > routeRefresh, route.body == nil && inState[key] && age > registrationWait:
			due[key] = true
		default:
			delete(due, key)
		}
	}
	return slices.Collect(maps.Keys(due))
}
