import java.nio.charset.StandardCharsets;
import java.util.List;
import java.util.StringJoiner;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.client.producer.LocalTransactionState;
import org.apache.rocketmq.client.producer.SendResult;
import org.apache.rocketmq.client.producer.TransactionListener;
import org.apache.rocketmq.client.producer.TransactionMQProducer;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.Message;
import org.apache.rocketmq.common.message.MessageExt;

/** Sends numbered messages. The number is the body, the key and the property n; the tag is even or odd. */
final class Sender implements Applications.Application, TransactionListener {
    private static final int SEND_MILLIS = 15_000;
    private static final long REPLY_MILLIS = 3000;

    private final TransactionMQProducer producer;
    private final String topic;

    Sender(Applications.Settings settings) throws MQClientException {
        topic = settings.get("topic");
        producer = settings.apply(new TransactionMQProducer(settings.name(), settings.signer()));
        if (!settings.has("defaultTimers")) {
            producer.setSendMsgTimeout(SEND_MILLIS);
        }
        if (settings.has("compress")) {
            compressAll(settings.get("compress"));
        }
        producer.setTransactionListener(this);
        producer.start();
    }

    /** Only 5.x has this setter. */
    private void compressAll(String method) {
        producer.setCompressMsgBodyOverHowmuch(0);
        try {
            producer.getClass().getMethod("setCompressType", CompressionType.class)
                .invoke(producer, CompressionType.of(method));
        } catch (ReflectiveOperationException e) {
            throw new IllegalArgumentException(e);
        }
    }

    @Override
    public String run(String verb, List<String> args) throws Exception {
        switch (verb) {
            case "send":
                return send(args.get(0), IntStream.range(Integer.parseInt(args.get(1)), Integer.parseInt(args.get(2)))
                    .mapToObj(this::message).toList());
            case "request":
                return text(producer.request(message(Integer.parseInt(args.get(0))), REPLY_MILLIS));
            case "query":
                return query(args.get(0));
            case "stop":
                producer.shutdown();
                return "";
            default:
                throw new IllegalArgumentException("unknown verb " + verb);
        }
    }

    @Override
    public LocalTransactionState executeLocalTransaction(Message message, Object outcome) {
        return (LocalTransactionState) outcome;
    }

    /** A slow rollback may be overtaken by a check, which must then agree with it. */
    @Override
    public LocalTransactionState checkLocalTransaction(MessageExt message) {
        return "rolled-back".equals(message.getUserProperty("how"))
            ? LocalTransactionState.ROLLBACK_MESSAGE : LocalTransactionState.COMMIT_MESSAGE;
    }

    static String text(Message message) {
        return new String(message.getBody(), StandardCharsets.UTF_8);
    }

    /** Returns the broker name that took each request. */
    private String send(String how, List<Message> messages) throws Exception {
        if ("batch".equals(how)) {
            return producer.send(messages).getMessageQueue().getBrokerName();
        }
        StringJoiner brokers = new StringJoiner(" ");
        for (Message message : messages) {
            message.putUserProperty("how", how);
            brokers.add(sendOne(how, message).getMessageQueue().getBrokerName());
        }
        return brokers.toString();
    }

    private SendResult sendOne(String how, Message message) throws Exception {
        return switch (how) {
            case "normal" -> producer.send(message);
            case "ordered" -> producer.send(message, (queues, sent, arg) ->
                queues.get(Integer.parseInt(text(sent)) % queues.size()), null);
            case "delayed" -> {
                message.setDelayTimeLevel(1);
                yield producer.send(message);
            }
            case "committed" -> producer.sendMessageInTransaction(message, LocalTransactionState.COMMIT_MESSAGE);
            case "rolled-back" -> producer.sendMessageInTransaction(message, LocalTransactionState.ROLLBACK_MESSAGE);
            case "undecided" -> producer.sendMessageInTransaction(message, LocalTransactionState.UNKNOW);
            default -> throw new IllegalArgumentException("unknown way to send: " + how);
        };
    }

    @SuppressWarnings("deprecation") // The other way to query takes a whole admin client.
    private String query(String key) throws Exception {
        return producer.queryMessage(topic, key, 32, 0, Long.MAX_VALUE).getMessageList().stream()
            .map(Sender::text).collect(Collectors.joining(" "));
    }

    private Message message(int number) {
        String text = Integer.toString(number);
        Message message = new Message(topic, number % 2 == 0 ? "even" : "odd", text,
            text.getBytes(StandardCharsets.UTF_8));
        message.putUserProperty("n", text);
        return message;
    }
}
