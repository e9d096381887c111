package channels

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

func TestAskTakesOneWaitHoweverManyAreSilent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		clients := map[string]*testClient{}
		for i := range 90 {
			client := n.nodes()[i%3].join(channelOf(fmt.Sprint(i)))
			client.silent, clients[client.id] = i%2 == 0, client
		}
		elapse(time.Second)
		members, start := n.n1.Members(billing()), time.Now()
		answers := n.n1.Ask(t.Context(), members, Question{}, 2*time.Second)
		require.LessOrEqual(t, time.Since(start), 2*time.Second)
		require.Len(t, answers, len(clients))
		for i, answer := range answers {
			client := clients[members[i].ClientID]
			require.EqualValues(t, 1, client.calls.Load())
			require.Equal(t, client.silent, answer.Silent)
			require.Equal(t, !client.silent, answer.Remark == client.id)
		}
	})
}

func TestAskNamesANodeThatFreezesAndReturnsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n2.join(channelOf("a"))
		n.n3.join(channelOf("b"))
		elapse(time.Second)
		n.n2.frozen.Store(true)
		start := time.Now()
		answers := n.n1.Ask(t.Context(), n.n1.Members(billing()), Question{}, 2*time.Second)
		require.LessOrEqual(t, time.Since(start), 2*time.Second)
		require.Contains(t, answers[0].Missed, "node n2")
		require.Equal(t, Answer{Remark: "b"}, answers[1])
	})
}

func TestAskUsesTheNewestConnectionOnANodeThatAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		clients := []*testClient{n.n2.join(channelOf("a")), n.n3.join(channelOf("a")), n.n3.join(channelOf("a"))}
		elapse(time.Second)
		n.n1.Ask(t.Context(), n.n1.Members(billing(), "n2"), Question{}, time.Second)
		for i, calls := range []int32{0, 0, 1} {
			require.Equal(t, calls, clients[i].calls.Load())
		}
	})
}

func TestOneHugeAnswerDoesNotCostTheOthersOnItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n := newNetwork(t)
		n.n2.join(channelOf("huge")).body = make([]byte, remoting.MaxFrameSize-1024)
		n.n2.join(channelOf("small")).body = []byte("{}")
		elapse(time.Second)
		answers := n.n1.Ask(t.Context(), n.n1.Members(billing()), Question{}, time.Second)
		require.Contains(t, answers[0].Missed, "too large")
		require.Equal(t, Answer{Remark: "small", Body: []byte("{}")}, answers[1])
	})
}
