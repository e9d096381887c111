//go:build interop

package interop

import (
	"os/exec"
	"testing"
	"time"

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

func TestGRPCSmoke(t *testing.T) {
	t.Parallel()
	start := time.Now()
	f := startFarmWith(t, v5, append(liteSettings, patientBroker...), brokerName)
	t.Log("farm", time.Since(start))
	proxy := f.startProxy(t, f.nameServer)
	t.Log("proxy", time.Since(start))

	members := func(t *testing.T, group string) *remoting.Command {
		t.Helper()
		return callOnce(t, proxy.Addr, request(remoting.GetConsumerConnections, "consumerGroup", group))
	}
	scenario := func(name string, fifo bool, fault string, settings ...string) func(*testing.T) {
		return func(t *testing.T) {
			t.Helper()
			messageType, how := "NORMAL", "normal"
			if fifo {
				messageType, how = "FIFO", "ordered"
			}
			f.createTypedTopic(t, name, 4, messageType)
			g := popGroup{name: name + "-g", fifo: fifo, retries: 1}
			if fault != "fail" {
				g.retries = 100
			}
			f.createPopGroup(t, g)
			begun := time.Now()
			consumer := startConsumer(t, grpcDriver, proxy.Endpoint, name, g.name, append(settings, fault+"=7")...)
			t.Log("started", time.Since(begun))
			startProducer(t, grpcDriver, proxy.Endpoint, name).send(t, how, 0, 8)
			if fault == "stuck" {
				awaitReceived(t, span(0, 7), consumer)
				consumer.must(t, "mend")
			}
			if fault == "hang" {
				awaitReceived(t, []int{7}, consumer)
			} else {
				awaitReceived(t, span(0, 8), consumer)
			}
			t.Log("received", time.Since(begun))
			if fault == "fail" {
				await(t, "7 is a dead letter", func() bool {
					return number(callOnce(t, f.broker(brokerName).Addr, request(remoting.GetMaxOffset, "topic", "%DLQ%"+g.name, "queueId", 0)), "offset") == 1
				})
				t.Log("dead", time.Since(begun))
				if got := received(t, consumer); len(got) < 9 {
					t.Errorf("7 was not retried: %v", got)
				}
			}
			t.Log(consumer.receipts(t), string(members(t, g.name).Body))
			begun = time.Now()
			consumer.stop(t)
			reply := members(t, g.name)
			t.Log("stopped", time.Since(begun), reply.Code, string(reply.Body))
		}
	}
	together(t, map[string]func(*testing.T){
		"push":        scenario("push", false, "fail"),
		"push FIFO":   scenario("push-fifo", true, "fail"),
		"simple":      scenario("simple", false, "fail", "simple=true"),
		"simple FIFO": scenario("simple-fifo", true, "fail", "simple=true"),
		"stuck":       scenario("stuck", true, "stuck"),
		"hang":        scenario("hang", false, "hang"),
		"lite": func(t *testing.T) {
			t.Helper()
			f.createTypedTopic(t, "lite", 4, "LITE")
			f.createPopGroup(t, popGroup{name: "lite-g", retries: 1, liteTopic: "lite"})
			consumer := startConsumer(t, grpcDriver, proxy.Endpoint, "lite", "lite-g", "lite=l0,l2")
			startProducer(t, grpcDriver, proxy.Endpoint, "lite").send(t, "lite", 0, 4)
			awaitReceived(t, []int{0, 2}, consumer)
			t.Log(consumer.receipts(t), string(members(t, "lite-g").Body))
		},
		"remoting": func(t *testing.T) {
			t.Helper()
			f.createTypedTopic(t, "remoting", 4, "NORMAL")
			f.createPopGroup(t, popGroup{name: "remoting-g", retries: 1})
			consumer := startConsumer(t, java5, proxy.Addr, "remoting", "remoting-g")
			startProducer(t, java5, proxy.Addr, "remoting").send(t, "normal", 0, 8)
			awaitReceived(t, span(0, 8), consumer)
			t.Log(string(members(t, "remoting-g").Body))
		},
	})
}
