import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.charset.StandardCharsets;
import java.util.Base64;
import java.util.List;

/**
 * Runs RocketMQ's own tools and clients for the Go tests, many in one JVM.
 *
 * <p>A command is a line of tab-separated words: an id, a verb and its arguments. Its answer is a line of the id,
 * "ok" or "error", and Base64 text. Commands run concurrently. The JVM ends with its input.
 *
 * <p>These sources compile against 4.9 and 5, so they name no class that moved between the two.
 */
public final class Driver {
    private final PrintStream answers = System.out;
    private final Clients clients = new Clients();
    private final Applications applications = new Applications();

    private Driver() {
    }

    public static void main(String[] args) throws IOException {
        Driver driver = new Driver();
        System.setOut(System.err);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            List<String> words = List.of(line.split("\t", -1));
            new Thread(() -> driver.answer(words)).start();
        }
        Runtime.getRuntime().halt(0);
    }

    private void answer(List<String> words) {
        String outcome = "ok";
        String text;
        try {
            text = run(words.get(1), words.subList(2, words.size()));
        } catch (Exception e) {
            StringWriter trace = new StringWriter();
            e.printStackTrace(new PrintWriter(trace));
            outcome = "error";
            text = trace.toString();
        }
        String encoded = Base64.getEncoder().encodeToString(text.getBytes(StandardCharsets.UTF_8));
        answers.println(String.join("\t", words.get(0), outcome, encoded));
    }

    private String run(String verb, List<String> args) throws Exception {
        switch (verb) {
            case "mqadmin":
                return Tools.mqadmin(args);
            case "mqadmin-as":
                return Tools.mqadminAs(args.get(0), args.subList(1, args.size()));
            case "api":
                return Tools.api(args.get(0), args.get(1), args.subList(2, args.size()));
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
            case "app":
                return applications.run(args.get(0), args.get(1), args.subList(2, args.size()));
            default:
                throw new IllegalArgumentException("unknown verb " + verb);
        }
    }
}
