package record

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"io"
	"net/netip"
	"slices"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
)

// stored has an IPv6 born host, and a topic whose length takes two bytes.
func stored(body []byte) []byte {
	const properties = "KEYS\x01a  b\x02RETRY_TOPIC\x01orders\x02unpaired"
	order := binary.BigEndian
	data := order.AppendUint32(make([]byte, 4), longTopicMagic)
	data = order.AppendUint32(order.AppendUint64(order.AppendUint64(append(data, make([]byte, 12)...), 7), 0xABC), bornHostIPv6)
	data = append(order.AppendUint64(data, 1), make([]byte, 20)...)
	data = order.AppendUint32(append(order.AppendUint64(data, 2), 10, 0, 0, 1), 10911)
	data = append(order.AppendUint32(order.AppendUint64(order.AppendUint32(data, 3), 0), uint32(len(body))), body...)
	data = append(order.AppendUint16(append(order.AppendUint16(data, 6), "%DLQ%g"...), uint16(len(properties))), properties...)
	order.PutUint32(data, uint32(len(data)))
	return data
}

func TestRecordsAreReadWholeOrRefused(t *testing.T) {
	one := stored([]byte("hello"))
	all, err := ReadAll(slices.Concat(one, one))
	require.NoError(t, err)
	require.Len(t, all, 2)
	r := all[1]
	require.Equal(t, []any{int64(7), int32(3), "hello", "%DLQ%g", "orders", []string{"a", "b"}, "0A00000100002A9F0000000000000ABC"},
		[]any{r.Offset, r.ReconsumeTimes, string(r.Body), r.Topic, r.OriginTopic(), r.Keys(), r.ID()})
	for size := 1; size < len(one); size++ {
		_, err := ReadAll(one[:size])
		require.ErrorIs(t, err, ErrDamaged, "cut to %d bytes", size)
	}
}

func TestABodyIsDecompressedUpToItsBoundAndNoFurther(t *testing.T) {
	plain := bytes.Repeat([]byte("z"), 8<<20)
	for method, pack := range map[uint32]func(io.Writer) io.WriteCloser{
		0: func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		1: func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
		2: func(w io.Writer) io.WriteCloser {
			packer, _ := zstd.NewWriter(w)
			return packer
		},
	} {
		var packed bytes.Buffer
		w := pack(&packed)
		_, err := w.Write(plain)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		r := Record{Head: Head{SysFlag: method<<8 | 1}, Body: packed.Bytes()}
		body, err := r.Unpacked(len(plain))
		require.NoError(t, err)
		require.True(t, bytes.Equal(plain, body), r.Compression())
		_, err = r.Unpacked(len(plain) - 1)
		require.Error(t, err, r.Compression())
		r.Body = r.Body[:len(r.Body)/2]
		_, err = r.Unpacked(len(plain))
		require.ErrorContains(t, err, "is not valid", r.Compression())
	}
}

func FuzzAnyRecordsCanBeReadOrRefused(f *testing.F) {
	f.Add(stored([]byte("hello")))
	f.Fuzz(func(t *testing.T, data []byte) {
		all, _ := ReadAll(data)
		if last, whole := Last(data); len(all) > 0 {
			require.True(t, whole)
			require.Equal(t, all[len(all)-1].Head, last)
		}
	})
}

func TestAnotherStoreHostLeavesTheRestOfEachRecord(t *testing.T) {
	records := slices.Concat(stored([]byte("one")), stored([]byte("another")))
	want, err := ReadAll(records)
	require.NoError(t, err)
	for _, address := range []string{"10.1.2.3:9902", "[fd00::7]:9903", "[fd00::8]:1", "10.0.0.1:10911"} {
		host := netip.MustParseAddrPort(address)
		records, err = WithStoreHost(records, host)
		require.NoError(t, err)
		got, err := ReadAll(records)
		require.NoError(t, err)
		require.Len(t, got, len(want))
		for i, r := range got {
			require.Equal(t, host, r.StoreHost)
			r.StoreHost, r.SysFlag = want[i].StoreHost, r.SysFlag&^storeHostIPv6
			require.Equal(t, want[i], r)
		}
	}
	_, err = WithStoreHost(records[:smallest], netip.AddrPort{})
	require.ErrorIs(t, err, ErrDamaged)
}
