package remoting

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
)

func TestBurstsLoseNoBytesAndReturnTheirBuffers(t *testing.T) {
	data := make([]byte, 3*burstSize+17)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, wrap := range map[string]func(io.Reader) io.Reader{
		"whole": func(r io.Reader) io.Reader { return r }, "halves": iotest.HalfReader, "error with the last bytes": iotest.DataErrReader,
	} {
		budget := NewBudget(MaxFrameSize)
		require.NoError(t, iotest.TestReader(&burstReader{src: wrap(bytes.NewReader(data)), account: budget.open(nil)}, data), name)
		require.Zero(t, budget.bursts.Load(), name)
	}
}

func TestOnlySoManyConnectionsHoldABurst(t *testing.T) {
	budget, holders := NewBudget(MaxFrameSize), 0
	for range 2 * maxBursts {
		r := burstReader{src: bytes.NewReader(make([]byte, 100)), account: budget.open(nil), full: true}
		_, err := io.ReadFull(&r, make([]byte, 10))
		require.NoError(t, err)
		if r.buffer != nil {
			holders++
		}
	}
	require.Equal(t, maxBursts, holders)
}
