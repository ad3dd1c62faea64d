import java.io.FileReader;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.common.errors.AuthenticationException;

/** Lists topics until its login is refused, and prints the server's reason. See server_outage_test.go. */
public class ListUntilRefused {
    public static void main(String[] args) throws Exception {
        var settings = new Properties();
        settings.load(new FileReader(args[0]));
        try (var admin = Admin.create(settings)) {
            while (true) {
                admin.listTopics().names().get();
                Thread.sleep(50);
            }
        } catch (ExecutionException failure) {
            if (!(failure.getCause() instanceof AuthenticationException)) throw failure;
            System.out.println(failure.getCause().getMessage());
        }
    }
}
