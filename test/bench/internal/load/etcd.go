//go:build bench

package load

import (
	"context"
	"fmt"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// PutScript is what one connection writes to etcd.
type PutScript interface {
	// Put returns a slot's next write.
	Put(slot int) (key, value []byte)
	Acknowledged(slot int)
}

// Etcd is a Conn that puts keys through etcd's gRPC API. A call blocks, so each slot has a goroutine.
type Etcd struct {
	script  PutScript
	conn    *grpc.ClientConn
	kv      etcdserverpb.KVClient
	slots   []chan *etcdserverpb.PutRequest
	replies chan putReply
}

type putReply struct {
	slot int
	err  error
}

// DialEtcd connects to one member.
func DialEtcd(address string, slots int, script PutScript) (*Etcd, error) {
	conn, err := grpc.NewClient("passthrough:///"+address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return nil, err
	}
	e := &Etcd{script: script, conn: conn, kv: etcdserverpb.NewKVClient(conn), replies: make(chan putReply, slots)}
	for slot := range slots {
		requests := make(chan *etcdserverpb.PutRequest, 1)
		e.slots = append(e.slots, requests)
		go func() {
			for request := range requests {
				// A deadline would cost both ends a timer. etcd gives up on a put by itself.
				_, err := e.kv.Put(context.Background(), request)
				e.replies <- putReply{slot, err}
			}
		}()
	}
	return e, nil
}

// Close hangs up, which ends the calls in flight.
func (e *Etcd) Close() error {
	for _, requests := range e.slots {
		close(requests)
	}
	return e.conn.Close()
}

// Send implements Conn.
func (e *Etcd) Send(slot int) error {
	key, value := e.script.Put(slot)
	e.slots[slot] <- &etcdserverpb.PutRequest{Key: key, Value: value}
	return nil
}

// Receive implements Conn.
func (e *Etcd) Receive() (int, error) {
	reply := <-e.replies
	if reply.err != nil {
		return 0, fmt.Errorf("put to %s: %w", e.conn.Target(), reply.err)
	}
	e.script.Acknowledged(reply.slot)
	return reply.slot, nil
}

// Get is a linearizable read. A key that is missing has no value.
func (e *Etcd) Get(ctx context.Context, key []byte) ([]byte, error) {
	reply, err := e.kv.Range(ctx, &etcdserverpb.RangeRequest{Key: key})
	if err != nil || len(reply.Kvs) == 0 {
		return nil, err
	}
	return reply.Kvs[0].Value, nil
}

// Leads reports whether the member takes itself for the leader.
func (e *Etcd) Leads(ctx context.Context) bool {
	status, err := etcdserverpb.NewMaintenanceClient(e.conn).Status(ctx, &etcdserverpb.StatusRequest{})
	return err == nil && status.Leader == status.Header.MemberId
}
