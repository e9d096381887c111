package metrics

import (
	"flag"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/serve"
	"github.com/gantrymq/gantry/remoting"
)

var writeScrape = flag.String("write-scrape", "", "a file for a scrape with every series, which promtool can check")

func submatches(pattern, text string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile("../../../" + path)
	require.NoError(t, err)
	return string(data)
}

func TestRulesAndDocsNameTheSeriesThatExist(t *testing.T) {
	n, _, _ := startShop(t)
	n.Port("").Finished(remoting.UpdateConsumerOffset, &remoting.Command{}, time.Millisecond)
	n.Denied("remoting", "signature")
	n.ACLReload(true)
	text := n.text(nil)
	if *writeScrape != "" {
		require.NoError(t, os.WriteFile(*writeScrape, []byte(text), 0o600))
	}
	// A cluster of one has no peers; test/cluster sees that series. No group here has members; test/attached sees one stall, and one paused.
	served := append(submatches(`# TYPE ((?:gantry|rocketmq)_\w+)`, text), "gantry_raft_peer_up", "gantry_group_stalled_seconds", "gantry_group_paused")
	const named = `\b((?:gantry|rocketmq)_\w+?)(?:_bucket)?\b`
	rules, docs := read(t, "deploy/alerts.yml"), read(t, "docs/metrics.md")
	assert.Subset(t, served, submatches(named, rules))
	assert.Subset(t, served, submatches(named, docs))
	assert.Subset(t, submatches(named, docs), served)
	assert.ElementsMatch(t, submatches(`alert: (\w+)`, rules), submatches("`(Gantry\\w+)`", docs))
}

func TestANodeCanBeScrapedBeforeItStarts(t *testing.T) {
	values := newNode(t).scrape()
	require.Subset(t, values, map[string]float64{"gantry_raft_has_leader": 0, "gantry_reporting": 0, `gantry_build_info{node="n1",version="test"}`: 1})
	require.NotContains(t, values, "gantry_acl_last_reload_successful")
}

func TestRequestsAreCountedByCodeReplyAndTime(t *testing.T) {
	n := newNode(t)
	n.Port("a").Opened()
	n.Port("a").Opened()
	n.Port("a").Closed()
	n.Port("").Finished(remoting.UpdateConsumerOffset, &remoting.Command{}, time.Millisecond)
	n.Port("").Finished(remoting.UpdateConsumerOffset, &remoting.Command{Code: remoting.SystemBusy}, time.Millisecond+1)
	n.Port("").Finished(remoting.UpdateConsumerOffset, nil, time.Minute)
	require.Subset(t, n.scrape(), map[string]float64{
		`gantry_connections{broker="a"}`:                                         1,
		`gantry_connections_accepted_total{broker="a"}`:                          2,
		`gantry_requests_total{broker="",code="15",reply="0"}`:                   1,
		`gantry_requests_total{broker="",code="15",reply="2"}`:                   1,
		`gantry_requests_total{broker="",code="15",reply="none"}`:                1,
		`gantry_request_duration_seconds_bucket{broker="",code="15",le="0.001"}`: 1,
		`gantry_request_duration_seconds_bucket{broker="",code="15",le="30"}`:    2,
		`gantry_request_duration_seconds_count{broker="",code="15"}`:             3,
		`gantry_request_duration_seconds_sum{broker="",code="15"}`:               60.002,
	})
}

func TestUnknownCodesShareOneSeries(t *testing.T) {
	n := newNode(t)
	for _, code := range []remoting.Code{math.MinInt32, -1, 99, math.MaxInt32} {
		n.Port("").Finished(code, &remoting.Command{Code: code}, 0)
	}
	require.Equal(t, []string{`{broker="",code="other",reply="other"} 4`}, submatches(`\ngantry_requests_total(.*)`, n.text(nil)))
}

func TestEveryReplyThatRemotingNamesHasALabel(t *testing.T) {
	require.True(t, slices.IsSorted(replyCodes[:]))
	for _, text := range submatches(`Code = (\d+)`, submatches(`(?s)\nconst \((.*?)\n\)`, read(t, "remoting/codes.go"))[1]) {
		code, _ := strconv.Atoi(text)
		assert.Contains(t, replyCodes, remoting.Code(code))
	}
}

func TestCountingARequestAllocatesNothing(t *testing.T) {
	port, reply := newPort(serve.Labels()), &remoting.Command{}
	require.Zero(t, testing.AllocsPerRun(1000, func() { port.Finished(remoting.PullMessage, reply, time.Second) }))
}

// stalledWriter is a scraper that has stopped reading.
type stalledWriter struct {
	*httptest.ResponseRecorder
	stall func()
}

func (w stalledWriter) Write(data []byte) (int, error) {
	w.stall()
	return len(data), nil
}

func TestScrapesBeyondTheBoundAreTurnedAway(t *testing.T) {
	n, resume := newNode(t), make(chan struct{})
	var scraping sync.WaitGroup
	for range maxScrapes {
		w := stalledWriter{httptest.NewRecorder(), func() { <-resume }}
		scraping.Go(func() { n.Serve(w, httptest.NewRequest(http.MethodGet, "/metrics", nil), nil) })
	}
	require.Eventually(t, func() bool { return len(n.scrapes) == maxScrapes }, patience, poll)
	w := httptest.NewRecorder()
	n.Serve(w, httptest.NewRequest(http.MethodGet, "/metrics", nil), nil)
	assert.Equal(t, http.StatusServiceUnavailable, w.Code)
	close(resume)
	scraping.Wait()
	require.NotEmpty(t, n.scrape())
}

func BenchmarkFinished(b *testing.B) {
	port, reply := newPort(serve.Labels()), &remoting.Command{}
	for b.Loop() {
		port.Finished(remoting.UpdateConsumerOffset, reply, time.Millisecond)
	}
}

func TestClientsMemoryAndEvictionsAreReported(t *testing.T) {
	n, listener := newNode(t), listen(t)
	server := remoting.NewServer(listener, remoting.ServerOptions{Options: remoting.Options{Budget: n.budget}})
	defer server.Close()
	frame, err := remoting.AppendFrame(nil, &remoting.Command{Body: make([]byte, 4<<20)})
	require.NoError(t, err)
	conn, err := net.Dial("tcp", listener.Addr().String())
	require.NoError(t, err)
	defer conn.Close()

	const begun = 64 << 10
	_, err = conn.Write(frame[:begun])
	require.NoError(t, err)
	require.Eventually(t, func() bool { return n.scrape()["gantry_connection_memory_bytes"] >= begun/2 }, patience, poll)
	_, _ = conn.Write(frame[begun:]) // It is hung up on midway.
	n.await("gantry_connections_evicted_total", 1)
	n.await("gantry_connection_memory_bytes", 0)
}
