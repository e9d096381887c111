package raftnet

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/raft"
)

// sendStallTimeout outlasts a receiver that is still decoding an earlier snapshot.
const sendStallTimeout = 15 * time.Second

var (
	errSenderStalled = errors.New("the leader stopped sending the snapshot")
	errStopping      = errors.New("this node is stopping")
)

// abandonOnStall bounds each wait for a snapshot's bytes. Raft reads them in its main
// loop, so a node whose leader fell silent midway could not vote for another.
func abandonOnStall(ctx context.Context, call raft.RPC) raft.RPC {
	reader, writer := io.Pipe()
	replies := make(chan raft.RPCResponse, 1)
	go func() {
		defer context.AfterFunc(ctx, func() { writer.CloseWithError(errStopping) })()
		_, err := io.Copy(writer, call.Reader)
		writer.CloseWithError(err)
		// After the reply, the transport would take what is left for the next call.
		_, _ = io.Copy(io.Discard, call.Reader)
		select {
		case reply := <-replies:
			call.RespChan <- reply
		case <-ctx.Done():
		}
	}()
	return raft.RPC{Command: call.Command, Reader: impatientReader{reader, writer}, RespChan: replies}
}

type impatientReader struct {
	reader *io.PipeReader
	writer *io.PipeWriter
}

func (r impatientReader) Read(p []byte) (int, error) {
	defer time.AfterFunc(callTimeout, func() { r.writer.CloseWithError(errSenderStalled) }).Stop()
	return r.reader.Read(p)
}

// impatientConn closes itself when a write makes no progress. Raft's own deadline for
// sending a large snapshot is many minutes.
type impatientConn struct{ net.Conn }

func (c impatientConn) Write(p []byte) (int, error) {
	defer time.AfterFunc(sendStallTimeout, func() { c.Close() }).Stop()
	return c.Conn.Write(p)
}
