package remoting

import (
	"net"
	"syscall"
)

const (
	tcpNotSentLowat = 25 // TCP_NOTSENT_LOWAT, which package syscall lacks.
	maxUnsentBytes  = 32 << 10
)

// limitUnsent keeps unread replies where the Budget sees them: the kernel would take
// megabytes for each socket. Bytes on the wire are not limited. It is best effort.
func limitUnsent(nc net.Conn) {
	socket, ok := nc.(syscall.Conn)
	if !ok {
		return
	}
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			_ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, tcpNotSentLowat, maxUnsentBytes)
		})
	}
}
