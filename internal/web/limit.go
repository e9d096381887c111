package web

import (
	"container/list"
	"fmt"
	"net"
	"net/http"
	"sync"

	"github.com/gantrymq/gantry/admin/api"
)

const (
	maxConnections = 2048
	// Requests in progress, by the size of the body that each may hold in memory.
	maxReads    = 256
	maxChanges  = 32
	maxUploads  = 2
	maxMessages = 4
)

// connections makes room for a new one by closing the one that has waited longest without a
// request, so that idle sockets lock nobody out.
type connections struct {
	mu      sync.Mutex
	open    map[net.Conn]*list.Element // nil for one that is being served
	waiting list.List
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.open[conn]
	if place != nil {
		c.waiting.Remove(place)
	}
	switch {
	case state == http.StateClosed || state == http.StateHijacked:
		delete(c.open, conn)
	case state == http.StateNew || known && state == http.StateIdle:
		c.open[conn] = c.waiting.PushBack(conn)
	case known:
		c.open[conn] = nil
	}
	if len(c.open) > maxConnections && c.waiting.Len() > 0 {
		oldest := c.waiting.Remove(c.waiting.Front()).(net.Conn)
		delete(c.open, oldest)
		if encrypted, isTLS := oldest.(interface{ NetConn() net.Conn }); isTLS {
			oldest = encrypted.NetConn() // Its own Close may wait for the peer.
		}
		oldest.Close()
	}
}

// slots bounds the requests of one kind that are in progress.
type slots chan struct{}

func (s slots) limit(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		select {
		case s <- struct{}{}:
			defer func() { <-s }()
			next(w, r)
		default:
			w.Header().Set("Connection", "close")
			writeError(w, &api.Error{Code: api.CodeUnavailable, Message: fmt.Sprintf("this node is serving %d such requests already", cap(s))})
		}
	}
}
