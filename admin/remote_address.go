package admin

import (
	"github.com/gantrymq/gantry/remoting"
	"github.com/gantrymq/gantry/remoting/body"
)

// refusesMisaddressed fails a request that names another broker than its port stands for.
// A broker ignores the name, and would carry the request out on its own queues.
func (s *session) refusesMisaddressed(request *remoting.Request) bool {
	other := otherBrokerIn(&request.Command, s.broker)
	if other == "" && s.link != nil { // Standalone, locks are kept under the name that they give.
		other = otherBrokerLocked(&request.Command, s.broker)
	}
	if other != "" {
		s.fail(request, failure(remoting.NoPermission, "the request is for broker %.200q, but this port serves %s; get the route again", other, s.broker))
	}
	return other != ""
}

func otherBrokerIn(request *remoting.Command, own string) string {
	for _, field := range request.Fields {
		// "n" is the short form in the headers of sends.
		if named := field.Key == "bname" || field.Key == "brokerName" || field.Key == "n"; named && field.Value != own && field.Value != "" {
			return field.Value
		}
	}
	return ""
}

func otherBrokerLocked(request *remoting.Command, own string) string {
	if request.Code == remoting.LockQueues || request.Code == remoting.UnlockQueues {
		var locks body.LockRequest
		_ = remoting.UnmarshalBody(request.Body, &locks) // Whoever serves it reports a faulty body.
		for _, queue := range locks.Queues {
			if queue.BrokerName != own && queue.BrokerName != "" {
				return queue.BrokerName
			}
		}
	}
	return ""
}
