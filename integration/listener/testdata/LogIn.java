import java.io.FileReader;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.errors.AuthenticationException;

/** Lists the topics with each file of settings, or prints "refused". See login_test.go. */
public class LogIn {
    public static void main(String[] args) throws Exception {
        System.setProperty("log4j2.level", "OFF"); // Its default prints each refusal among our lines.
        for (String path : args) {
            var settings = new Properties();
            settings.load(new FileReader(path));
            System.setProperty("org.apache.kafka.sasl.oauthbearer.allowed.urls",
                settings.getProperty("sasl.oauthbearer.token.endpoint.url", ""));
            try (var admin = Admin.create(settings)) {
                System.out.println(String.join(",", admin.listTopics().names().get()));
            } catch (ExecutionException failure) {
                if (!(failure.getCause() instanceof AuthenticationException)) throw failure;
                System.out.println("refused");
            }
        }
    }
}
