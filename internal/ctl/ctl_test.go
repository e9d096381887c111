package ctl

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// replies are a fake node's answers, by method and path.
type replies map[string]any

type received struct {
	query url.Values
	body  string
}

// outcome is what a command printed, with runs of spaces as one, and what it sent.
type outcome struct {
	code     int
	out, err string
	requests []received
}

func run(t *testing.T, answers replies, args ...string) (o outcome) {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	for pattern, reply := range answers {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			o.requests = append(o.requests, received{r.URL.Query(), string(body)})
			assert.NoError(t, json.NewEncoder(w).Encode(reply))
		})
	}
	server := httptest.NewServer(mux)
	t.Setenv("GANTRY_ENDPOINTS", server.URL)
	var out, err strings.Builder
	code := Run(t.Context(), args, Streams{In: strings.NewReader(""), Out: &out, Err: &err})
	server.Close()
	o.code, o.err = code, err.String()
	for line := range strings.Lines(out.String()) {
		o.out += strings.Join(strings.Fields(line), " ") + "\n"
	}
	return o
}
