import java.io.BufferedReader;
import java.io.FileReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.errors.SaslAuthenticationException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Produces each line of its input, and prints each record that it consumes. See programs_test.go. */
public class Echo {
    static final int REFUSED = 3;
    static final PrintStream RECORDS = System.out;

    public static void main(String[] args) throws IOException {
        System.setOut(System.err); // For the client's log.
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        var settings = new Properties();
        settings.load(new FileReader(args[0]));
        String topic = args[1];
        settings.put("group.id", topic);
        settings.put("session.timeout.ms", "10000");
        settings.put("auto.offset.reset", "earliest");
        new Thread(() -> consume(settings, topic)).start();

        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        new BufferedReader(new InputStreamReader(System.in)).lines().map(line -> line.split(" ")).forEach(words ->
            producer.send(new ProducerRecord<>(topic, Integer.valueOf(words[0]), null, words[1]), (metadata, error) -> {
                if (error != null) fail(error);
            }));
        System.exit(0);
    }

    static void consume(Properties settings, String topic) {
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(topic));
        while (true) {
            consumer.poll(Duration.ofSeconds(1)).forEach(record -> RECORDS.println(record.value()));
        }
    }

    static void fail(Throwable error) {
        System.err.println(error);
        Runtime.getRuntime().halt(error instanceof SaslAuthenticationException ? REFUSED : 1);
    }
}
