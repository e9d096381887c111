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
 * How the Go tests talk to a driver.
 *
 * <p>A command is a line of tab-separated words: an id, a verb and its arguments. Its answer is a line of the id,
 * "ok" or "error", and Base64 text. Commands run concurrently. The JVM ends with its input.
 */
final class Protocol {
    private final PrintStream answers = System.out;
    private final Handler handler;

    /** Runs one command, and returns the text of its answer. */
    interface Handler {
        String run(String verb, List<String> args) throws Exception;
    }

    Protocol(Handler handler) {
        this.handler = handler;
    }

    void serve() throws IOException {
        System.setOut(System.err);
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            List<String> words = List.of(line.split("\t", -1));
            new Thread(() -> answer(words)).start();
        }
        Runtime.getRuntime().halt(0);
    }

    private void answer(List<String> words) {
        String outcome = "ok";
        String text;
        try {
            text = handler.run(words.get(1), words.subList(2, words.size()));
        } catch (Exception e) {
            StringWriter trace = new StringWriter();
            e.printStackTrace(new PrintWriter(trace));
            outcome = "error";
            text = trace.toString();
        }
        String encoded = Base64.getEncoder().encodeToString(text.getBytes(StandardCharsets.UTF_8));
        answers.println(String.join("\t", words.get(0), outcome, encoded));
    }
}
