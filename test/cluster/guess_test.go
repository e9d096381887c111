package cluster_test

import (
	"context"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/internal/security/auth"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/test/harness"
)

func TestWrongSecretsAreSlowedOnBothPortsAndTheOwnerStillGetsIn(t *testing.T) {
	t.Parallel()
	c := startLocked(t, 1)
	n, wrong := c.Nodes[0], auth.Credentials{AccessKey: "ops", SecretKey: "a guess"}
	query, client := harness.QueryRequest("billing", "orders", 0), n.Dial()
	for surface, guess := range map[string]func(){
		"remoting": func() { require.Equal(t, remoting.NoPermission, client.Call(wrong.Sign(query)).Code) },
		"http":     func() { require.Equal(t, http.StatusUnauthorized, statusOf(t, n, wrong, "GET /v1/cluster")) },
	} {
		start := time.Now()
		for range 23 { // Ten are free on new connections, and ten on those that have been wrong.
			if guess(); time.Since(start) > time.Second {
				break
			}
		}
		require.Greater(t, time.Since(start), time.Second, surface)
	}
	require.Equal(t, "7", n.Dial().Succeed(operator.Sign(query)).Fields.Get("offset"))
	c.asOperator("group", "list").OK()
}

func TestARequestThatFindsTheLineFullIsNotJudged(t *testing.T) {
	t.Parallel()
	const connections = 100
	n, wrong := startLocked(t, 1).Nodes[0], auth.Credentials{AccessKey: "billing-app", SecretKey: "a guess"}
	ctx, cancel := context.WithCancel(t.Context())
	var guessing sync.WaitGroup
	statuses, codes := make(chan int, connections), make(chan remoting.Code, connections)
	for range connections {
		conn := n.Dial().Conn
		guessing.Go(func() {
			defer conn.Abort(nil) // Close would wait for a node that is not reading.
			if reply, err := conn.Call(ctx, wrong.Sign(harness.QueryRequest("billing", "orders", 0))); err == nil {
				codes <- reply.Code
			}
		})
		guessing.Go(func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodGet, n.URL("/v1/cluster"), nil)
			request.SetBasicAuth(wrong.AccessKey, string(wrong.SecretKey))
			if response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request); err == nil {
				statuses <- response.StatusCode
				response.Body.Close()
			}
		})
	}
	for status := 0; status != http.StatusServiceUnavailable; {
		select {
		case status = <-statuses:
		case <-time.After(harness.Patience):
			require.FailNow(t, "no request was turned away")
		}
	}
	for _, surface := range []string{"http", "remoting"} {
		awaitValue(t, true, func() bool {
			_, scrape := fetch(t, n, operator, "GET /metrics")
			return strings.Contains(scrape, `gantry_denied_requests_total{reason="throttled",surface="`+surface+`"}`)
		})
	}
	cancel()
	guessing.Wait()
	_, scrape := fetch(t, n, operator, "GET /metrics")
	judged, err := strconv.Atoi(regexp.MustCompile(`reason="unauthenticated",surface="remoting"\} (\d+)`).FindStringSubmatch(scrape)[1])
	require.NoError(t, err)
	require.LessOrEqual(t, len(codes), judged, "an offset query that was not judged gets no reply")
}
