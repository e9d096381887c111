//go:build !linux

package remoting

import "net"

func limitUnsent(net.Conn) {}
