package peer

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/gantrymq/gantry/cluster"
)

const (
	helloTimeout = 2 * time.Second
	// helloMagic starts each side's hello. A 2-byte length and JSON follow.
	helloMagic = "GNT1"
)

type purpose string

const (
	forRaft         purpose = "raft"
	forCalls        purpose = "calls"
	forIntroduction purpose = "introduction" // the only one open to other clusters
)

type hello struct {
	Purpose purpose `json:"purpose"`
	Cluster string  `json:"cluster"`
	From    string  `json:"from"`
	To      string  `json:"to"`
}

type welcome struct {
	Refusal string `json:"refusal,omitempty"`
}

func (t *Transport) dial(ctx context.Context, to cluster.Member, why purpose) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", to.Address)
	if err != nil {
		return nil, err
	}
	conn := socket
	var answer welcome
	err = duringHello(ctx, socket, func() (err error) {
		if t.tls != nil {
			if conn, err = t.tls.Connect(socket, to.ID); err != nil {
				return err
			}
		}
		if err := writeHello(conn, hello{Purpose: why, Cluster: *t.cluster.Load(), From: t.self, To: to.ID}); err != nil {
			return err
		}
		return readHello(conn, &answer)
	})
	if err == nil && answer.Refusal != "" {
		err = fmt.Errorf("refused: %q", answer.Refusal)
	}
	if err != nil {
		socket.Close()
		return nil, fmt.Errorf("greet %s: %w", to.Address, err)
	}
	return conn, nil
}

func (t *Transport) answerHello(socket net.Conn) (conn net.Conn, greeting hello, err error) {
	conn = socket
	err = duringHello(t.ctx, socket, func() (err error) {
		var proven string
		if t.tls != nil {
			if conn, proven, err = t.tls.Accept(socket); err != nil {
				return err
			}
		}
		if err := readHello(conn, &greeting); err != nil {
			return err
		}
		if refusal := t.refusal(greeting, proven); refusal != nil {
			return errors.Join(refusal, writeHello(conn, welcome{Refusal: refusal.Error()}))
		}
		return writeHello(conn, welcome{})
	})
	return conn, greeting, err
}

// refusal judges a hello, whose sender has a certificate for the node proven.
func (t *Transport) refusal(h hello, proven string) error {
	switch ours := *t.cluster.Load(); {
	case t.tls != nil && h.From != proven:
		return fmt.Errorf("the certificate is for node %.64s, not %.64q", proven, h.From)
	case h.To != "" && h.To != t.self:
		return fmt.Errorf("this is node %s, not %.64s", t.self, h.To)
	case h.Purpose == forIntroduction:
		return nil
	case h.Purpose != forRaft && h.Purpose != forCalls:
		return fmt.Errorf("unknown purpose %.64s", h.Purpose)
	case ours == "":
		return fmt.Errorf("node %s has not joined a cluster: %w", t.self, errStarting)
	case h.Cluster != ours:
		return fmt.Errorf("node %s belongs to cluster %s, not %.64s", t.self, ours, h.Cluster)
	case h.Purpose == forRaft:
		return t.checkMember(h.From)
	default:
		return nil // Each call is checked.
	}
}

// duringHello bounds an exchange by helloTimeout and by ctx.
func duringHello(ctx context.Context, conn net.Conn, exchange func() error) error {
	ctx, cancel := context.WithTimeout(ctx, helloTimeout)
	defer cancel()
	release := context.AfterFunc(ctx, func() { conn.Close() })
	err := exchange()
	if !release() {
		return context.Cause(ctx)
	}
	return err
}

func writeHello[T hello | welcome](conn net.Conn, message T) error {
	data, err := json.Marshal(message)
	if err == nil {
		_, err = conn.Write(append(binary.BigEndian.AppendUint16([]byte(helloMagic), uint16(len(data))), data...))
	}
	return err
}

func readHello[T hello | welcome](conn net.Conn, message *T) error {
	var head [len(helloMagic) + 2]byte
	if _, err := io.ReadFull(conn, head[:]); err != nil {
		return err
	}
	if string(head[:len(helloMagic)]) != helloMagic {
		return errors.New("the other end is not a Gantry peer port")
	}
	data := make([]byte, binary.BigEndian.Uint16(head[len(helloMagic):]))
	if _, err := io.ReadFull(conn, data); err != nil {
		return err
	}
	return json.Unmarshal(data, message)
}
