import java.util.List;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.UUID;

import org.apache.rocketmq.client.consumer.DefaultMQPullConsumer;
import org.apache.rocketmq.common.MixAll;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** Makes the calls of rocketmq-exporter's collection tasks for one topic and group, with its default settings. */
@SuppressWarnings("deprecation") // It reads messages with the old pull consumer.
final class Exporter extends Replay {
    private static final long TIMEOUT_MILLIS = 5000;

    private final DefaultMQAdminExt admin;
    private final DefaultMQPullConsumer puller = new DefaultMQPullConsumer(MixAll.TOOLS_CONSUMER_GROUP);

    private Exporter(String nameServer) throws Exception {
        admin = start(new DefaultMQAdminExt(TIMEOUT_MILLIS), nameServer);
        puller.setInstanceName(UUID.randomUUID().toString());
        puller.setNamesrvAddr(nameServer);
        puller.start();
        puller.getDefaultMQPullConsumerImpl().getPullAPIWrapper().setConnectBrokerByUser(true);
    }

    static String replay(String nameServer, String topic, String group) throws Exception {
        Exporter exporter = new Exporter(nameServer);
        try {
            exporter.collectOffsets(topic, group);
            exporter.collectClients(group);
            exporter.collectBrokers(topic, group);
            return exporter.toString();
        } finally {
            exporter.puller.shutdown();
            exporter.admin.shutdown();
        }
    }

    private void collectOffsets(String topic, String group) throws Exception {
        note("fetchAllTopicList", () -> admin.fetchAllTopicList().getTopicList().contains(topic));
        note("examineTopicStats", () -> admin.examineTopicStats(topic).getOffsetTable().values().stream()
            .mapToLong(queue -> queue.getMaxOffset()).sum());
        note("queryTopicConsumeByWho", () -> admin.queryTopicConsumeByWho(topic).getGroupList().contains(group));
        for (var row : new TreeMap<>(admin.examineConsumeStats(group, topic).getOffsetTable()).entrySet()) {
            MessageQueue queue = row.getKey();
            long offset = row.getValue().getConsumerOffset();
            String name = queue.getBrokerName() + "/" + queue.getQueueId();
            note("examineConsumeStats " + name, () -> offset + " of " + row.getValue().getBrokerOffset());
            note("pull " + name, () -> puller.pull(queue, "*", offset, 1).getPullStatus());
        }
    }

    private void collectClients(String group) throws Exception {
        var connections = admin.examineConsumerConnectionInfo(group);
        note("examineConsumerConnectionInfo", () -> connections.getConnectionSet().size() + " "
            + connections.getMessageModel());
        for (var connection : connections.getConnectionSet()) {
            note("getConsumerRunningInfo", () -> new TreeSet<>(
                admin.getConsumerRunningInfo(group, connection.getClientId(), false).getStatusTable().keySet()));
        }
    }

    private void collectBrokers(String topic, String group) throws Exception {
        for (var broker : new TreeMap<>(admin.examineBrokerClusterInfo().getBrokerAddrTable()).values()) {
            String name = broker.getBrokerName();
            String master = broker.getBrokerAddrs().get(MixAll.MASTER_ID);
            note("slaves " + name, () -> broker.getBrokerAddrs().size() - 1);
            note("getAllProducerInfo " + name, () -> admin.getAllProducerInfo(master).getData() != null);
            note("fetchBrokerRuntimeStats " + name,
                () -> new TreeSet<>(admin.fetchBrokerRuntimeStats(master).getTable().keySet()));
        }
        for (var broker : new TreeSet<>(admin.examineTopicRouteInfo(topic).getBrokerDatas())) {
            String name = broker.getBrokerName();
            String master = broker.getBrokerAddrs().get(MixAll.MASTER_ID);
            for (String stats : List.of("BROKER_PUT_NUMS", "BROKER_GET_NUMS")) {
                noteStats(name, master, stats, broker.getCluster());
            }
            for (String stats : List.of("TOPIC_PUT_NUMS", "TOPIC_PUT_SIZE")) {
                noteStats(name, master, stats, topic);
            }
            for (String stats : List.of("GROUP_GET_NUMS", "GROUP_GET_SIZE", "SNDBCK_PUT_NUMS")) {
                noteStats(name, master, stats, topic + "@" + group);
            }
        }
    }

    private void noteStats(String name, String master, String stats, String key) throws Exception {
        note("viewBrokerStatsData " + name + " " + stats,
            () -> admin.viewBrokerStatsData(master, stats, key).getStatsMinute() != null);
    }
}
