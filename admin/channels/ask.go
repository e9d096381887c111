package channels

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/remoting"
)

const methodAsk cluster.Method[askRequest, []Answer] = "channels-ask"

// relayAllowance is the part of a wait kept for a peer's reply to get back.
const relayAllowance = 300 * time.Millisecond

// maxRelayedBytes leaves the rest of a frame to the answers' other fields.
const maxRelayedBytes = remoting.MaxFrameSize * 3 / 4

// Question is a request for a client.
type Question struct {
	Code   remoting.Code   `json:"code"`
	Fields remoting.Fields `json:"fields"`
	Body   []byte          `json:"body,omitempty"`
	Oneway bool            `json:"oneway,omitempty"`
}

// Answer is a client's reply, or the reason why there is none.
type Answer struct {
	Code   remoting.Code `json:"code"`
	Remark string        `json:"remark,omitempty"`
	Body   []byte        `json:"body,omitempty"`
	// Missed says why the client gave no reply.
	Missed string `json:"missed,omitempty"`
	// Silent means that it was asked, and time ran out.
	Silent bool `json:"silent,omitempty"`
}

type askRequest struct {
	Keys     []Key         `json:"keys"`
	Question Question      `json:"question"`
	Wait     time.Duration `json:"wait"`
}

// Ask puts a question to each member once, all in parallel, through the node that
// holds its connection. The answers are in the members' order, and come within wait.
func (r *Registry) Ask(ctx context.Context, members Members, question Question, wait time.Duration) []Answer {
	ctx, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	answers := make([]Answer, len(members))
	byNode := map[string][]int{}
	for i, member := range members {
		if member.LostAt != "" {
			answers[i].Missed = "it lost its connection to node " + member.LostAt
		} else {
			byNode[member.Node] = append(byNode[member.Node], i)
		}
	}
	var asking sync.WaitGroup
	for node, positions := range byNode {
		request := askRequest{Question: question, Wait: wait - relayAllowance}
		for _, i := range positions {
			request.Keys = append(request.Keys, members[i].Key)
		}
		asking.Go(func() {
			replies, err := r.askNode(ctx, node, request)
			for n, i := range positions {
				if err == nil && n < len(replies) {
					answers[i] = replies[n]
				} else {
					answers[i].Missed = fmt.Sprintf("node %s did not answer: %v", node, err)
				}
			}
		})
	}
	asking.Wait()
	return answers
}

func (r *Registry) askNode(ctx context.Context, node string, request askRequest) ([]Answer, error) {
	if node == r.self {
		return r.serveAsk(ctx, request)
	}
	r.mu.Lock()
	peer := r.peers[node]
	r.mu.Unlock()
	if peer == nil {
		return nil, errors.New("it is no longer a member")
	}
	return methodAsk.Call(ctx, r.cfg.Transport, peer.member, request)
}

// relayAsk gives up the largest answers if all would not fit in one reply, so that
// one client cannot cost the others theirs.
func (r *Registry) relayAsk(ctx context.Context, request askRequest) ([]Answer, error) {
	answers, err := r.serveAsk(ctx, request)
	bySize := make([]*Answer, len(answers))
	for i := range answers {
		bySize[i] = &answers[i]
	}
	slices.SortFunc(bySize, func(a, b *Answer) int { return a.relayedSize() - b.relayedSize() })
	room := maxRelayedBytes
	for _, answer := range bySize {
		if room -= answer.relayedSize(); room < 0 {
			*answer = Answer{Missed: "its answer is too large to pass between nodes"}
		}
	}
	return answers, err
}

// relayedSize allows for base64 and for JSON's longest escape.
func (a *Answer) relayedSize() int { return len(a.Body)*4/3 + len(a.Remark)*6 }

func (r *Registry) serveAsk(ctx context.Context, request askRequest) ([]Answer, error) {
	ctx, cancel := context.WithTimeout(ctx, request.Wait)
	defer cancel()
	answers := make([]Answer, len(request.Keys))
	var asking sync.WaitGroup
	r.mu.Lock()
	for i, key := range request.Keys {
		if own := r.own[key]; own != nil && own.conn != nil {
			asking.Go(func() { answers[i] = askClient(ctx, own.conn, request.Question) })
		} else {
			answers[i].Missed = "it has disconnected"
		}
	}
	r.mu.Unlock()
	asking.Wait()
	return answers, nil
}

func askClient(ctx context.Context, conn Conn, q Question) Answer {
	request, reply := &remoting.Command{Code: q.Code, Fields: q.Fields, Body: q.Body}, &remoting.Command{}
	var err error
	if q.Oneway {
		err = conn.Send(request)
	} else {
		reply, err = conn.Call(ctx, request)
	}
	switch {
	case err == nil:
		return Answer{Code: reply.Code, Remark: reply.Remark, Body: reply.Body}
	case errors.Is(err, remoting.ErrTimeout):
		return Answer{Missed: "it did not answer in time", Silent: true}
	default:
		return Answer{Missed: err.Error()}
	}
}
