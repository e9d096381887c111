package load

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	replyTimeout   = 30 * time.Second
	readBufferSize = 64 << 10
)

// Script is what one connection asks, and what it takes for a right answer.
type Script interface {
	// Request returns a slot's next request, which Wire may change.
	Request(slot int) *remoting.Command
	Check(slot int, reply *remoting.Command) error
}

// Wire is a Conn that speaks RocketMQ's protocol. It writes what it has
// gathered whenever it runs out of replies to read.
type Wire struct {
	script  Script
	socket  *flushingSocket
	replies *bufio.Reader
}

// Dial connects to a server.
func Dial(address string, script Script) (*Wire, error) {
	conn, err := net.DialTimeout("tcp", address, replyTimeout)
	if err != nil {
		return nil, err
	}
	socket := &flushingSocket{Conn: conn}
	w := &Wire{script: script, socket: socket, replies: bufio.NewReaderSize(socket, readBufferSize)}
	if member, joins := script.(Member); joins {
		if err := w.join(member.Heartbeat()); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

// Member is a Script that begins with a heartbeat.
type Member interface{ Heartbeat() *remoting.Command }

func (w *Wire) join(heartbeat *remoting.Command) (err error) {
	heartbeat.Version = harness.ClientVersion
	if w.socket.unsent, err = remoting.AppendFrame(nil, heartbeat); err != nil {
		return err
	}
	reply, err := w.nextReply()
	if err != nil {
		return err
	}
	return Succeeded(reply)
}

// Close hangs up.
func (w *Wire) Close() error { return w.socket.Close() }

// Send implements Conn.
func (w *Wire) Send(slot int) (err error) {
	request := w.script.Request(slot)
	request.Opaque, request.Version = int32(slot), harness.ClientVersion
	w.socket.unsent, err = remoting.AppendFrame(w.socket.unsent, request)
	return err
}

// Receive implements Conn.
func (w *Wire) Receive() (int, error) {
	reply, err := w.nextReply()
	if err != nil {
		return 0, err
	}
	return int(reply.Opaque), w.script.Check(int(reply.Opaque), reply)
}

// nextReply ignores the server's own requests, such as notices to rebalance.
func (w *Wire) nextReply() (*remoting.Command, error) {
	for {
		reply, err := remoting.ReadFrame(w.replies)
		if err != nil {
			return nil, fmt.Errorf("read from %s: %w", w.socket.RemoteAddr(), err)
		}
		if reply.Response {
			return reply, nil
		}
	}
}

// Succeeded reports a reply that is not a success.
func Succeeded(reply *remoting.Command) error {
	if reply.Code != remoting.Success {
		return fmt.Errorf("reply code %d: %s", reply.Code, reply.Remark)
	}
	return nil
}

type flushingSocket struct {
	net.Conn
	unsent []byte
}

func (s *flushingSocket) Read(p []byte) (int, error) {
	if err := s.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return 0, err
	}
	if len(s.unsent) > 0 {
		if _, err := s.Write(s.unsent); err != nil {
			return 0, err
		}
		s.unsent = s.unsent[:0]
	}
	return s.Conn.Read(p)
}
