package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/record"
)

const (
	// toolsGroup is the one under which tools pull a message to show it.
	toolsGroup = "TOOLS_CONSUMER"
	// lookupTimeout leaves most of the 3 s that tools wait.
	lookupTimeout = time.Second
)

// ShowMessages serves QUERY_MESSAGE and VIEW_MESSAGE_BY_ID.
func (s *Session) ShowMessages(request *remoting.Request) {
	s.link.Pass(&request.Command, func(reply *remoting.Command, err error) {
		if err != nil {
			s.Fail(request, s.unreachable(remoting.SystemError, err))
		} else {
			s.show(request.Code, reply, request.Reply)
		}
	})
}

// show replies with messages whose store host is id 0 of the routes. A tool calls a message unconsumed
// if the two differ, and sends CONSUME_MESSAGE_DIRECTLY to that host.
func (s *Session) show(code remoting.Code, reply *remoting.Command, send func(*remoting.Command)) {
	if reply.Code != remoting.Success {
		send(reply)
		return
	}
	s.Work(code, func() {
		host, err := s.firstRelay()
		var records []byte
		if err == nil {
			records, err = record.WithStoreHost(reply.Body, host)
		}
		if err == nil {
			reply.Body = records
		} else {
			s.Logger.Warn("a tool gets a message with the broker's own address, and will take it for unconsumed", "broker", s.Broker, "error", err)
		}
		send(reply)
	})
}

// firstRelay resolves id 0 as Java does, which prefers IPv4.
func (s *Session) firstRelay() (netip.AddrPort, error) {
	relays := s.relay.brokers.Relays(s.Broker)
	if len(relays) == 0 {
		return netip.AddrPort{}, errors.New("no node has a port for it in the routes")
	}
	host, portText, _ := net.SplitHostPort(relays[0]) // It was checked when it was stored.
	port, _ := strconv.ParseUint(portText, 10, 16)
	ctx, cancel := context.WithTimeout(s.Host.Ctx, lookupTimeout)
	defer cancel()
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	if err != nil {
		return netip.AddrPort{}, err
	}
	first := max(0, slices.IndexFunc(ips, func(ip netip.Addr) bool { return ip.Unmap().Is4() }))
	return netip.AddrPortFrom(ips[first], uint16(port)), nil
}
