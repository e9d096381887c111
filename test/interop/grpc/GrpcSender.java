import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;

import org.apache.rocketmq.client.apis.ClientException;
import org.apache.rocketmq.client.apis.message.Message;
import org.apache.rocketmq.client.apis.message.MessageBuilder;
import org.apache.rocketmq.client.apis.producer.Producer;
import org.apache.rocketmq.client.java.impl.producer.SendReceiptImpl;

/** Sends numbered messages. The number is the body, the key and the property n; the tag is even or odd. */
final class GrpcSender implements Protocol.Handler {
    private static final int MESSAGE_GROUPS = 4;

    private final Producer producer;
    private final String topic;

    GrpcSender(Map<String, String> settings) throws ClientException {
        topic = settings.get("topic");
        producer = GrpcDriver.PROVIDER.newProducerBuilder()
            .setClientConfiguration(GrpcDriver.configuration(settings)).setTopics(topic).build();
    }

    @Override
    public String run(String verb, List<String> args) throws Exception {
        switch (verb) {
            case "send":
                return send(args.get(0), Integer.parseInt(args.get(1)), Integer.parseInt(args.get(2)));
            case "stop":
                producer.close();
                return "";
            default:
                throw new IllegalArgumentException("unknown verb " + verb);
        }
    }

    /** Returns the broker name that the client chose for each request. The proxy may choose another. */
    private String send(String how, int first, int end) throws ClientException {
        StringJoiner brokers = new StringJoiner(" ");
        for (int number = first; number < end; number++) {
            SendReceiptImpl receipt = (SendReceiptImpl) producer.send(message(how, number));
            brokers.add(receipt.getMessageQueue().getBroker().getName());
        }
        return brokers.toString();
    }

    private Message message(String how, int number) {
        String text = Integer.toString(number);
        MessageBuilder message = GrpcDriver.PROVIDER.newMessageBuilder().setTopic(topic).setKeys(text)
            .setTag(number % 2 == 0 ? "even" : "odd").addProperty("n", text)
            .setBody(text.getBytes(StandardCharsets.UTF_8));
        return switch (how) {
            case "normal" -> message.build();
            case "ordered" -> message.setMessageGroup(Integer.toString(number % MESSAGE_GROUPS)).build();
            case "lite" -> message.setLiteTopic("l" + text).build();
            default -> throw new IllegalArgumentException("unknown way to send: " + how);
        };
    }
}
