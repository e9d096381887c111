package network

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/gantrymq/gantry/remoting"
)

const (
	// helloPrefix is "GNT1" and the 2-byte length of the JSON that follows.
	helloPrefix = 6
	// snapshotMark is a field name found only in Raft's request to install a snapshot.
	snapshotMark = "SnapshotVersion"
	// stallAfterBytes covers that request and the start of the snapshot behind it.
	stallAfterBytes = 2048
	// breakAfter lets other clients overwrite a write whose reply was lost before it is
	// sent again. Only then would a second application show.
	breakAfter = 150 * time.Millisecond
)

// relay is one connection between two nodes.
type relay struct {
	network *Network
	dialled Link
	ctx     context.Context
	hangUp  context.CancelFunc

	mu        sync.Mutex
	proposals map[int32]bool // forwarded writes that await their reply, by opaque
}

// stream is one direction of a relay.
type stream struct {
	*relay
	link Link
	from *bufio.Reader
	to   net.Conn
}

func (n *Network) relay(caller net.Conn, node, address string) {
	r := &relay{network: n, proposals: map[int32]bool{}}
	r.ctx, r.hangUp = context.WithCancel(n.ctx)
	defer r.hangUp()
	context.AfterFunc(r.ctx, func() { caller.Close() })
	requests := bufio.NewReader(caller)
	greeting, err := readHello(requests)
	var hello struct{ Purpose, From string }
	if err != nil || json.Unmarshal(greeting[helloPrefix:], &hello) != nil {
		return
	}
	callee, err := new(net.Dialer).DialContext(r.ctx, "tcp", address)
	if err != nil {
		return
	}
	context.AfterFunc(r.ctx, func() { callee.Close() })
	r.dialled = Link{From: hello.From, To: node}
	out := stream{relay: r, link: r.dialled, from: requests, to: callee}
	back := stream{relay: r, link: Link{From: node, To: hello.From}, from: bufio.NewReader(callee), to: caller}
	carry := stream.carryBytes
	if hello.Purpose == "calls" {
		carry = stream.carryFrames
	}
	n.workers.Go(func() {
		if welcome, err := readHello(back.from); err == nil && back.deliver(welcome) {
			carry(back)
		}
		back.end()
	})
	if out.deliver(greeting) {
		carry(out)
	}
	out.end()
}

// end passes on that the sender is gone, which a cut link hides like anything else.
func (s stream) end() {
	s.network.waitWhile(s.ctx, s.isCut)
	s.hangUp()
}

func (s stream) isCut(rules Rules) bool { return rules.Cut[s.link] }

// deliver reports whether the connection still stands.
func (s stream) deliver(data []byte) bool {
	rules, _ := s.network.current()
	if rules.Barred[s.dialled] || s.isCut(rules) {
		s.network.Blocked.Add(1)
	}
	if rules.Barred[s.dialled] {
		return false
	}
	if rules.MaxDelay > 0 {
		s.network.Delayed.Add(1)
		time.Sleep(rand.N(rules.MaxDelay))
	}
	if !s.network.waitWhile(s.ctx, s.isCut) {
		return false
	}
	_, err := s.to.Write(data)
	return err == nil
}

func (s stream) carryBytes() {
	stalls := func(rules Rules) bool { return rules.StallSnapshotsTo == s.link.To }
	buffer := make([]byte, 32<<10)
	for {
		size, err := s.from.Read(buffer)
		if err != nil {
			return
		}
		data := buffer[:size]
		if rules, _ := s.network.current(); stalls(rules) && bytes.Contains(data, []byte(snapshotMark)) {
			// The rest never comes, as when the sender dies.
			if s.deliver(data[:min(size, stallAfterBytes)]) {
				s.network.StalledSnapshots.Add(1)
				s.network.waitWhile(s.ctx, stalls)
			}
			return
		}
		if !s.deliver(data) {
			return
		}
	}
}

func (s stream) carryFrames() {
	var pending bytes.Buffer
	for {
		start := pending.Len()
		command, err := remoting.ReadFrame(io.TeeReader(s.from, &pending))
		if err != nil {
			return
		}
		if s.answersProposal(command) && s.losesReply() {
			pending.Truncate(start)
		}
		// Frames that arrived together share one delay, or the delays would add up.
		if s.from.Buffered() == 0 && pending.Len() > 0 {
			if !s.deliver(pending.Bytes()) {
				return
			}
			pending.Reset()
		}
	}
}

func (r *relay) answersProposal(command *remoting.Command) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !command.Response {
		if command.Remark == "propose" {
			r.proposals[command.Opaque] = true
		}
		return false
	}
	awaited := r.proposals[command.Opaque]
	delete(r.proposals, command.Opaque)
	return awaited
}

func (r *relay) losesReply() bool {
	rules, _ := r.network.current()
	if rand.Float64() >= rules.ReplyLoss {
		return false
	}
	r.network.LostReplies.Add(1)
	if !rules.SilentLoss {
		time.AfterFunc(breakAfter, r.hangUp)
	}
	return true
}

func readHello(from io.Reader) ([]byte, error) {
	hello := make([]byte, helloPrefix)
	if _, err := io.ReadFull(from, hello); err != nil {
		return nil, err
	}
	hello = append(hello, make([]byte, binary.BigEndian.Uint16(hello[helloPrefix-2:]))...)
	_, err := io.ReadFull(from, hello[helloPrefix:])
	return hello, err
}
