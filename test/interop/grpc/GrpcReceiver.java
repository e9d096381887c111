import java.io.Closeable;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.FutureTask;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.locks.LockSupport;

import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.consumer.ConsumeResult;
import org.apache.rocketmq.client.apis.consumer.FilterExpression;
import org.apache.rocketmq.client.apis.consumer.LitePushConsumer;
import org.apache.rocketmq.client.apis.consumer.SimpleConsumer;
import org.apache.rocketmq.client.apis.message.MessageView;
import org.apache.rocketmq.client.java.message.MessageViewImpl;

/**
 * A push consumer that lists what it receives; with simple=true a simple one, and with lite=a,b a lite one.
 *
 * <p>Until "mend", fail=NUMBER lists that message and fails it, stuck=NUMBER fails it unlisted, and hang=NUMBER lists
 * it and blocks. A message that still hangs at "stop" fails, since the client closes only once its listeners return.
 */
final class GrpcReceiver implements Protocol.Handler {
    private static final Duration AWAIT = Duration.ofSeconds(2);
    /** The least that a proxy accepts. */
    private static final Duration INVISIBLE = Duration.ofSeconds(10);
    private static final Duration PAUSE_AFTER_ERROR = Duration.ofMillis(200);
    private static final int CLOSE_SECONDS = 8;
    private static final int BATCH = 16;
    private static final int THREADS = 4;

    private final Map<String, String> settings;
    private final Queue<String> receipts = new ConcurrentLinkedQueue<>();
    private final CompletableFuture<Void> mended = new CompletableFuture<>();
    private final CompletableFuture<Void> stopped = new CompletableFuture<>();
    private final Closeable consumer;

    GrpcReceiver(Map<String, String> settings) throws ClientException {
        this.settings = settings;
        if (settings.containsKey("simple")) {
            consumer = startSimple();
        } else if (settings.containsKey("lite")) {
            consumer = startLite();
        } else {
            consumer = startPush();
        }
    }

    @Override
    public String run(String verb, List<String> args) throws Exception {
        switch (verb) {
            case "received":
                return String.join("\n", receipts);
            case "mend":
                mended.complete(null);
                return "";
            case "stop":
                stop();
                return "";
            default:
                throw new IllegalArgumentException("unknown verb " + verb);
        }
    }

    /** Leaves the client to close by itself if that is slow, as when its proxy or broker does not answer. */
    private void stop() throws Exception {
        stopped.complete(null);
        FutureTask<Void> closing = new FutureTask<>(() -> {
            consumer.close();
            return null;
        });
        new Thread(closing).start();
        try {
            closing.get(CLOSE_SECONDS, TimeUnit.SECONDS);
        } catch (TimeoutException e) {
            System.err.println("a consumer of " + settings.get("group") + " is still closing");
        }
    }

    private Closeable startPush() throws ClientException {
        return GrpcDriver.PROVIDER.newPushConsumerBuilder().setClientConfiguration(GrpcDriver.configuration(settings))
            .setConsumerGroup(settings.get("group")).setSubscriptionExpressions(subscription())
            .setConsumptionThreadCount(THREADS).setMessageListener(this::consume).build();
    }

    private Closeable startLite() throws ClientException {
        LitePushConsumer lite = GrpcDriver.PROVIDER.newLitePushConsumerBuilder()
            .setClientConfiguration(GrpcDriver.configuration(settings))
            .setConsumerGroup(settings.get("group")).bindTopic(settings.get("topic"))
            .setConsumptionThreadCount(THREADS).setMessageListener(this::consume).build();
        for (String liteTopic : settings.get("lite").split(",")) {
            lite.subscribeLite(liteTopic);
        }
        return lite;
    }

    private Closeable startSimple() throws ClientException {
        SimpleConsumer simple = GrpcDriver.PROVIDER.newSimpleConsumerBuilder()
            .setClientConfiguration(GrpcDriver.configuration(settings)).setAwaitDuration(AWAIT)
            .setConsumerGroup(settings.get("group")).setSubscriptionExpressions(subscription()).build();
        CompletableFuture<Void> loop = CompletableFuture.runAsync(() -> {
            while (!stopped.isDone()) {
                receiveBatch(simple);
            }
        }, task -> new Thread(task).start());
        return () -> {
            loop.join();
            simple.close();
        };
    }

    /** A failed message holds back the rest of its message group, which keeps a FIFO group in order. */
    private void receiveBatch(SimpleConsumer simple) {
        Set<String> blocked = new HashSet<>();
        try {
            for (MessageView message : simple.receive(BATCH, INVISIBLE)) {
                if (message.getMessageGroup().filter(blocked::contains).isEmpty()
                    && consume(message) == ConsumeResult.SUCCESS) {
                    simple.ack(message);
                } else {
                    message.getMessageGroup().ifPresent(blocked::add);
                }
            }
        } catch (ClientException | RuntimeException e) {
            System.err.println(settings.get("group") + ": " + e); // What was not acknowledged comes back.
            LockSupport.parkNanos(PAUSE_AFTER_ERROR.toNanos());
        }
    }

    private Map<String, FilterExpression> subscription() {
        return Map.of(settings.get("topic"), new FilterExpression(settings.getOrDefault("tag", "*")));
    }

    private ConsumeResult consume(MessageView message) {
        String number = StandardCharsets.UTF_8.decode(message.getBody()).toString();
        if (faulty("stuck", number)) {
            return ConsumeResult.FAILURE;
        }
        // The client does not show when the broker stored a message, so the delay counts from its sending.
        receipts.add(number + " " + queue(message) + " " + (message.getDeliveryAttempt() - 1)
            + " " + (System.currentTimeMillis() - message.getBornTimestamp()));
        if (faulty("hang", number)) {
            CompletableFuture.anyOf(mended, stopped).join();
        }
        return faulty("fail", number) || faulty("hang", number) ? ConsumeResult.FAILURE : ConsumeResult.SUCCESS;
    }

    private boolean faulty(String fault, String number) {
        return number.equals(settings.get(fault)) && !mended.isDone();
    }

    /** The message's own queue is the one that the client asked for. The receipt handle has the one that was read. */
    private static String queue(MessageView message) {
        String[] handle = ((MessageViewImpl) message).getReceiptHandle().split(" ");
        return handle.length > 6 ? handle[5] + "/" + handle[6] : "-";
    }
}
