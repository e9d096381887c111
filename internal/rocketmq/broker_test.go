package rocketmq

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/fsm"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// fake answers every request with a success, and the body that it returns.
type fake func(*remoting.Command) string

func (f fake) Serve(r *remoting.Request) { r.Reply(&remoting.Command{Body: []byte(f(&r.Command))}) }
func (fake) Closed()                     {}

// scripted answers with whole replies.
type scripted func(*remoting.Command) remoting.Command

func (s scripted) Serve(r *remoting.Request) { r.Reply(new(s(&r.Command))) }
func (scripted) Closed()                     {}

func (f fake) dial(t *testing.T) *Client {
	t.Helper()
	return dialSession(t, f)
}

func dialSession(t *testing.T, session remoting.Session) *Client {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := remoting.NewServer(listener, remoting.ServerOptions{Options: remoting.Options{NewSession: func(*remoting.Conn) remoting.Session { return session }}})
	t.Cleanup(func() { server.Close() })
	client, err := NewPool(hclog.NewNullLogger(), Access{}).Dial(t.Context(), listener.Addr().String(), nil)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

func TestPOPShowsUnderEitherNameOfItsRetryTopic(t *testing.T) {
	for subscribed, want := range map[string]bool{
		"%RETRY%billing_orders": true, "%RETRY%billing+orders": true, "%RETRY%billing": false, "orders": false,
	} {
		pops, err := fake(func(request *remoting.Command) string {
			if request.Fields.Get("topic") == subscribed {
				return `{"group":"billing","subscriptionData":{"subString":"*"}}`
			}
			return `{"group":"billing"}`
		}).dial(t).Pops(t.Context(), "billing", "orders")
		require.NoError(t, err)
		require.Equal(t, want, pops, subscribed)
	}
}

func TestABrokerIsAskedWhoItIsOncePerConnection(t *testing.T) {
	var asked atomic.Int32
	client := fake(func(*remoting.Command) string {
		asked.Add(1)
		return `{"table":{"bootTimestamp":"7","brokerVersionDesc":"V5_5_0","dispatchBehindBytes":"0","commitLogMaxOffset":"99"}}`
	}).dial(t)
	for range 2 {
		identity, err := client.Identity(t.Context())
		require.NoError(t, err)
		require.Equal(t, Runtime{BootMillis: 7, Version5: true, Version55: true}, identity)
	}
	require.EqualValues(t, 1, asked.Load())
}

func TestTheMasterIsTheOneThatMostNameServersList(t *testing.T) {
	listing := func(masters ...string) Listing {
		var infos []body.ClusterInfo
		for _, master := range masters {
			infos = append(infos, body.ClusterInfo{Brokers: map[string]body.Broker{"a": {Addresses: map[int64]string{0: master, 1: "new"}}}})
		}
		return merge(infos, map[string]Listing{"a": {Master: "old"}})["a"]
	}
	require.Equal(t, "old", listing("new", "old").Master, "a tie changes nothing")
	require.Equal(t, "old", listing("old", "new").Master)
	require.Equal(t, Listing{Name: Name{Broker: "a"}, Master: "new", Slaves: []string{"old"}, SlaveIDs: map[int64]string{1: "new"}, Disputed: true}, listing("old", "new", "new"))
}

func TestOnlyAttributesThatDifferAreSent(t *testing.T) {
	old := fsm.Attributes{"queue.type": "BatchCQ", "message.type": "FIFO", "reserve.time": "1"}
	next := fsm.Attributes{"queue.type": "BatchCQ", "message.type": "DELAY"}
	require.Equal(t, fsm.Attributes{"+message.type": "DELAY", "-reserve.time": ""}, attributeChange(old, next))
}

func TestAResetToAnExpiredOffsetGoesToTheOldestMessage(t *testing.T) {
	const start, end, unmoved = 30, 50, -1
	for asked, want := range map[int64]int64{0: start, 40: 40, 60: unmoved} {
		var stored atomic.Int64
		stored.Store(unmoved)
		err := dialSession(t, scripted(func(request *remoting.Command) remoting.Command {
			if request.Code == remoting.GetMinOffset {
				return remoting.Command{Fields: remoting.Fields{field("offset", int64(start))}}
			}
			offset, _ := strconv.ParseInt(request.Fields.Get("offset"), 10, 64)
			if offset < start || offset > end {
				return remoting.Command{Code: remoting.SystemError}
			}
			stored.Store(offset)
			return remoting.Command{}
		})).ResetQueue(t.Context(), fsm.QueueKey{}, asked)
		require.Equal(t, want, stored.Load(), "a reset to %d", asked)
		require.Equal(t, want == unmoved, Refused(err), "a reset to %d", asked)
	}
}

func TestAResetIsAskedForInCppIfAllMembersSpeakIt(t *testing.T) {
	for other, want := range map[string]bool{"CPP": true, "JAVA": false} {
		var inCpp atomic.Bool
		_, err := fake(func(request *remoting.Command) string {
			inCpp.Store(request.Code == remoting.ResetOffset && request.Language == "CPP")
			return fmt.Sprintf(`{"connectionSet":[{"language":"CPP"},{"language":%q}]}`, other)
		}).dial(t).PushOffsets(t.Context(), fsm.RowKey{})
		require.NoError(t, err)
		require.Equal(t, want, inCpp.Load(), other)
	}
}

func TestACompactedMessageIsNotGivenItsSuccessorsTime(t *testing.T) {
	message := make([]byte, 100)
	binary.BigEndian.PutUint64(message[20:], 8)
	binary.BigEndian.PutUint64(message[56:], 1234)
	client := fake(func(*remoting.Command) string { return string(message) }).dial(t)
	stored, err := client.Message(t.Context(), "orders", 0, 8)
	require.NoError(t, err)
	require.EqualValues(t, 1234, stored.StoreMillis)
	_, err = client.Message(t.Context(), "orders", 0, 7)
	require.ErrorIs(t, err, ErrCompacted)
}

func TestTheLastMessageOfAReplyIsFoundWhateverItsHosts(t *testing.T) {
	record := func(m Message, bornIPv6 bool) []byte {
		data, flags := make([]byte, 56), uint32(0)
		if bornIPv6 {
			data, flags = make([]byte, 68), 1<<4
		}
		if m.StoreHost.Addr().Is6() {
			flags |= 1 << 5
		}
		data = append(binary.BigEndian.AppendUint64(data, uint64(m.StoreMillis)), m.StoreHost.Addr().AsSlice()...)
		data = append(binary.BigEndian.AppendUint32(data, uint32(m.StoreHost.Port())), "the rest"...)
		binary.BigEndian.PutUint32(data, uint32(len(data)))
		binary.BigEndian.PutUint64(data[20:], uint64(m.Offset))
		binary.BigEndian.PutUint32(data[36:], flags)
		return data
	}
	for _, host := range []string{"10.0.0.1:10911", "[fd00::1]:40911"} {
		for _, bornIPv6 := range []bool{false, true} {
			want := Message{Offset: 8, StoreMillis: 1234, StoreHost: netip.MustParseAddrPort(host)}
			records := append(record(Message{Offset: 7, StoreHost: want.StoreHost}, !bornIPv6), record(want, bornIPv6)...)
			got, ok := LastMessage(records)
			require.True(t, ok)
			require.Equal(t, want, got)
			for size := range records {
				got, ok := LastMessage(records[:size])
				require.True(t, !ok || got.StoreHost == want.StoreHost, "cut to %d bytes", size)
			}
		}
	}
}

func TestATableMayBeLargerThanAClientsFrame(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	client, err := NewPool(hclog.NewNullLogger(), Access{}).Dial(t.Context(), listener.Addr().String(), nil)
	require.NoError(t, err)
	defer client.Close()
	socket, err := listener.Accept()
	require.NoError(t, err)
	table := bytes.Repeat([]byte(" "), remoting.MaxFrameSize)
	go func() { // The frame is made by hand, since Gantry never sends one so large.
		defer socket.Close()
		if asked, err := remoting.ReadFrame(socket); err == nil {
			frame, _ := remoting.AppendFrame(nil, &remoting.Command{Response: true, Opaque: asked.Opaque})
			binary.BigEndian.PutUint32(frame, uint32(len(frame)-4+len(table)))
			_, _ = io.Copy(socket, io.MultiReader(bytes.NewReader(frame), bytes.NewReader(table)))
		}
	}()
	reply, err := client.Exchange(t.Context(), request(remoting.GetAllConsumerOffset))
	require.NoError(t, err)
	require.Equal(t, remoting.MaxFrameSize, len(reply.Body)) //nolint:testifylint // Len would print the body.
}

func TestALargeTableIsSentAgainOnlyOnceItsVersionHasChanged(t *testing.T) {
	var counter, wholeTables atomic.Int32
	client := fake(func(request *remoting.Command) string {
		if request.Code != remoting.GetAllTopicConfig {
			return "{}"
		}
		topics := []string{`"t":{}`}
		if request.Fields.Get("maxTopicNum") == "" {
			wholeTables.Add(1)
			for i := range largeTable + int(counter.Load()) {
				topics = append(topics, fmt.Sprintf(`"t%d":{}`, i))
			}
		}
		return fmt.Sprintf(`{"dataVersion":{"counter":%d},"topicConfigTable":{%s}}`, counter.Load(), strings.Join(topics, ","))
	}).dial(t)
	for _, version := range []int32{0, 0, 1, 1} {
		counter.Store(version)
		tables, err := client.Tables(t.Context(), Name{})
		require.NoError(t, err)
		require.Len(t, tables.Topics, largeTable+1+int(version))
		require.Equal(t, 1+version, wholeTables.Load())
	}
}
