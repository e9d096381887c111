package simulator

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
	"github.com/gantrymq/gantry/remoting/fastjson"
)

// How long a broker waits for a consumer.
const (
	statusTimeout = 5 * time.Second
	callTimeout   = 10 * time.Second
)

// ask sends a request to a client, and runs done in the process that took x.
func (r *Replica) ask(x *exchange, conn *remoting.Conn, request *remoting.Command, timeout time.Duration, done func(*remoting.Command, error)) {
	r.cluster.tasks.Go(func() { // Go may call back at once, and the callback needs the lock.
		conn.Go(request, timeout, func(reply *remoting.Command, err error) { x.resume(func() { done(reply, err) }) })
	})
}

func (r *Replica) runningInfo(x *exchange) *remoting.Command {
	return r.callConsumer(x, &remoting.Command{Code: x.Code, Fields: x.Fields, Body: x.Body})
}

func (r *Replica) consumeDirectly(x *exchange) *remoting.Command {
	const offsetDigits = 16
	id := x.Fields.Get("msgId")
	physical, err := strconv.ParseInt(id[max(0, len(id)-offsetDigits):], 16, 64)
	m := r.store.find(physical)
	if err != nil || m == nil {
		return refusal(remoting.SystemError, "no message has the id %s", id)
	}
	fields := slices.DeleteFunc(slices.Clone(x.Fields), func(f remoting.Field) bool { return f.Key == "brokerName" })
	if r.version == V5 {
		if group, found := r.findGroup(x.Group()); found {
			fields = append(fields, field("groupSysFlag", group.SysFlag))
		}
	}
	return r.callConsumer(x, &remoting.Command{Code: x.Code, Fields: append(fields, field("brokerName", r.cfg.Name)), Body: m.appendRecord(nil)})
}

// callConsumer passes on every header field, the caller's key and signature included.
func (r *Replica) callConsumer(x *exchange, request *remoting.Command) *remoting.Command {
	group, id := x.Group(), x.Fields.Get("clientId")
	if online := r.clients.consumers[group]; online != nil {
		for conn, member := range online.members {
			if member.ClientID != id {
				continue
			}
			r.ask(x, conn, request, callTimeout, func(reply *remoting.Command, err error) {
				if errors.Is(err, remoting.ErrTimeout) {
					reply = refusal(remoting.ConsumeTimeout, "consumer <%s> <%s> Timeout", group, id)
				} else if err != nil {
					reply = refusal(remoting.SystemError, "invoke consumer <%s> <%s> Exception: %v", group, id, err)
				}
				x.answer(reply)
			})
			return nil
		}
	}
	return refusal(remoting.SystemError, "The Consumer <%s> <%s> not online", group, id)
}

// consumerStatus leaves out the members that do not answer.
func (r *Replica) consumerStatus(x *exchange) *remoting.Command {
	online := r.clients.consumers[x.Group()]
	if online == nil {
		return refusal(remoting.SystemError, "No Any Consumer online in the consumer group: [%s]", x.Group())
	}
	request := &remoting.Command{Code: remoting.GetClientConsumerStatus, Fields: remoting.Fields{field("topic", x.Topic()), field("group", x.Group())}}
	status, waiting := body.ConsumerStatus{Clients: map[string]body.QueueOffsets{}}, 0
	for conn, member := range online.members {
		if wanted := x.Fields.Get("clientAddr"); wanted != "" && wanted != member.ClientID {
			continue
		}
		waiting++
		r.ask(x, conn, request, statusTimeout, func(reply *remoting.Command, err error) {
			var own body.ConsumerStatus
			if err == nil && reply.Code == remoting.Success && fastjson.Unmarshal(reply.Body, &own) == nil {
				status.Clients[member.ClientID] = own.Queues
			}
			if waiting--; waiting == 0 {
				x.answer(withBody(status))
			}
		})
	}
	if waiting == 0 {
		return withBody(status)
	}
	return nil
}
