import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultLitePullConsumer;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageQueue;

/** The running consumers and producers, by instance name. Each has its own client id and connections. */
final class Clients {
    private static final int ROUTE_MILLIS = 3000;
    private static final int COMMIT_MILLIS = 1000;
    /** Longer than the commit period, as by default, so a new connection commits before it says who it is. */
    private static final int HEARTBEAT_MILLIS = 5000;
    /** Longer than the commit period too, so a fetched message always waits through a commit. */
    private static final long POLL_MILLIS = 1500;
    /** A cold JVM that starts many clients at once can use up the default 3 s by itself. */
    private static final int CALL_MILLIS = 15_000;
    private static final long SEND_MILLIS = 30_000;

    private final Map<String, Client> running = new ConcurrentHashMap<>();
    private final Map<String, DefaultMQProducer> producers = new ConcurrentHashMap<>();

    private record Client(String topic, Callable<Collection<MessageQueue>> queues, Runnable shutdown) {
    }

    void start(String name, String kind, String nameServer, String group, String topic) throws MQClientException {
        running.put(name, switch (kind) {
            case "push", "orderly", "broadcasting" ->
                push(configure(new DefaultMQPushConsumer(group), name, nameServer), kind, topic);
            case "lite-pull" -> litePull(configure(new DefaultLitePullConsumer(group), name, nameServer), topic);
            case "producer" -> producer(configure(new DefaultMQProducer(group), name, nameServer), topic);
            default -> throw new IllegalArgumentException("unknown kind " + kind);
        });
    }

    /** Returns the ids of the queues that a consumer is reading. */
    String queues(String name) throws Exception {
        Client client = running.get(name);
        return client.queues().call().stream()
            .filter(queue -> queue.getTopic().equals(client.topic()))
            .map(queue -> Integer.toString(queue.getQueueId()))
            .collect(Collectors.joining(" "));
    }

    void send(String name) throws Exception {
        producers.get(name).send(new Message(running.get(name).topic(), new byte[1]), SEND_MILLIS);
    }

    void stop(String name) {
        Client client = running.remove(name);
        if (client != null) {
            client.shutdown().run();
        }
    }

    static <T extends ClientConfig> T configure(T client, String name, String nameServer) {
        client.setInstanceName(name);
        client.setNamesrvAddr(nameServer);
        client.setMqClientApiTimeout(CALL_MILLIS);
        client.setPollNameServerInterval(ROUTE_MILLIS);
        client.setHeartbeatBrokerInterval(HEARTBEAT_MILLIS);
        client.setPersistConsumerOffsetInterval(COMMIT_MILLIS);
        return client;
    }

    @SuppressWarnings("deprecation") // Only the deprecated accessor shows a push consumer's queues.
    private static Client push(DefaultMQPushConsumer consumer, String kind, String topic) throws MQClientException {
        if ("broadcasting".equals(kind)) {
            consumer.setMessageModel(Enum.valueOf(consumer.getMessageModel().getDeclaringClass(), "BROADCASTING"));
        }
        if ("orderly".equals(kind)) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) ->
                ConsumeOrderlyStatus.SUCCESS);
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) ->
                ConsumeConcurrentlyStatus.CONSUME_SUCCESS);
        }
        consumer.subscribe(topic, "*");
        consumer.start();
        var table = consumer.getDefaultMQPushConsumerImpl().getRebalanceImpl().getProcessQueueTable();
        return new Client(topic, () -> table.entrySet().stream()
            .filter(entry -> !entry.getValue().isDropped()).map(Map.Entry::getKey).toList(), consumer::shutdown);
    }

    private static Client litePull(DefaultLitePullConsumer consumer, String topic) throws MQClientException {
        consumer.setAutoCommitIntervalMillis(COMMIT_MILLIS);
        consumer.subscribe(topic, "*");
        consumer.start();
        // The consumer's methods share one monitor, which a waiting poll would keep from the others.
        new Thread(() -> {
            try {
                while (consumer.isRunning()) {
                    consumer.poll(1);
                    Thread.sleep(POLL_MILLIS);
                }
            } catch (InterruptedException | IllegalStateException stopped) {
                return;
            }
        }).start();
        return new Client(topic, consumer::assignment, consumer::shutdown);
    }

    private Client producer(DefaultMQProducer producer, String topic) throws MQClientException {
        producer.start();
        producers.put(producer.getInstanceName(), producer);
        return new Client(topic, List::of, producer::shutdown);
    }
}
