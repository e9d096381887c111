import java.io.IOException;
import java.util.List;

/**
 * Runs RocketMQ's own tools and clients for the Go tests, many in one JVM.
 *
 * <p>These sources compile against 4.9 and 5, so they name no class that moved between the two.
 */
public final class Driver {
    private final Clients clients = new Clients();
    private final Applications applications = new Applications();

    private Driver() {
    }

    public static void main(String[] args) throws IOException {
        new Protocol(new Driver()::run).serve();
    }

    private String run(String verb, List<String> args) throws Exception {
        switch (verb) {
            case "mqadmin":
                return Tools.mqadmin(args);
            case "mqadmin-as":
                return Tools.mqadminAs(args.get(0), args.subList(1, args.size()));
            case "api":
                return Tools.api(args.get(0), args.get(1), args.subList(2, args.size()));
            case "dashboard":
                return Dashboard.replay(args.get(0), args.get(1), args.get(2));
            case "exporter":
                return Exporter.replay(args.get(0), args.get(1), args.get(2));
            case "app":
                return applications.run(args.get(0), args.get(1), args.subList(2, args.size()));
            default:
                return runClient(verb, args);
        }
    }

    private String runClient(String verb, List<String> args) throws Exception {
        switch (verb) {
            case "start":
                clients.start(args.get(0), args.get(1), args.get(2), args.get(3), args.get(4));
                return "";
            case "queues":
                return clients.queues(args.get(0));
            case "send":
                clients.send(args.get(0));
                return "";
            case "stop":
                clients.stop(args.get(0));
                return "";
            default:
                throw new IllegalArgumentException("unknown verb " + verb);
        }
    }
}
