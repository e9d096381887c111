package console

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func ask(method, target, etag string) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, target, nil), httptest.NewRecorder()
	request.Header.Set("If-None-Match", etag)
	Handler().ServeHTTP(reply, request)
	return reply
}

func TestFilesComeWithTheirTypeAndThePolicy(t *testing.T) {
	for target, media := range map[string]string{"/": "text/html", "/views/group.js": "text/javascript", "/console.css": "text/css", "/logo.svg": "image/svg+xml"} {
		reply := ask(http.MethodGet, target, "")
		require.Equal(t, http.StatusOK, reply.Code, target)
		require.Contains(t, reply.Header().Get("Content-Type"), media)
		require.Equal(t, "nosniff", reply.Header().Get("X-Content-Type-Options"))
		require.Contains(t, reply.Header().Get("Content-Security-Policy"), "frame-ancestors 'none'")
		require.NotContains(t, reply.Header().Get("Content-Security-Policy"), "unsafe")
		require.Equal(t, http.StatusNotModified, ask(http.MethodGet, target, reply.Header().Get("ETag")).Code)
	}
}

func TestNothingElseIsServed(t *testing.T) {
	for _, target := range []string{"/views", "/views/", "/../console.go", "/missing.js"} {
		require.Equal(t, http.StatusNotFound, ask(http.MethodGet, target, "").Code, target)
	}
	require.Equal(t, http.StatusMethodNotAllowed, ask(http.MethodPost, "/", "").Code)
}
