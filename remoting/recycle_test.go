package remoting

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARecycledBodyLeavesNothingInTheNext(t *testing.T) {
	server := startServer(t, listen(t), ServerOptions{Options: serving(echo)})
	client, err := Dial(t.Context(), server.listener.Addr().String(), Options{RecycleBodies: true})
	require.NoError(t, err)
	defer client.Close()
	var kept []*Command
	sizes := []int{0, 1, 2048, 2049, 8192, 5000, 8193, 1 << 20, 600 << 10, 1<<20 + 1}
	for i, size := range slices.Concat(sizes, sizes) {
		sent := bytes.Repeat([]byte{byte(i)}, size)
		reply, err := client.Call(t.Context(), &Command{Body: sent})
		require.NoError(t, err)
		require.True(t, bytes.Equal(sent, reply.Body), "%d bytes", size)
		if i%3 == 0 {
			kept = append(kept, reply)
		} else {
			reply.Recycle()
		}
	}
	for i, reply := range kept {
		require.Equal(t, len(reply.Body), bytes.Count(reply.Body, []byte{byte(3 * i)}), "one that was kept has been overwritten")
	}
}
