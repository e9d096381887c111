package certs

import (
	"bytes"
	"crypto/tls"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

const year = 365 * 24 * time.Hour

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// folder holds a set for n1 and n2.
type folder string

func newFolder(t *testing.T) folder {
	t.Helper()
	f := folder(t.TempDir())
	f.renew(t)
	return f
}

func (f folder) renew(t *testing.T) {
	t.Helper()
	_, err := Set{Dir: string(f), Nodes: []Node{{"n1", []string{"127.0.0.1"}}, {"n2", []string{"b"}}}, Lifetime: year, Renew: true}.Create()
	require.NoError(t, err)
}

func (f folder) path(name string) string { return filepath.Join(string(f), name+".pem") }

func (f folder) read(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(f.path(name))
	require.NoError(t, err)
	return data
}

func (f folder) write(t *testing.T, name string, parts ...[]byte) {
	t.Helper()
	require.NoError(t, os.WriteFile(f.path(name), bytes.Join(parts, nil), 0o600))
}

func (f folder) server(t *testing.T, log io.Writer) *tls.Config {
	t.Helper()
	served, err := Server(f.path("n1"), f.path("n1-key"), hclog.New(&hclog.LoggerOptions{Output: log}))
	require.NoError(t, err)
	return served.Config
}

func (f folder) peer(t *testing.T, id string) *Mutual {
	t.Helper()
	m, err := Peer(f.path(id+"-peer"), f.path(id+"-peer-key"), f.path("ca"), hclog.NewNullLogger())
	require.NoError(t, err)
	return m
}

func TestOnlyAWholeValidPairReplacesTheOldOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		f, next := newFolder(t), newFolder(t)
		config := f.server(t, &log)
		served := func() *tls.Certificate {
			time.Sleep(reloadInterval)
			pair, err := config.GetCertificate(nil)
			require.NoError(t, err)
			return pair
		}
		old, renewed := served(), next.read(t, "n1")
		for reason, content := range map[string][]byte{
			"does not match":         renewed,
			"whole PEM certificates": append(f.read(t, "n1"), renewed[:100]...),
		} {
			f.write(t, "n1", content)
			require.Same(t, old, served())
			require.Same(t, old, served())
			require.Equal(t, 1, strings.Count(log.String(), reason), log.String())
		}
		require.NoError(t, os.Remove(f.path("n1")))
		require.Same(t, old, served())

		f.write(t, "n1", renewed)
		f.write(t, "n1-key", next.read(t, "n1-key"))
		require.NotEqual(t, old.Leaf.SerialNumber, served().Leaf.SerialNumber)
		require.NotContains(t, log.String(), "renew the certificate")
		time.Sleep(year - expiryNotice)
		served()
		require.Contains(t, log.String(), "renew the certificate")
		time.Sleep(expiryNotice)
		_, err := Server(f.path("n1"), f.path("n1-key"), hclog.NewNullLogger())
		require.ErrorContains(t, err, "is valid only from")
	})
}

func TestAPeerCertificateIsCheckedWhenItIsLoaded(t *testing.T) {
	f := newFolder(t)
	require.Equal(t, "n1", f.peer(t, "n1").ID())
	_, err := Peer(f.path("n1"), f.path("n1-key"), f.path("ca"), hclog.NewNullLogger())
	require.ErrorContains(t, err, "not a peer certificate")
	_, err = Peer(f.path("n1-peer"), f.path("n1-peer-key"), newFolder(t).path("ca"), hclog.NewNullLogger())
	require.ErrorContains(t, err, "unknown authority")
}

// meet returns the error of the listening end.
func meet(dialling, listening *Mutual) error {
	near, far := net.Pipe()
	defer far.Close()
	go func() {
		_, _ = dialling.Connect(near, listening.ID())
		_, _ = io.Copy(io.Discard, near)
	}()
	_ = far.SetDeadline(time.Now().Add(time.Second))
	_, _, err := listening.Accept(far)
	return err
}

func TestTheCAIsReplacedWithoutARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, next := newFolder(t), newFolder(t)
		n1, n2 := f.peer(t, "n1"), f.peer(t, "n2")
		step := func(name string, parts ...[]byte) {
			f.write(t, name, parts...)
			time.Sleep(reloadInterval)
			require.NoError(t, meet(n1, n2), name)
			require.NoError(t, meet(n2, n1), name)
		}
		require.Error(t, meet(next.peer(t, "n1"), n2))
		step("ca", f.read(t, "ca"), next.read(t, "ca"))
		for _, name := range []string{"n1-peer", "n1-peer-key", "n2-peer", "n2-peer-key"} {
			step(name, next.read(t, name))
		}
		step("ca", next.read(t, "ca"))
		require.NoError(t, meet(next.peer(t, "n1"), n2))

		step("n1-peer", next.read(t, "n2-peer"))
		step("n1-peer-key", next.read(t, "n2-peer-key")) // Another node's pair is not taken up.
		time.Sleep(year)
		require.Error(t, meet(n1, n2), "expired")
	})
}

func TestTheFirstByteTellsTLSFromPlain(t *testing.T) {
	f := newFolder(t)
	authorities, err := parseCertificates("ca", f.read(t, "ca"))
	require.NoError(t, err)
	for _, c := range []struct{ allowPlain, secure bool }{{true, true}, {true, false}, {false, true}, {false, false}} {
		tcp, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		l := Listen(tcp, f.server(t, io.Discard), c.allowPlain)
		client, err := net.Dial("tcp", l.Addr().String())
		require.NoError(t, err)
		server, err := l.Accept()
		require.NoError(t, err, "the client has sent nothing yet")
		require.NoError(t, server.(interface{ SetLinger(int) error }).SetLinger(-1))
		go func() {
			_, _ = io.CopyN(server, server, 3)
			_ = server.(interface{ CloseWrite() error }).CloseWrite()
		}()
		if c.secure {
			client = tls.Client(client, &tls.Config{RootCAs: poolOf(authorities), ServerName: "127.0.0.1"})
		}
		require.NoError(t, client.SetDeadline(time.Now().Add(30*time.Second)))
		_, err = io.WriteString(client, "\x00hi")
		require.NoError(t, err)
		echoed, err := io.ReadAll(client)
		if c.secure || c.allowPlain {
			require.NoError(t, err)
			require.Equal(t, "\x00hi", string(echoed))
		} else {
			require.Empty(t, echoed)
			_, err = server.Read(make([]byte, 1))
			require.ErrorIs(t, err, errPlain)
		}
		client.Close()
		server.Close()
		l.Close()
	}
}

func TestAHandshakeIsBoundedInTimeAndSize(t *testing.T) {
	record := "\x16\x03\x01\x40\x00" + "\x01\x00\xff\x00" + strings.Repeat("x", 16<<10-4)
	for opening, reason := range map[string]string{"": "within 10s", "\x16\x03": "deadline exceeded", record + record: "more than 16384 bytes"} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			go func() { _, _ = io.WriteString(far, opening) }()
			started := time.Now()
			_, err := (&clientConn{Conn: near, listener: &listener{config: newFolder(t).server(t, io.Discard)}}).Read(make([]byte, 1))
			require.ErrorContains(t, err, reason)
			require.LessOrEqual(t, time.Since(started), handshakeTimeout)
		})
	}
}
