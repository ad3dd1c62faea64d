import java.io.FileReader;
import java.time.Duration;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.TreeSet;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.AlterConfigOp;
import org.apache.kafka.clients.admin.ConfigEntry;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.KafkaShareConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Aborts a transaction, commits another, and prints what two kinds of consumer then read. See java_test.go. */
public class Features {
    static final int PARTITIONS = 3;
    static final Duration POLL = Duration.ofMillis(200);

    static String file;
    static String topic;

    public static void main(String[] args) throws Exception {
        file = args[0];
        topic = args[1];
        var results = System.out;
        System.setOut(System.err); // For the client's log.
        note("started");
        transact();
        note("committed");
        results.println("consumer: " + consume());
        note("consumed");
        results.println("share consumer: " + consumeShared());
    }

    static void note(String step) {
        System.err.println(Instant.now() + " " + step);
    }

    static Properties settings(Map<String, String> more) throws Exception {
        var settings = new Properties();
        settings.load(new FileReader(file));
        settings.putAll(more);
        return settings;
    }

    static void transact() throws Exception {
        var settings = settings(Map.of("transactional.id", topic));
        try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
            producer.initTransactions();
            begin(producer, "aborted");
            producer.abortTransaction();
            begin(producer, "committed");
            producer.commitTransaction();
        }
    }

    static void begin(KafkaProducer<String, String> producer, String name) {
        producer.beginTransaction();
        for (int partition = 0; partition < PARTITIONS; partition++) {
            producer.send(new ProducerRecord<>(topic, partition, null, name + "-" + partition));
        }
        producer.flush();
    }

    /** Uses the group protocol of Kafka 4, where Echo uses the classic one. */
    static TreeSet<String> consume() throws Exception {
        var settings = settings(Map.of("group.id", topic, "group.protocol", "consumer",
            "isolation.level", "read_committed", "auto.offset.reset", "earliest"));
        var values = new TreeSet<String>();
        try (var consumer = new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (values.size() < PARTITIONS) {
                consumer.poll(POLL).forEach(record -> values.add(record.value()));
            }
            consumer.commitSync();
        }
        return values;
    }

    static TreeSet<String> consumeShared() throws Exception {
        String group = "share-" + topic;
        try (var admin = Admin.create(settings(Map.of()))) {
            var changes = List.of(
                set("share.auto.offset.reset", "earliest"), set("share.isolation.level", "read_committed"));
            var resource = new ConfigResource(ConfigResource.Type.GROUP, group);
            admin.incrementalAlterConfigs(Map.of(resource, changes)).all().get();
        }
        note("configured the share group");
        var settings = settings(Map.of("group.id", group));
        var values = new TreeSet<String>();
        try (var consumer = new KafkaShareConsumer<>(settings, new StringDeserializer(), new StringDeserializer())) {
            consumer.subscribe(List.of(topic));
            while (values.size() < PARTITIONS) {
                consumer.poll(POLL).forEach(record -> values.add(record.value()));
                consumer.commitSync();
            }
            note("consumed in the share group");
        }
        return values;
    }

    static AlterConfigOp set(String key, String value) {
        return new AlterConfigOp(new ConfigEntry(key, value), AlterConfigOp.OpType.SET);
    }
}
