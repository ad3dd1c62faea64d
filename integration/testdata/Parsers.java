import java.io.BufferedReader;
import java.io.ByteArrayInputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.URIParameter;
import java.util.HexFormat;
import java.util.Locale;
import java.util.Map;
import java.util.Properties;
import javax.security.auth.login.AppConfigurationEntry;
import javax.security.auth.login.Configuration;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.security.JaasContext;

/**
 * Answers each line "GRAMMAR TEXT" with "refused", or with "read" and pairs of key and value. Texts, keys and values
 * are in hexadecimal. The one argument is a scratch file.
 */
public class Parsers {
    private static final HexFormat HEX = HexFormat.of();

    public static void main(String[] args) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
        var output = new StringBuilder();
        for (String line; (line = input.readLine()) != null; ) {
            String[] words = line.split(" ", 2);
            try {
                output.append("read" + parse(words[0], HEX.parseHex(words[1]), Path.of(args[0])) + "\n");
            } catch (Exception refusal) {
                output.append("refused\n");
            }
        }
        System.out.print(output);
    }

    private static String parse(String grammar, byte[] text, Path scratch) throws Exception {
        var properties = new Properties();
        switch (grammar) {
            case "properties" -> properties.load(new ByteArrayInputStream(text));
            // A decoder of its own refuses malformed bytes, as FileConfigProvider's does.
            case "properties-utf8" -> properties.load(
                    new InputStreamReader(new ByteArrayInputStream(text), StandardCharsets.UTF_8.newDecoder()));
            case "jaas" -> {
                return jaas(new String(text, StandardCharsets.UTF_8));
            }
            case "jaas-in-properties" -> {
                properties.load(new ByteArrayInputStream(text));
                return jaas(properties.getProperty("sasl.jaas.config"));
            }
            case "login-file" -> {
                var file = new URIParameter(Files.write(scratch, text).toUri());
                var configuration = Configuration.getInstance("JavaLoginConfig", file);
                return module(configuration.getAppConfigurationEntry("KafkaClient"));
            }
            default -> throw new AssertionError(grammar);
        }
        return pairs("", properties);
    }

    private static String jaas(String text) {
        var context = JaasContext.loadClientContext(Map.of("sasl.jaas.config", new Password(text)));
        return module(context.configurationEntries().toArray(AppConfigurationEntry[]::new));
    }

    /** Refuses several modules, which klink does on purpose. */
    private static String module(AppConfigurationEntry[] entries) {
        if (entries.length != 1) {
            throw new IllegalArgumentException();
        }
        String flag = entries[0].getControlFlag().toString().replaceAll(".* ", "").toLowerCase(Locale.ROOT);
        return pairs("", Map.of("name", entries[0].getLoginModuleName(), "flag", flag))
                + pairs("option ", entries[0].getOptions());
    }

    /** Refuses a null key, which is what Kafka makes of a number or a symbol there, and klink refuses on purpose. */
    private static String pairs(String prefix, Map<?, ?> map) {
        var pairs = new StringBuilder();
        map.forEach((key, value) -> pairs.append(" " + hex(prefix + key.toString()) + "=" + hex(value.toString())));
        return pairs.toString();
    }

    private static String hex(String text) {
        return HEX.formatHex(text.getBytes(StandardCharsets.UTF_8));
    }
}
