//go:build interop

package interop

import (
	"os/exec"
	"testing"

	"github.com/gantrymq/gantry/remoting"
)

// grpcDriver runs the official Java gRPC client, which takes a proxy's Endpoint in place of
// a name server. grpc/GrpcSender.java and grpc/GrpcReceiver.java say what it can do.
var grpcDriver = &driver{name: "grpc", command: func(home string) (*exec.Cmd, error) {
	jvm := v5.jvm()
	jvm.ClassPath = cached("grpc", "classes") + ":" + cached("grpc", "lib", "*")
	return jvm.Command(home, "GrpcDriver")
}}

// liteSettings let a broker serve lite topics.
var liteSettings = []string{"enableLmq=true", "enableMultiDispatch=true"}

// createTypedTopic is createTopic with a message.type, such as NORMAL, FIFO or LITE.
func (f *farm) createTypedTopic(t *testing.T, topic string, queues int, messageType string) {
	t.Helper()
	for _, b := range f.masters {
		succeed(t, b.Addr, request(remoting.UpdateTopic, "topic", topic, "defaultTopic", "TBW102",
			"readQueueNums", queues, "writeQueueNums", queues, "perm", 6, "topicFilterType", "SINGLE_TAG",
			"attributes", "+message.type="+messageType))
		f.registry.AwaitRoute(t, topic, b.Addr)
	}
}

// popGroup is a group of gRPC consumers.
type popGroup struct {
	name    string
	fifo    bool
	retries int
	// liteTopic is the topic of type LITE that a group of lite consumers is bound to.
	liteTopic string
}

// createPopGroup creates a group on every master. Its push consumers retry after 1 s.
func (f *farm) createPopGroup(t *testing.T, g popGroup) {
	t.Helper()
	config := object{
		"groupName": g.name, "consumeMessageOrderly": g.fifo, "retryMaxTimes": g.retries,
		"groupRetryPolicy": object{"type": "CUSTOMIZED", "customizedRetryPolicy": object{"next": []int{1000}}},
	}
	if g.liteTopic != "" {
		config["attributes"] = object{"+lite.bind.topic": g.liteTopic}
	}
	for _, b := range f.masters {
		succeed(t, b.Addr, withBody(request(remoting.UpdateGroup), config))
	}
}
