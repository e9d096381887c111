import java.util.List;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.stream.Collectors;

import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.MessageSelector;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.consumer.rebalance.AllocateMessageQueueAveragely;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.client.utils.MessageUtil;
import org.apache.rocketmq.common.consumer.ConsumeFromWhere;
import org.apache.rocketmq.common.message.MessageExt;

/** A push consumer that lists what it receives. Without an offset it starts at 0, so a lost position shows. */
final class Receiver implements Applications.Application {
    private final Applications.Settings settings;
    private final DefaultMQPushConsumer consumer;
    private final DefaultMQProducer replier;
    private final Queue<String> receipts = new ConcurrentLinkedQueue<>();
    private final CompletableFuture<Void> mended = new CompletableFuture<>();

    Receiver(Applications.Settings settings) throws MQClientException {
        this.settings = settings;
        replier = settings.apply(new DefaultMQProducer(settings.name(), settings.signer()));
        if (settings.has("reply")) {
            replier.start();
        }
        consumer = settings.apply(
            new DefaultMQPushConsumer(settings.get("group"), settings.signer(), new AllocateMessageQueueAveragely()));
        if (!settings.has("fromLast")) {
            consumer.setConsumeFromWhere(ConsumeFromWhere.CONSUME_FROM_FIRST_OFFSET);
        }
        consumer.setConsumeThreadMin(2);
        if (!settings.has("stuck")) {
            consumer.setMaxReconsumeTimes(1);
        }
        if (settings.has("broadcasting")) {
            // The releases keep this type in different packages.
            consumer.setMessageModel(Enum.valueOf(consumer.getMessageModel().getDeclaringClass(), "BROADCASTING"));
        }
        if (settings.has("orderly")) {
            consumer.registerMessageListener((MessageListenerOrderly) (messages, context) ->
                receive(messages.get(0), context.getMessageQueue().getBrokerName())
                    ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        } else {
            consumer.registerMessageListener((MessageListenerConcurrently) (messages, context) ->
                receive(messages.get(0), context.getMessageQueue().getBrokerName())
                    ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER);
        }
        consumer.subscribe(settings.get("topic"), settings.has("sql")
            ? MessageSelector.bySql(settings.get("sql"))
            : MessageSelector.byTag(settings.values().getOrDefault("tag", "*")));
        consumer.start();
    }

    @Override
    @SuppressWarnings("deprecation") // Only the deprecated accessor reaches a push consumer's queues and offsets.
    public String run(String verb, List<String> args) {
        var inner = consumer.getDefaultMQPushConsumerImpl();
        switch (verb) {
            case "received":
                return String.join("\n", receipts);
            case "queues":
                return inner.getRebalanceImpl().getProcessQueueTable().entrySet().stream()
                    .filter(entry -> !entry.getValue().isDropped())
                    .filter(entry -> entry.getKey().getTopic().equals(settings.get("topic")))
                    .map(entry -> entry.getKey().getBrokerName() + "/" + entry.getKey().getQueueId())
                    .collect(Collectors.joining(" "));
            case "commit":
                inner.persistConsumerOffset();
                return "";
            case "mend":
                mended.complete(null);
                return "";
            case "stop":
                consumer.shutdown();
                replier.shutdown();
                return "";
            default:
                throw new IllegalArgumentException("unknown verb " + verb);
        }
    }

    private boolean receive(MessageExt message, String broker) {
        String number = Sender.text(message);
        if (number.equals(settings.get("stuck")) && !mended.isDone()) {
            if (!settings.has("orderly")) {
                mended.join();
            }
            return false;
        }
        receipts.add(number + " " + broker + "/" + message.getQueueId() + " " + message.getReconsumeTimes()
            + " " + (System.currentTimeMillis() - message.getStoreTimestamp()));
        if (settings.has("reply") && MessageUtil.getReplyToClient(message) != null) {
            try {
                replier.send(MessageUtil.createReplyMessage(message, message.getBody()));
            } catch (Exception e) {
                e.printStackTrace(); // The requester asks again.
            }
        }
        return !number.equals(settings.get("fail"));
    }
}
