import java.io.FileInputStream;
import java.util.Properties;
import java.util.TreeMap;
import javax.security.auth.callback.Callback;
import org.apache.kafka.common.config.AbstractConfig;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.security.JaasContext;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.security.auth.SaslExtensionsCallback;
import org.apache.kafka.common.security.oauthbearer.OAuthBearerTokenCallback;

/**
 * Has the login handler of each settings file fetch one token. For each file it prints a line: "sent", the token and
 * the extensions.
 */
public class FetchTokens {
    public static void main(String[] paths) throws Exception {
        for (String path : paths) {
            var properties = new Properties();
            try (var file = new FileInputStream(path)) {
                properties.load(file);
            }
            var settings = new AbstractConfig(new ConfigDef().withClientSaslSupport(), properties, false);
            allow(settings, "urls", "token.endpoint.url");
            allow(settings, "files", "assertion.file", "assertion.private.key.file", "assertion.template.file");

            var handler = (AuthenticateCallbackHandler)
                    settings.getClass("sasl.login.callback.handler.class").getConstructor().newInstance();
            var modules = JaasContext.loadClientContext(settings.values()).configurationEntries();
            handler.configure(settings.values(), "OAUTHBEARER", modules);
            var token = new OAuthBearerTokenCallback();
            var extensions = new SaslExtensionsCallback();
            handler.handle(new Callback[] {token, extensions});
            handler.close();

            var line = new StringBuilder("sent " + token.token().value());
            new TreeMap<>(extensions.extensions().map())
                    .forEach((name, value) -> line.append(" " + name + "=" + value));
            System.out.println(line);
        }
    }

    /** Kafka uses only the URLs and files that a system property lists. */
    private static void allow(AbstractConfig settings, String kind, String... keys) {
        var allowed = new StringBuilder();
        for (String key : keys) {
            allowed.append(settings.getString("sasl.oauthbearer." + key)).append(",");
        }
        System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed." + kind, allowed.toString());
    }
}
