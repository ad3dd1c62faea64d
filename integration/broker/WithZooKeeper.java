import java.io.File;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import org.apache.zookeeper.server.ServerCnxnFactory;
import org.apache.zookeeper.server.ZooKeeperServer;

/**
 * Starts ZooKeeper on loopback, and then Kafka. The arguments are ZooKeeper's port, ZooKeeper's directory, and
 * Kafka's settings file.
 */
public class WithZooKeeper {
    public static void main(String[] args) throws Exception {
        int tickMillis = 2000;
        int mostClients = 10;
        File data = new File(args[1]);
        InetSocketAddress address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(args[0]));
        ServerCnxnFactory.createFactory(address, mostClients).startup(new ZooKeeperServer(data, data, tickMillis));
        kafka.Kafka.main(new String[] {args[2]});
    }
}
