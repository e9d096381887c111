import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.stream.Collectors;

import org.apache.rocketmq.client.apis.ClientConfiguration;
import org.apache.rocketmq.client.apis.ClientServiceProvider;

/** Runs the official gRPC clients. Of the verbs of Driver it has only "app"; nameServer is a proxy's endpoint. */
public final class GrpcDriver {
    static final ClientServiceProvider PROVIDER = ClientServiceProvider.loadService();
    private static final Duration REQUEST_TIMEOUT = Duration.ofSeconds(15);

    private final Map<String, Protocol.Handler> started = new ConcurrentHashMap<>();

    private GrpcDriver() {
    }

    public static void main(String[] args) throws IOException {
        new Protocol(new GrpcDriver()::run).serve();
    }

    static ClientConfiguration configuration(Map<String, String> settings) {
        return ClientConfiguration.newBuilder().setEndpoints(settings.get("nameServer"))
            .enableSsl(settings.containsKey("tls")).setRequestTimeout(REQUEST_TIMEOUT).build();
    }

    private String run(String verb, List<String> args) throws Exception {
        if (!"app".equals(verb)) {
            throw new IllegalArgumentException("unknown verb " + verb);
        }
        String name = args.get(0);
        List<String> rest = args.subList(2, args.size());
        switch (args.get(1)) {
            case "produce" -> started.put(name, new GrpcSender(settings(rest)));
            case "consume" -> started.put(name, new GrpcReceiver(settings(rest)));
            default -> {
                return started.get(name).run(args.get(1), rest);
            }
        }
        return "";
    }

    private static Map<String, String> settings(List<String> args) {
        return args.stream().map(arg -> arg.split("=", 2)).collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
    }
}
