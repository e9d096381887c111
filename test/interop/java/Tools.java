import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.lang.reflect.Field;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import java.util.StringJoiner;
import java.util.UUID;

import org.apache.rocketmq.acl.common.AclClientRPCHook;
import org.apache.rocketmq.acl.common.SessionCredentials;
import org.apache.rocketmq.common.message.MessageQueue;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;
import org.apache.rocketmq.tools.command.MQAdminStartup;

/** Runs mqadmin, and the calls of the admin API that no subcommand makes. */
final class Tools {
    private static final long LISTING_TIMEOUT_MILLIS = 60_000;

    private Tools() {
    }

    /** Takes an account as KEY:SECRET. */
    static RPCHook signer(String account) {
        String[] parts = account.split(":", 2);
        return new AclClientRPCHook(new SessionCredentials(parts[0], parts[1]));
    }

    /** Returns what mqadmin prints, stack traces included. It owns the JVM's output, so one runs at a time. */
    static synchronized String mqadmin(List<String> args) throws IllegalAccessException {
        PrintStream log = System.err;
        ByteArrayOutputStream printed = new ByteArrayOutputStream();
        try (PrintStream capture = new PrintStream(printed, true, StandardCharsets.UTF_8)) {
            System.setOut(capture);
            System.setErr(capture);
            MQAdminStartup.main(args.toArray(new String[0]));
        } finally {
            System.setOut(log);
            System.setErr(log);
            forgetSubcommands();
        }
        return printed.toString(StandardCharsets.UTF_8);
    }

    /** Runs mqadmin with an account, given as KEY:SECRET, in its tools.yml. */
    static synchronized String mqadminAs(String account, List<String> args) throws IllegalAccessException, IOException {
        Path file = Path.of(System.getProperty("rocketmq.home.dir"), "conf", "tools.yml");
        Files.writeString(file, "accessKey: " + account.replace(":", "\nsecretKey: "));
        try {
            return mqadmin(args);
        } finally {
            Files.delete(file);
        }
    }

    /** Some subcommands keep the client that they shut down, so each run needs new ones. */
    private static void forgetSubcommands() throws IllegalAccessException {
        for (Field field : MQAdminStartup.class.getDeclaredFields()) {
            if (field.getType() == List.class) {
                field.setAccessible(true);
                ((List<?>) field.get(null)).clear();
            }
        }
    }

    /** Calls one method of a new DefaultMQAdminExt and returns its result, a row to a line. */
    static String api(String nameServer, String method, List<String> args) throws Exception {
        DefaultMQAdminExt admin = new DefaultMQAdminExt();
        admin.setNamesrvAddr(nameServer);
        admin.setInstanceName(UUID.randomUUID().toString());
        admin.start();
        try {
            return call(admin, method, args);
        } finally {
            admin.shutdown();
        }
    }

    private static String call(DefaultMQAdminExt admin, String method, List<String> args) throws Exception {
        switch (method) {
            case "cloneGroupOffset":
                admin.cloneGroupOffset(args.get(0), args.get(1), args.get(2), Boolean.parseBoolean(args.get(3)));
                return "";
            case "getConsumeStatus":
                return statusRows(admin.getConsumeStatus(args.get(0), args.get(1), args.get(2)));
            case "updateConsumeOffset":
                MessageQueue queue = new MessageQueue(args.get(2), "broker-a", Integer.parseInt(args.get(3)));
                admin.updateConsumeOffset(args.get(0), args.get(1), queue, Long.parseLong(args.get(4)));
                return "";
            case "updateAndGetGroupReadForbidden": // Only 5.x has it. No subcommand calls it.
                Object forbidden = admin.getClass()
                    .getMethod(method, String.class, String.class, String.class, Boolean.class)
                    .invoke(admin, args.get(0), args.get(1), args.get(2),
                        args.size() > 3 ? Boolean.valueOf(args.get(3)) : null);
                return forbidden.getClass().getMethod("getReadable").invoke(forbidden).toString();
            case "getAllTopicConfig":
                return String.join("\n",
                    admin.getAllTopicConfig(args.get(0), LISTING_TIMEOUT_MILLIS).getTopicConfigTable().keySet());
            case "getAllSubscriptionGroup":
                return String.join("\n", admin.getAllSubscriptionGroup(args.get(0), LISTING_TIMEOUT_MILLIS)
                    .getSubscriptionGroupTable().keySet());
            default:
                throw new IllegalArgumentException("unknown method " + method);
        }
    }

    private static String statusRows(Map<String, Map<MessageQueue, Long>> status) {
        StringJoiner rows = new StringJoiner("\n");
        status.forEach((client, offsets) -> offsets.forEach((queue, offset) ->
            rows.add(client + " " + queue.getTopic() + " " + queue.getQueueId() + " " + offset)));
        return rows.toString();
    }
}
