package record

import (
	"encoding/binary"
	"net/netip"
)

// sysFlagAt is where a record has its system flags.
const sysFlagAt = 36

// WithStoreHost returns a copy of some records in which each names another store host. No checksum that a client reads covers it.
func WithStoreHost(records []byte, host netip.AddrPort) (copied []byte, _ error) {
	ip := host.Addr().Unmap()
	for len(records) > 0 {
		size := sizeOf(records)
		c := cursor{rest: records[:size]}
		head, _ := c.head()
		if c.short {
			return nil, ErrDamaged
		}
		oldSize, flags := 4+4, head.SysFlag&^storeHostIPv6
		if head.SysFlag != flags {
			oldSize = 16 + 4
		}
		if ip.Is6() {
			flags |= storeHostIPv6
		}
		start := len(copied)
		copied = append(copied, records[:size-len(c.rest)-oldSize]...)
		copied = binary.BigEndian.AppendUint32(append(copied, ip.AsSlice()...), uint32(host.Port()))
		copied = append(copied, c.rest...)
		binary.BigEndian.PutUint32(copied[start:], uint32(len(copied)-start))
		binary.BigEndian.PutUint32(copied[start+sysFlagAt:], flags)
		records = records[size:]
	}
	return copied, nil
}
