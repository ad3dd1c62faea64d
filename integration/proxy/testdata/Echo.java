import java.io.BufferedReader;
import java.io.InputStreamReader;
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
    static final String TOPIC = System.getenv("TOPIC");

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> fail(error));
        new Thread(Echo::consume).start();

        Properties settings = settings(System.getenv("PRODUCER"));
        settings.put("acks", "all");
        // This wakes the producer each second. When a renewal's reply arrives together with an earlier one, it may
        // otherwise sleep until request.timeout.ms, as it does with Kafka's own SASL_SSL.
        settings.put("metadata.max.age.ms", "1000");
        var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(line ->
            producer.send(new ProducerRecord<>(TOPIC, line), (metadata, error) -> {
                if (error != null) fail(error);
            }));
        System.exit(0);
    }

    static void consume() {
        Properties settings = settings(System.getenv("CONSUMER"));
        settings.put("group.id", TOPIC);
        settings.put("auto.offset.reset", "earliest");
        var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
        consumer.subscribe(List.of(TOPIC));
        while (true) {
            consumer.poll(Duration.ofSeconds(1)).forEach(record -> System.out.println(record.value()));
        }
    }

    static Properties settings(String user) {
        var settings = new Properties();
        settings.put("bootstrap.servers", System.getenv("BOOTSTRAP"));
        settings.put("security.protocol", "SASL_SSL");
        settings.put("ssl.truststore.type", "PEM");
        settings.put("ssl.truststore.location", System.getenv("CA_FILE"));
        settings.put("sasl.mechanism", System.getenv("MECHANISM"));
        settings.put("sasl.jaas.config", "org.apache.kafka.common.security.scram.ScramLoginModule required username=\"%s\" password=\"%s\";"
            .formatted(user, System.getenv("PASSWORD")));
        return settings;
    }

    static void fail(Throwable error) {
        System.err.println(error);
        Runtime.getRuntime().halt(error instanceof SaslAuthenticationException ? REFUSED : 1);
    }
}
