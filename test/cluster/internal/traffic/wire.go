package traffic

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/gantrymq/gantry/cluster"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
	"github.com/gantrymq/gantry/test/cluster/internal/model"
	"github.com/gantrymq/gantry/test/harness"
)

func messageQueue(queue int) body.MessageQueue {
	return body.MessageQueue{BrokerName: "broker-a", Topic: Topic, QueueID: int32(queue)}
}

func encode(shard int, r model.Request) *remoting.Command {
	group := groupName(shard, r.Group)
	switch r.Kind {
	case model.Commit:
		return harness.CommitRequest(group, Topic, r.Queue, r.Offset)
	case model.Reset: // Without a queue it goes by the timestamp, which lies before offset 0.
		return harness.Request(remoting.ResetOffset, "group", group, "topic", Topic, "timestamp", 0, "isForce", true, "queueId", r.Queue, "offset", r.Offset)
	case model.Clone:
		return harness.Request(remoting.CloneGroupOffset, "srcGroup", groupName(shard, r.Source), "destGroup", group, "topic", Topic, "offline", true)
	case model.Delete:
		return harness.Request(remoting.DeleteGroup, "groupName", group, "cleanOffset", true)
	case model.Lock:
		return withBody(remoting.LockQueues, lockRequest(shard, r.Owner))
	case model.Unlock:
		return withBody(remoting.UnlockQueues, lockRequest(shard, r.Owner))
	case model.Query:
		return harness.QueryRequest(group, Topic, r.Queue)
	default:
		return harness.Request(remoting.GetConsumeStats, "consumerGroup", group, "topic", Topic)
	}
}

func lockRequest(shard int, owner string) body.LockRequest {
	return body.LockRequest{ClientID: owner, Group: fmt.Sprintf("shard-%d-lock", shard), Queues: []body.MessageQueue{messageQueue(0)}}
}

func withBody[Body body.LockRequest | body.Heartbeat | body.ConsumerStatus](code remoting.Code, content Body) *remoting.Command {
	data, err := fastjson.Marshal(content)
	if err != nil {
		panic(err) // Any value of these types can be written.
	}
	return &remoting.Command{Code: code, Body: data}
}

// decode returns an error for a reply that the request must never get.
func decode(r model.Request, reply *remoting.Command) (model.Reply, error) {
	says := func(text string) bool {
		return reply.Code == remoting.SystemError && strings.Contains(reply.Remark, text)
	}
	switch {
	case reply.Code == remoting.Success:
		return decodeSuccess(r, reply)
	case r.Kind == model.Query && reply.Code == remoting.QueryNotFound:
		return model.Reply{Outcome: model.Done, Seen: model.Initial().Offsets}, nil
	case r.Kind == model.Query: // Java 4 would take any failure for "no offset".
	case r.Kind == model.Reset && reply.Code == remoting.GroupNotExist, r.Kind == model.Clone && says("nothing to clone"):
		return model.Reply{Outcome: model.Refused}, nil
	case reply.Code == remoting.SystemBusy:
		return model.Reply{Outcome: model.NotDone}, nil
	case says(cluster.ErrOutcomeUnknown.Error()):
		return model.Reply{Outcome: model.Unknown}, nil
	}
	return model.Reply{Outcome: model.Unknown}, fmt.Errorf("code %d: %s", reply.Code, reply.Remark)
}

func decodeSuccess(r model.Request, reply *remoting.Command) (_ model.Reply, err error) {
	decoded := model.Reply{Outcome: model.Done}
	switch r.Kind {
	case model.Query:
		decoded.Seen[r.Group][r.Queue], err = strconv.ParseInt(reply.Fields.Get("offset"), 10, 64)
	case model.Progress:
		var stats body.ConsumeStats
		err = fastjson.Unmarshal(reply.Body, &stats)
		for queue := range model.Queues {
			decoded.Seen[r.Group][queue] = stats.Queues[messageQueue(queue)].Consumed
		}
	case model.Lock:
		var locks body.LockReply
		if err = fastjson.Unmarshal(reply.Body, &locks); len(locks.Granted) == 0 {
			decoded.Outcome = model.Refused
		}
	default:
	}
	return decoded, err
}
