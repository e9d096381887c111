//go:build interop

package interop

import (
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gantrymq/gantry/remoting"
)

const vipChannel = "-Dcom.rocketmq.sendMessageWithVIPChannel=true"

var vipLibraries = map[release]*driver{v4: javaDriver("java4-vip", v4, vipChannel), v5: javaDriver("java5-vip", v5, vipChannel)}

func vipOf(addr string) string {
	parsed := netip.MustParseAddrPort(addr)
	return netip.AddrPortFrom(parsed.Addr(), parsed.Port()-2).String()
}

func (d *deployment) servesTheVIPChannel(t *testing.T) {
	d.newFeed(t, "doomed")
	succeed(t, vipOf(d.relayFor(t, brokerC)), request(remoting.DeleteTopicInBroker, "topic", "doomed"))
	await(t, "the topic is gone from "+brokerC, func() bool {
		require.Contains(t, d.broker(brokerA).target().tables(t).topics.Topics, "doomed")
		_, kept := d.broker(brokerC).target().tables(t).topics.Topics["doomed"]
		return !kept
	})
	refused := callOnce(t, d.relayFor(t, brokerA), request(remoting.DeleteTopicInBroker, "topic", "doomed", "bname", brokerB))
	require.Equal(t, remoting.NoPermission, refused.Code, refused.Remark)

	const count = 24
	f, library := d.newFeed(t, "express"), vipLibraries[d.release]
	consumer := f.consume(t, library, d.gantry, "readers", "orderly=true")
	takers := startProducer(t, library, d.gantry, f.topic).send(t, "ordered", 0, count)
	awaitReceived(t, span(0, count), consumer)
	for _, r := range consumer.receipts(t) {
		require.Contains(t, r.queue, takers[r.number]+"/")
	}
	f.awaitCommitted(t, count, consumer)

	d.cluster.Ctl("offset", "reset", consumer.group, "--topic", f.topic, "--to-earliest", "--yes").OK()
	await(t, "every message has come again", func() bool { return len(consumer.receipts(t)) >= 2*count })
	f.awaitCommitted(t, count, consumer)
}
