import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.net.URI;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Map;
import java.util.Random;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.memory.MemoryPool;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.network.ByteBufferSend;
import org.apache.kafka.common.network.ConnectionMode;
import org.apache.kafka.common.network.NetworkReceive;
import org.apache.kafka.common.network.NetworkSend;
import org.apache.kafka.common.network.Selectable;
import org.apache.kafka.common.network.Selector;
import org.apache.kafka.common.network.SslChannelBuilder;
import org.apache.kafka.common.utils.Time;
import org.apache.kafka.common.utils.internals.LogContext;

/**
 * Kafka's own Selector as a client of the echo server. It prints a line when its links are ready, and then runs
 * a round for each line that it reads.
 *
 * <p>Arguments: host:port, the CA in PEM, links, frame size, frames in flight, batches in a round.
 */
public final class EchoClient {
    private static final int HEADER_SIZE = 4;
    private static final int HANDSHAKES_AT_ONCE = 100;

    private final Selector selector;
    private final Link[] links;
    private final int frameSize;
    private final int inFlight;

    public static void main(String[] args) throws IOException {
        var client = new EchoClient(
            args[1], Integer.parseInt(args[2]), Integer.parseInt(args[3]), Integer.parseInt(args[4]));
        var server = URI.create("tls://" + args[0]);
        client.open(new InetSocketAddress(server.getHost(), server.getPort()));
        var requests = new BufferedReader(new InputStreamReader(System.in));
        System.out.println("{}");
        while (requests.readLine() != null) {
            client.run(Integer.parseInt(args[5]));
            System.out.println("{}");
        }
    }

    private EchoClient(String ca, int linkCount, int frameSize, int inFlight) {
        this.links = new Link[linkCount];
        this.frameSize = frameSize;
        this.inFlight = inFlight;
        var builder = new SslChannelBuilder(ConnectionMode.CLIENT, null, false);
        builder.configure(new ConfigDef().withClientSslSupport().parse(Map.of(
            "ssl.truststore.type", "PEM",
            "ssl.truststore.certificates", ca,
            "ssl.cipher.suites", "TLS_AES_128_GCM_SHA256")));
        // Turn off all that can be turned off: idle expiry, and the metrics and timers of each connection.
        selector = new Selector(NetworkReceive.UNLIMITED, Selector.NO_IDLE_TIMEOUT_MS, new Metrics(), Time.SYSTEM,
            "bench", Map.of(), false, false, builder, new ReusingPool(), new LogContext());
    }

    private void open(InetSocketAddress server) throws IOException {
        var random = new Random(0);
        for (int opened = 0, ready = 0; ready < links.length; ) {
            for (; opened < Math.min(links.length, ready + HANDSHAKES_AT_ONCE); opened++) {
                links[opened] = new Link(Integer.toString(opened), random);
                selector.connect(links[opened].id, server,
                    Selectable.USE_DEFAULT_BUFFER_SIZE, Selectable.USE_DEFAULT_BUFFER_SIZE);
            }
            poll();
            while (ready < opened && selector.isChannelReady(links[ready].id)) {
                ready++;
            }
        }
    }

    private void run(int repeats) throws IOException {
        for (Link link : links) {
            link.repeats = repeats;
            link.send();
        }
        for (int left = links.length * inFlight * repeats; left > 0; ) {
            left -= receive();
        }
    }

    /** Returns how many frames one poll brought. */
    private int receive() throws IOException {
        poll();
        var receives = selector.completedReceives();
        for (NetworkReceive receive : receives) {
            links[Integer.parseInt(receive.source())].receive(receive.payload());
            receive.close();
        }
        return receives.size();
    }

    private void poll() throws IOException {
        selector.poll(60_000);
        if (!selector.disconnected().isEmpty()) {
            var state = selector.disconnected().values().iterator().next();
            throw new IOException("a link has ended in the state " + state.state(), state.exception());
        }
    }

    /** Frames are joined, because a channel holds one send at a time, and puts each buffer in its own TLS record. */
    private final class Link {
        final String id;
        final ByteBuffer[] frames = new ByteBuffer[inFlight];
        final ByteBuffer joined = ByteBuffer.allocate(inFlight == 1 ? 0 : inFlight * (HEADER_SIZE + frameSize));
        int next;
        int repeats;

        Link(String id, Random random) {
            this.id = id;
            for (int i = 0; i < inFlight; i++) {
                frames[i] = ByteBuffer.allocate(HEADER_SIZE + frameSize);
                random.nextBytes(frames[i].array());
                frames[i].putInt(0, frameSize);
            }
        }

        void send() {
            selector.send(new NetworkSend(id, new ByteBufferSend(inFlight == 1 ? frames[0].rewind() : join())));
        }

        ByteBuffer join() {
            joined.clear();
            for (ByteBuffer frame : frames) {
                joined.put(frame.array());
            }
            return joined.flip();
        }

        void receive(ByteBuffer payload) throws IOException {
            byte[] sent = frames[next].array();
            if (!Arrays.equals(sent, HEADER_SIZE, sent.length, payload.array(), 0, payload.limit())) {
                throw new IOException("an echo differs from the frame that was sent");
            }
            if (++next == inFlight) {
                next = 0;
                if (--repeats > 0) {
                    send();
                }
            }
        }
    }

    /** Kafka's clients allocate a buffer for each frame. This pool avoids that cost. */
    private static final class ReusingPool implements MemoryPool {
        private final ArrayDeque<ByteBuffer> free = new ArrayDeque<>();

        @Override
        public ByteBuffer tryAllocate(int size) {
            ByteBuffer buffer = free.pollLast();
            return buffer == null || buffer.capacity() < size ? ByteBuffer.allocate(size) : buffer.clear().limit(size);
        }

        @Override
        public void release(ByteBuffer buffer) {
            free.addLast(buffer);
        }

        @Override
        public long size() {
            return Long.MAX_VALUE;
        }

        @Override
        public long availableMemory() {
            return Long.MAX_VALUE;
        }

        @Override
        public boolean isOutOfMemory() {
            return false;
        }
    }
}
