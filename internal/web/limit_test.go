package web

import (
	"container/list"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

type socket struct {
	net.Conn
	closed bool
}

func (s *socket) Close() error {
	s.closed = true
	return nil
}

func TestIdleSocketsMakeWayForNewOnesAndBusyOnesDoNot(t *testing.T) {
	c := connections{open: map[net.Conn]*list.Element{}}
	sockets := make([]socket, maxConnections+2)
	for i := range sockets {
		if c.track(&sockets[i], http.StateNew); i == 0 {
			c.track(&sockets[i], http.StateActive)
		}
	}
	for i := range sockets {
		require.Equal(t, i == 1 || i == 2, sockets[i].closed, "socket %d", i)
	}
	require.Len(t, c.open, maxConnections)
}

func TestARequestPastItsKindsLimitIsToldToComeBack(t *testing.T) {
	one, inner := make(slots, 1), httptest.NewRecorder()
	handler := one.limit(func(http.ResponseWriter, *http.Request) { one.limit(nil)(inner, nil) })
	handler(httptest.NewRecorder(), nil)
	require.Equal(t, http.StatusServiceUnavailable, inner.Code)
	require.Empty(t, one)
}
