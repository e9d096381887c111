import java.util.StringJoiner;
import java.util.UUID;
import java.util.concurrent.Callable;

import org.apache.rocketmq.client.exception.MQBrokerException;
import org.apache.rocketmq.client.exception.MQClientException;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/** One pass over a program's calls, with a line for the result of each. A result holds no address and no time. */
class Replay {
    private final StringJoiner lines = new StringJoiner("\n");

    static DefaultMQAdminExt start(DefaultMQAdminExt admin, String nameServer) throws MQClientException {
        admin.setNamesrvAddr(nameServer);
        admin.setInstanceName(UUID.randomUUID().toString());
        admin.start();
        return admin;
    }

    /** A refusal is a result too: the programs log it and go on. */
    final void note(String call, Callable<Object> result) throws Exception {
        try {
            lines.add(call + " " + result.call());
        } catch (MQBrokerException e) {
            lines.add(call + " refused " + e.getResponseCode());
        } catch (MQClientException e) {
            lines.add(call + " refused " + e.getResponseCode());
        }
    }

    @Override
    public final String toString() {
        return lines.toString();
    }
}
