import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.security.oauthbearer.BrokerJwtValidator;
import org.apache.kafka.common.security.oauthbearer.JwtValidatorException;

/** Prints the principal that a broker would give each token of its input, or "refused". See tokens_test.go. */
public class Verdicts {
    public static void main(String[] args) {
        System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls", args[0]);
        var module = new AppConfigurationEntry(
            "unused", AppConfigurationEntry.LoginModuleControlFlag.REQUIRED, Map.of());
        var validator = new BrokerJwtValidator();
        validator.configure(new ConfigDef().withClientSaslSupport().parse(Map.of(
            "sasl.oauthbearer.jwks.endpoint.url", args[0],
            "sasl.oauthbearer.expected.issuer", args[1],
            "sasl.oauthbearer.expected.audience", args[2])), "OAUTHBEARER", List.of(module));
        new BufferedReader(new InputStreamReader(System.in)).lines().forEach(token -> {
            try {
                System.out.println(validator.validate(token).principalName());
            } catch (JwtValidatorException refusal) {
                System.out.println("refused");
            }
        });
    }
}
