import java.nio.charset.StandardCharsets;
import java.util.concurrent.Semaphore;

import org.apache.rocketmq.common.message.MessageExt;
import org.apache.rocketmq.spring.annotation.RocketMQMessageListener;
import org.apache.rocketmq.spring.core.RocketMQListener;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;

/** A Spring Boot consumer with default settings. It prints each number, and hangs on the first delivery of -Dstuck. */
@EnableAutoConfiguration
@RocketMQMessageListener(topic = "${topic}", consumerGroup = "${group}")
public final class SpringConsumer implements RocketMQListener<MessageExt> {
    public static void main(String[] args) {
        SpringApplication.run(SpringConsumer.class, args);
    }

    @Override
    public void onMessage(MessageExt message) {
        String number = new String(message.getBody(), StandardCharsets.UTF_8);
        if (number.equals(System.getProperty("stuck")) && message.getReconsumeTimes() == 0) {
            new Semaphore(0).acquireUninterruptibly();
        }
        System.out.println("consumed " + number + ".");
    }
}
