//go:build bench

package bench

import (
	"net"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

const (
	resentOffsets  = 100_000
	resendInterval = 5 * time.Second
	// maxResendRounds is low because a round is a whole interval, and they differ little.
	maxResendRounds = 3
)

// BenchmarkResend has one client for each group send all its offsets again, unchanged.
func BenchmarkResend(b *testing.B) {
	var base float64
	b.Run("base", func(b *testing.B) {
		r := newRow(b, "100,000 unchanged offsets every 5 s, from 1,250 clients")
		s := newResendScene(b, resentOffsets)
		r.series("connected, and sending nothing: busiest node", "% of a core").add(s.busiest(func() { time.Sleep(resendInterval) }))
		cpu, entries := s.measure(r, "a write for each offset", 1)
		base, _ = s.measure(r, "a write for each client", offsetsPerGroup)
		s.verify()
		r.atMost("busiest node, % of a core", cpu, 5)
		r.atMost("log entries a round", entries, 1)
	})
	b.Run("grown", func(b *testing.B) {
		r := newRow(b, "1 million unchanged offsets every 5 s, from 12,500 clients")
		s := newResendScene(b, growth*resentOffsets)
		// With a write for each offset, the clients alone would need more than a core.
		cpu, entries := s.measure(r, "a write for each client", offsetsPerGroup)
		s.verify()
		s.saturate(r)
		r.atMost("log entries a round", entries, growth)
		if base > 0 {
			r.atMost("busiest node, times that with 100,000", cpu/base, growth)
		}
	})
}

type resendScene struct {
	tableScene
	clients []resender
}

// resender is the one member of a group. It has a one-way commit ready for each of its queues.
type resender struct {
	net.Conn
	frames     [][]byte
	firstQueue int
}

func newResendScene(b *testing.B, size int) resendScene {
	b.Helper()
	s := resendScene{tableScene: tableScene{b: b, table: newTable(size), gantry: harness.StartCluster(b, 3)}}
	s.table.importInto(b, s.gantry)
	for i, group := range s.table.groups {
		conn, err := net.Dial("tcp", s.gantry.Nodes[i%len(s.gantry.Nodes)].Addr)
		require.NoError(b, err)
		b.Cleanup(func() { conn.Close() })
		client := resender{Conn: conn, firstQueue: i * offsetsPerGroup}
		for queue := range offsetsPerGroup {
			client.frames = append(client.frames, s.commitFrame(client.firstQueue+queue))
		}
		s.send(client, s.frame(heartbeatOf(b, i, group)))
		s.clients = append(s.clients, client)
	}
	for _, client := range s.clients {
		require.Equal(b, remoting.Success, s.reply(client).Code)
	}
	s.round(offsetsPerGroup) // Meanwhile the nodes finish with the import and the new members.
	return s
}

// measure returns the percentage of a core that the busiest node uses, and the log entries of a round.
func (s resendScene) measure(r *row, name string, framesPerWrite int) (cpu, entries float64) {
	busiest, logged := r.series(name+": busiest node", "% of a core"), r.series(name+": log", "entries a round")
	took := r.series(name+": a round took", "s")
	follower := s.gantry.Followers()[0]
	term := gauge(s.b, follower, "gantry_raft_term")
	for range min(*rounds, maxResendRounds) {
		index, start := gauge(s.b, follower, "gantry_raft_commit_index"), time.Now()
		busiest.add(s.busiest(func() { s.round(framesPerWrite) }))
		took.add(time.Since(start).Seconds())
		logged.add(gauge(s.b, follower, "gantry_raft_commit_index") - index)
	}
	r.atMost(name+": elections", gauge(s.b, follower, "gantry_raft_term")-term, 0)
	return busiest.median(), logged.median()
}

// busiest returns the percentage of a core that any node uses for one interval's work, however long that takes.
func (s resendScene) busiest(work func()) float64 {
	var meters []func() time.Duration
	for _, n := range s.gantry.Nodes {
		meters = append(meters, cpuSince(s.b, n.Pid()))
	}
	work()
	var used time.Duration
	for _, meter := range meters {
		used = max(used, meter())
	}
	return 100 * used.Seconds() / resendInterval.Seconds()
}

// saturate has every client raise all its offsets at once, as fast as the sockets take them, and counts those that are not stored.
func (s resendScene) saturate(r *row) {
	follower := s.gantry.Followers()[0]
	term, start := gauge(s.b, follower, "gantry_raft_term"), time.Now()
	const passes = 2
	for range passes {
		for _, client := range s.clients {
			var frames []byte
			for queue := client.firstQueue; queue < client.firstQueue+offsetsPerGroup; queue++ {
				s.table.offsets[queue]++
				frames = append(frames, s.commitFrame(queue)...)
			}
			s.send(client, frames)
		}
	}
	for _, client := range s.clients { // The query comes after the connection's commits.
		s.send(client, s.frame(harness.QueryRequest(s.table.place(client.firstQueue))))
	}
	for _, client := range s.clients {
		s.reply(client)
	}
	r.series("every offset raised twice, at once", "commits/s").add(passes * float64(len(s.table.offsets)) / time.Since(start).Seconds())
	r.atMost("elections meanwhile", gauge(s.b, follower, "gantry_raft_term")-term, 0)
	dropped := 0
	for i, group := range s.table.groups {
		var described api.Group
		require.Equal(s.b, http.StatusOK, follower.Get("/v1/groups/"+group, &described))
		var want, got int64
		for queue, o := range described.Offsets {
			want, got = want+s.table.offsets[i*offsetsPerGroup+queue], got+o.Offset
		}
		dropped += int(want - got)
	}
	r.atMost("commits dropped", float64(dropped), 0)
}

// round spreads the clients evenly over an interval, which gives the nodes the least to batch.
func (s resendScene) round(framesPerWrite int) {
	start := time.Now()
	for i, client := range s.clients {
		for frames := range slices.Chunk(client.frames, framesPerWrite) {
			s.send(client, slices.Concat(frames...))
		}
		time.Sleep(time.Until(start.Add(resendInterval * time.Duration(i+1) / time.Duration(len(s.clients)))))
	}
}

// verify shows that the nodes were reading: a changed offset, sent the same way, is stored.
func (s resendScene) verify() {
	for _, client := range s.clients {
		s.table.offsets[client.firstQueue]++
		s.send(client, append(s.commitFrame(client.firstQueue), s.frame(harness.QueryRequest(s.table.place(client.firstQueue)))...))
	}
	for _, client := range s.clients {
		require.NoError(s.b, checkOffset(s.reply(client), s.table.offsets[client.firstQueue]))
	}
	s.tableScene.verify()
}

func (s resendScene) commitFrame(queue int) []byte {
	group, topic, id := s.table.place(queue)
	commit := harness.CommitRequest(group, topic, id, s.table.offsets[queue])
	commit.Oneway = true
	return s.frame(commit)
}

func (s resendScene) frame(request *remoting.Command) []byte {
	frame, err := remoting.AppendFrame(nil, request)
	require.NoError(s.b, err)
	return frame
}

func (s resendScene) send(client resender, data []byte) {
	_, err := client.Write(data)
	require.NoError(s.b, err)
}

// reply skips notices to rebalance.
func (s resendScene) reply(client resender) *remoting.Command {
	require.NoError(s.b, client.SetReadDeadline(time.Now().Add(harness.Patience)))
	for {
		frame, err := remoting.ReadFrame(client)
		require.NoError(s.b, err)
		if frame.Response {
			return frame
		}
	}
}
