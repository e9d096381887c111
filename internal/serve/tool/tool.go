// Package tool translates what mqadmin sends into the operations of package admin, and their
// results into a broker's replies. It decides nothing itself.
package tool

import (
	"strings"

	"github.com/gantrymq/gantry/admin"
	"github.com/gantrymq/gantry/admin/api"
	"github.com/gantrymq/gantry/internal/serve/session"
	"github.com/gantrymq/gantry/internal/words"
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// Session has the handlers that are the same on every kind of port.
type Session struct{ *session.Session }

func wireQueue(q api.Queue) body.MessageQueue {
	return body.MessageQueue{BrokerName: q.Broker, Topic: q.Topic, QueueID: q.ID}
}

func describePending(pending []api.Delivery) string {
	return words.List("still pending:", pending, func(d api.Delivery) string {
		return words.Sentences(strings.TrimSpace(d.Group+" "+d.Topic)+" on "+d.Broker, d.Problem)
	})
}

// configured says in the remark what has yet to reach an attached broker.
func configured(outcome admin.Configured, err error) (*remoting.Command, error) {
	return &remoting.Command{Code: remoting.Success, Remark: words.Sentences(append(outcome.Warnings, describePending(outcome.Pending))...)}, err
}
