package ports

import (
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
)

// routeLife outlasts the 30 s for which a client keeps a route, and the pull that it sent last.
const routeLife = time.Minute

var errStillRouted = errors.New("clients may still have a route that gives it for another broker name")

// listeners are the open ports. One that is no longer needed serves on for routeLife, and
// passes to no other broker name before that.
type listeners struct {
	host   string
	serve  func(name string, listener net.Listener) *remoting.Server
	byPort map[int]*listener
}

type listener struct {
	name     string
	server   *remoting.Server
	neededAt time.Time
}

func (ls *listeners) listen(port int) (net.Listener, error) {
	return net.Listen("tcp", net.JoinHostPort(ls.host, strconv.Itoa(port)))
}

func (ls *listeners) add(name string, l net.Listener) int {
	port := l.Addr().(*net.TCPAddr).Port
	ls.byPort[port] = &listener{name: name, server: ls.serve(name, l), neededAt: time.Now()}
	return port
}

func (ls *listeners) serves(name string, port int) bool {
	l := ls.byPort[port]
	return l != nil && l.name == name && l.server != nil
}

// need opens a port for a broker name, or keeps it open.
func (ls *listeners) need(name string, port int) error {
	switch open := ls.byPort[port]; {
	case open != nil && open.name != name:
		return fmt.Errorf("port %d is not free yet: %w", port, errStillRouted)
	case open != nil && open.server != nil:
		open.neededAt = time.Now()
		return nil
	}
	l, err := ls.listen(port)
	if err == nil {
		ls.add(name, l)
	}
	return err
}

// anyPair opens a free port together with its VIP channel's.
func (ls *listeners) anyPair(name string) (port int, err error) {
	for range 100 {
		var main net.Listener
		if main, err = ls.listen(0); err != nil {
			break
		}
		if port = main.Addr().(*net.TCPAddr).Port; ls.byPort[port] != nil {
			err = errStillRouted
		} else if err = ls.need(name, port-fsm.VIPDistance); err == nil {
			return ls.add(name, main), nil
		}
		main.Close()
	}
	return 0, fmt.Errorf("no two free ports lie %d apart: %w", fsm.VIPDistance, err)
}

// expire gives up the ports that no route can name any more, and closes those that are
// unwanted ahead of that.
func (ls *listeners) expire(unwanted func(name string, port int) bool) {
	for port, l := range ls.byPort {
		expired := time.Since(l.neededAt) > routeLife
		if l.server != nil && (expired || unwanted(l.name, port)) {
			l.server.Close()
			l.server = nil
		}
		if expired {
			delete(ls.byPort, port)
		}
	}
}

func (ls *listeners) close() {
	var closing sync.WaitGroup
	for _, l := range ls.byPort {
		if l.server != nil {
			closing.Go(func() { l.server.Close() })
		}
	}
	closing.Wait()
}
