import java.io.IOException;
import java.math.BigDecimal;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Locale;
import java.util.function.Predicate;

import com.alibaba.fastjson2.JSON;
import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.client.consumer.DefaultMQPushConsumer;
import org.apache.rocketmq.client.consumer.listener.ConsumeConcurrentlyStatus;
import org.apache.rocketmq.client.consumer.listener.ConsumeOrderlyStatus;
import org.apache.rocketmq.client.consumer.listener.MessageListenerConcurrently;
import org.apache.rocketmq.client.consumer.listener.MessageListenerOrderly;
import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.DefaultMQProducer;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.remoting.exception.RemotingException;

/**
 * The demo's applications: stock clients whose name server is Gantry. Each prints the orders that it is done with.
 * The arguments are the name server address, and a file that counts the orders across restarts.
 */
public final class Shop {
    private static final String TOPIC = "orders";
    private static final long ORDER_MILLIS = 200;
    /** Its amount has a decimal comma. It is message 2 of queue 1. */
    private static final long MALFORMED_ORDER = 9;
    /** Mail fails the orders below this, as if its server had been down. */
    private static final long FIRST_MAILED_ORDER = 5;

    private final String nameServers;

    private Shop(String nameServers) {
        this.nameServers = nameServers;
    }

    public static void main(String[] args) throws MQClientException, InterruptedException, IOException {
        Shop shop = new Shop(args[0]);
        shop.startBilling();
        shop.start("mail", 0, order -> numberOf(order) >= FIRST_MAILED_ORDER || order.getReconsumeTimes() > 0);
        shop.start("shipping", -1, order -> true);
        shop.start("shipping-v2", -1, order -> true);
        shop.takeOrders(Path.of(args[1]));
    }

    private <C extends ClientConfig> C connected(C client, String name) {
        client.setNamesrvAddr(nameServers);
        client.setClientIP("127.0.0.1");
        client.setInstanceName(name);
        return client;
    }

    private DefaultMQPushConsumer consumer(String group) throws MQClientException {
        DefaultMQPushConsumer consumer = connected(new DefaultMQPushConsumer(group), group);
        consumer.setConsumeThreadMin(4);
        consumer.subscribe(TOPIC, "*");
        return consumer;
    }

    /** It consumes in order, so it tries a message that it cannot read for ever. */
    private void startBilling() throws MQClientException {
        DefaultMQPushConsumer consumer = consumer("billing");
        consumer.registerMessageListener((MessageListenerOrderly) (orders, context) ->
            handle("billing", orders.get(0), Shop::hasAmount)
                ? ConsumeOrderlyStatus.SUCCESS : ConsumeOrderlyStatus.SUSPEND_CURRENT_QUEUE_A_MOMENT);
        consumer.start();
    }

    private void start(String group, int retries, Predicate<MessageExt> work) throws MQClientException {
        DefaultMQPushConsumer consumer = consumer(group);
        consumer.setMaxReconsumeTimes(retries);
        consumer.registerMessageListener((MessageListenerConcurrently) (orders, context) ->
            handle(group, orders.get(0), work)
                ? ConsumeConcurrentlyStatus.CONSUME_SUCCESS : ConsumeConcurrentlyStatus.RECONSUME_LATER);
        consumer.start();
    }

    private static boolean handle(String group, MessageExt order, Predicate<MessageExt> work) {
        boolean done = work.test(order);
        if (done) {
            System.out.println(group + " " + order.getKeys());
        }
        return done;
    }

    private static long numberOf(MessageExt order) {
        return JSON.parseObject(order.getBody()).getLongValue("order");
    }

    private static boolean hasAmount(MessageExt order) {
        try {
            return new BigDecimal(JSON.parseObject(order.getBody()).getString("amount")).signum() > 0;
        } catch (NumberFormatException unreadable) {
            return false;
        }
    }

    private void takeOrders(Path tally) throws MQClientException, InterruptedException, IOException {
        DefaultMQProducer producer = connected(new DefaultMQProducer("checkout"), "checkout");
        producer.start();
        for (long number = tally.toFile().length(); true; Thread.sleep(ORDER_MILLIS)) {
            String amount = number == MALFORMED_ORDER ? "12,50" : 10 + number * 37 % 90 + ".00";
            String body = String.format(Locale.ROOT, "{\"order\": %d, \"amount\": \"%s\"}", number, amount);
            Message order = new Message(TOPIC, "paid", "order-" + number, body.getBytes(StandardCharsets.UTF_8));
            try {
                producer.send(order, (queues, message, key) -> queues.get((int) ((long) key % queues.size())), number);
                System.out.println("checkout order-" + number++);
                Files.writeString(tally, "|", StandardOpenOption.CREATE, StandardOpenOption.APPEND);
            } catch (MQClientException | MQBrokerException | RemotingException failure) {
                System.out.println("order " + number + " waits: " + failure.toString().lines().findFirst().orElse(""));
            }
        }
    }
}
