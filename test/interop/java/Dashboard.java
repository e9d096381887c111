import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;

import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.impl.factory.MQClientInstance;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** Makes the calls behind rocketmq-dashboard's pages for one topic and group. By default its VIP channel is on. */
@SuppressWarnings("deprecation") // It reads messages with the old pull consumer.
final class Dashboard extends Replay {
    private static final long LISTING_MILLIS = 10_000;
    private static final long ROUTE_PAUSE_MILLIS = 50;

    private final String nameServer;
    private final DefaultMQAdminExt admin = new DefaultMQAdminExt();
    private final DefaultMQPullConsumer puller = new DefaultMQPullConsumer(MixAll.TOOLS_CONSUMER_GROUP);
    private final DefaultMQProducer producer = new DefaultMQProducer(MixAll.SELF_TEST_PRODUCER_GROUP);

    private Dashboard(String nameServer) throws Exception {
        this.nameServer = nameServer;
        admin.setVipChannelEnabled(true);
        start(admin, nameServer);
        puller.setInstanceName(UUID.randomUUID().toString());
        puller.setNamesrvAddr(nameServer);
        puller.start();
        producer.setInstanceName(UUID.randomUUID().toString());
        producer.setNamesrvAddr(nameServer);
        producer.start();
    }

    static String replay(String nameServer, String topic, String group) throws Exception {
        Dashboard dashboard = new Dashboard(nameServer);
        try {
            dashboard.showCluster(topic, group);
            dashboard.showTopic(topic, group);
            dashboard.showGroup(topic, group);
            dashboard.showMessage(topic, group);
            dashboard.edit(group, "edited-" + UUID.randomUUID());
            return dashboard.toString();
        } finally {
            dashboard.producer.shutdown();
            dashboard.puller.shutdown();
            dashboard.admin.shutdown();
        }
    }

    private void showCluster(String topic, String group) throws Exception {
        for (var broker : new TreeMap<>(admin.examineBrokerClusterInfo().getBrokerAddrTable()).values()) {
            String name = broker.getBrokerName();
            for (var server : broker.getBrokerAddrs().entrySet()) {
                note("fetchBrokerRuntimeStats " + name + " " + server.getKey(),
                    () -> admin.fetchBrokerRuntimeStats(server.getValue()).getTable().get("brokerVersionDesc"));
            }
            String master = broker.selectBrokerAddr();
            var config = admin.getBrokerConfig(master);
            note("getBrokerConfig", () -> config.get("brokerName") + " " + config.get("brokerPermission") + " "
                + config.get("listenPort") + " " + config.get("flushDiskType"));
        }
        for (var broker : new TreeSet<>(admin.examineTopicRouteInfo(topic).getBrokerDatas())) {
            String name = broker.getBrokerName();
            String master = broker.selectBrokerAddr();
            note("getAllTopicConfig " + name,
                () -> admin.getAllTopicConfig(master, LISTING_MILLIS).getTopicConfigTable().get(topic));
            note("getAllSubscriptionGroup " + name, () -> admin.getAllSubscriptionGroup(master, LISTING_MILLIS)
                .getSubscriptionGroupTable().containsKey(group));
            note("viewBrokerStatsData " + name,
                () -> admin.viewBrokerStatsData(master, "TOPIC_PUT_NUMS", topic).getStatsDay() != null);
            note("examineTopicConfig " + name, () -> admin.examineTopicConfig(master, topic).getReadQueueNums());
        }
    }

    private void showTopic(String topic, String group) throws Exception {
        MQClientInstance client = producer.getDefaultMQProducerImpl().getmQClientFactory();
        note("getSystemTopicList",
            () -> client.getMQClientAPIImpl().getSystemTopicList(LISTING_MILLIS).getTopicList().contains("TBW102"));
        note("fetchAllTopicList", () -> admin.fetchAllTopicList().getTopicList().contains(topic));
        note("examineTopicRouteInfo", () -> new TreeSet<>(admin.examineTopicRouteInfo(topic).getQueueDatas()));
        note("examineTopicStats", () -> admin.examineTopicStats(topic).getOffsetTable().values().stream()
            .mapToLong(queue -> queue.getMaxOffset()).sum());
        note("queryTopicConsumeByWho", () -> admin.queryTopicConsumeByWho(topic).getGroupList().contains(group));
        note("getTopicClusterList", () -> admin.getTopicClusterList(topic));
        note("examineProducerConnectionInfo", () -> admin.examineProducerConnectionInfo("nobody", topic));
        note("dead letters", () -> admin.examineTopicRouteInfo(MixAll.getDLQTopic(group)));
    }

    private void showGroup(String topic, String group) throws Exception {
        note("examineConsumeStats", () -> admin.examineConsumeStats(group).computeTotalDiff());
        note("examineConsumeStats of a topic", () -> admin.examineConsumeStats(group, topic).getOffsetTable().size());
        for (var connection : admin.examineConsumerConnectionInfo(group).getConnectionSet()) {
            note("getConsumerRunningInfo", () -> admin.getConsumerRunningInfo(group, connection.getClientId(), false)
                .getMqTable().keySet().stream().filter(queue -> queue.getTopic().equals(topic)).count());
        }
    }

    private void showMessage(String topic, String group) throws Exception {
        MessageQueue queue = new TreeSet<>(puller.fetchSubscribeMessageQueues(topic)).first();
        MessageExt pulled = puller.pull(queue, "*", puller.searchOffset(queue, 0), 32).getMsgFoundList().get(0);
        note("queryMessage", () -> admin.queryMessage(topic, pulled.getKeys(), 64, 0, System.currentTimeMillis())
            .getMessageList().stream().map(Sender::text).toList());
        MessageExt message = admin.viewMessage(topic, pulled.getMsgId());
        note("messageTrackDetail", () -> admin.messageTrackDetail(message).stream()
            .filter(track -> track.getConsumerGroup().equals(group)).map(track -> track.getTrackType()).toList());
        for (var connection : admin.examineConsumerConnectionInfo(group).getConnectionSet()) {
            note("consumeMessageDirectly", () -> admin
                .consumeMessageDirectly(group, connection.getClientId(), topic, message.getMsgId()).getConsumeResult());
        }
    }

    /** 4.9 takes a cluster too. */
    private void deleteRoute(String topic) throws ReflectiveOperationException {
        final String name = "deleteTopicInNameServer";
        Set<String> addresses = Set.of(nameServer.split(";"));
        try {
            admin.getClass().getMethod(name, Set.class, String.class).invoke(admin, addresses, topic);
        } catch (NoSuchMethodException e) {
            admin.getClass().getMethod(name, Set.class, String.class, String.class)
                .invoke(admin, addresses, topic, null);
        }
    }

    /** Creates a topic and a group of one name, uses them, and deletes them. */
    private void edit(String like, String name) throws Exception {
        String master = new TreeMap<>(admin.examineBrokerClusterInfo().getBrokerAddrTable()).firstEntry().getValue()
            .selectBrokerAddr();
        admin.createAndUpdateTopicConfig(master, new TopicConfig(name, 1, 1, 6));
        var group = admin.getAllSubscriptionGroup(master, LISTING_MILLIS).getSubscriptionGroupTable().get(like);
        group.setGroupName(name);
        group.setRetryMaxTimes(3);
        admin.createAndUpdateSubscriptionGroupConfig(master, group);
        note("createAndUpdateSubscriptionGroupConfig",
            () -> admin.examineSubscriptionGroupConfig(master, name).getRetryMaxTimes());
        while (!admin.fetchAllTopicList().getTopicList().contains(name)) { // The Go test bounds this wait.
            Thread.sleep(ROUTE_PAUSE_MILLIS);
        }
        note("send", () -> producer.send(new Message(name, new byte[1])).getSendStatus());
        // It falls back on the old way for a group that is offline.
        note("resetOffsetByTimestamp", () -> {
            try {
                return admin.resetOffsetByTimestamp(name, name, 0, true).values();
            } catch (MQClientException e) {
                return admin.resetOffsetByTimestampOld(name, name, 0, true).stream()
                    .map(queue -> queue.getRollbackOffset()).toList();
            }
        });
        admin.deleteSubscriptionGroup(master, name, true);
        admin.deleteTopicInBroker(Set.of(master), name);
        deleteRoute(name);
        note("deleteSubscriptionGroup",
            () -> admin.getAllSubscriptionGroup(master, LISTING_MILLIS).getSubscriptionGroupTable().containsKey(name));
        note("deleteTopic", () -> admin.fetchAllTopicList().getTopicList().contains(name));
    }
}
