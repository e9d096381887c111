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
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to.Address)
	if err != nil {
		return nil, err
	}
	var answer welcome
	err = duringHello(ctx, conn, func() error {
		if err := writeHello(conn, hello{Purpose: why, Cluster: *t.cluster.Load(), From: t.self, To: to.ID}); err != nil {
			return err
		}
		return readHello(conn, &answer)
	})
	if err == nil && answer.Refusal != "" {
		err = fmt.Errorf("refused: %q", answer.Refusal)
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("greet %s: %w", to.Address, err)
	}
	return conn, nil
}

func (t *Transport) answerHello(conn net.Conn) (purpose, error) {
	var greeting hello
	err := duringHello(t.ctx, conn, func() error {
		if err := readHello(conn, &greeting); err != nil {
			return err
		}
		if refusal := t.refusal(greeting); refusal != "" {
			return errors.Join(errors.New(refusal), writeHello(conn, welcome{Refusal: refusal}))
		}
		return writeHello(conn, welcome{})
	})
	return greeting.Purpose, err
}

func (t *Transport) refusal(h hello) string {
	switch ours := *t.cluster.Load(); {
	case h.To != "" && h.To != t.self:
		return fmt.Sprintf("this is node %s, not %.64s", t.self, h.To)
	case h.Purpose == forIntroduction:
		return ""
	case h.Purpose != forRaft && h.Purpose != forCalls:
		return fmt.Sprintf("unknown purpose %.64s", h.Purpose)
	case ours == "":
		return fmt.Sprintf("node %s has not joined a cluster", t.self)
	case h.Cluster != ours:
		return fmt.Sprintf("node %s belongs to cluster %s, not %.64s", t.self, ours, h.Cluster)
	default:
		return ""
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
