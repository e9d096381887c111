import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

import org.apache.rocketmq.client.ClientConfig;
import org.apache.rocketmq.remoting.RPCHook;

/** The producers and consumers of numbered messages, by instance name. */
final class Applications {
    private final Map<String, Application> started = new ConcurrentHashMap<>();

    /** A started client. It still answers after "stop", so a test can ask what it had received. */
    interface Application {
        String run(String verb, List<String> args) throws Exception;
    }

    /** The arguments of "produce" and "consume", each written as name=value. */
    record Settings(String name, Map<String, String> values) {
        String get(String key) {
            return values.getOrDefault(key, "");
        }

        boolean has(String key) {
            return values.containsKey(key);
        }

        /** Returns what signs requests as the setting account=KEY:SECRET says, or null. */
        RPCHook signer() {
            return has("account") ? Tools.signer(get("account")) : null;
        }

        <T extends ClientConfig> T apply(T client) {
            client.setUseTLS(has("tls"));
            if (!has("defaultTimers")) {
                return Clients.configure(client, name, get("nameServer"));
            }
            client.setInstanceName(name);
            client.setNamesrvAddr(get("nameServer"));
            return client;
        }
    }

    String run(String name, String verb, List<String> args) throws Exception {
        switch (verb) {
            case "produce" -> started.put(name, new Sender(settings(name, args)));
            case "consume" -> started.put(name, new Receiver(settings(name, args)));
            default -> {
                return started.get(name).run(verb, args);
            }
        }
        return "";
    }

    private static Settings settings(String name, List<String> args) {
        return new Settings(name, args.stream().map(arg -> arg.split("=", 2))
            .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1])));
    }
}
