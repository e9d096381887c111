package remoting

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func goCall(c *Conn, req *Command, timeout time.Duration) <-chan callResult {
	result := make(chan callResult, 1)
	c.Go(req, timeout, func(reply *Command, err error) { result <- callResult{reply, err} })
	return result
}

func TestGoSendsInOrderAndPairsTheReplies(t *testing.T) {
	in, options := newInbox()
	client := clientOf(t, options)
	var results []<-chan callResult
	for i := range 10 {
		results = append(results, goCall(client, &Command{Remark: fmt.Sprint(i)}, time.Minute))
	}
	for i, result := range results {
		request := <-in
		require.Equal(t, fmt.Sprint(i), request.Remark)
		echo(request)
		require.Equal(t, fmt.Sprint(i), (<-result).reply.Remark)
	}
}

func TestGoSaysWhetherTheRequestMayHaveArrived(t *testing.T) {
	in, options := newInbox()
	client := clientOf(t, options)
	requireOnly(t, (<-goCall(client, &Command{}, time.Millisecond)).err, ErrTimeout)
	<-in
	pending := goCall(client, &Command{}, time.Minute)
	<-in
	client.Close()
	requireOnly(t, (<-pending).err, ErrClosed)
	requireOnly(t, (<-goCall(client, &Command{}, time.Minute)).err, ErrNotSent)
}
