package proxy

import (
	"cmp"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"regexp"
	"runtime"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

const (
	// DefaultListen is Kafka's usual port, on loopback.
	DefaultListen = "127.0.0.1:9092"
	// DefaultDrain is the grace period that Kubernetes gives a pod by default.
	DefaultDrain = 30 * time.Second
)

// Config is the settings of a proxy. Only Brokers is required.
type Config struct {
	// Brokers has the bootstrap servers, and the security and route of the links to the cluster.
	// Of its selector options, the route, Resolve, SetupTimeout and the kernel's buffer sizes are used.
	Brokers klink.Config
	// Clients has the security of the clients' links. The zero value is plaintext. Its selector options, such as
	// MemoryBudget and MaxFrameSize, hold for the links on both sides.
	Clients klink.ServerConfig

	// Listen is the host:port that clients bootstrap from. The brokers' ports are opened on the same host.
	// The default is [DefaultListen].
	Listen string
	// Advertise is the host that clients are given for every broker. By default each client is given the name that it
	// sent in its TLS handshake, or else the address that it connected to.
	Advertise string
	// Ports is the range for the brokers' ports. Proxies with the same range give a broker the same port.
	// By default the system chooses a free port for each broker.
	Ports PortRange
	// SNI, unless empty, serves every broker on the Listen port. It is a host name in which {id} stands for the node
	// id, such as "b{id}.kafka.example.com". Add ":PORT" if clients reach the proxy on another port. It needs
	// Clients.TLS.
	SNI string

	// As gives each principal its own identity at the brokers. Unless As is empty, any other principal is refused.
	// An identity supplies TLS and SASL, and must have the protocol of Brokers. Addresses and routes come from Brokers.
	As map[string]klink.Config
	// AllowAnonymous lets clients that have not authenticated use the login or certificate of Brokers, although
	// Listen is not a loopback address.
	AllowAnonymous bool
	// Deny lists APIs by Kafka's name or by key, such as "DeleteTopics". Clients are not offered them, and a client
	// that sends one all the same is disconnected.
	Deny []string

	// Drain is how long [Proxy.Serve] goes on serving clients after its context has ended. The default is
	// [DefaultDrain], and a negative value means not at all.
	Drain time.Duration
	// Logger, unless nil, gets each broker's address, and each fault with its cause and its fix.
	Logger *slog.Logger
}

// ErrAnonymous is in the error of [Listen] if anyone who can reach the proxy could use its login or its certificate.
var ErrAnonymous = errors.New("clients that have not authenticated would use the proxy's login or certificate")

// hostName is loose, since its only job is to keep ports, URLs and blanks out.
var hostName = regexp.MustCompile(`^[\w.-]{1,253}$`)

// check returns the address to listen on.
func (c Config) check() (*net.TCPAddr, error) {
	listen, err := net.ResolveTCPAddr("tcp", cmp.Or(c.Listen, DefaultListen))
	if err != nil {
		return nil, badConfig("the address to listen on: %w", err)
	}
	_, notIP := netip.ParseAddr(c.Advertise)
	switch {
	case len(c.Brokers.Brokers) == 0:
		return nil, badConfig("there is no bootstrap server")
	case c.Advertise != "" && notIP != nil && !hostName.MatchString(c.Advertise):
		return nil, badConfig("the host to advertise, %q, must be a name or an IP address without a port", c.Advertise)
	case c.SNI != "" && (c.Advertise != "" || c.Ports != PortRange{}):
		return nil, badConfig("the SNI pattern names every broker: give no host to advertise and no ports beside it")
	case c.SNI != "" && c.Clients.TLS == nil:
		return nil, badConfig("routing by SNI needs TLS toward clients")
	case len(c.As) > 0 && !authenticatesClients(c.Clients):
		return nil, badConfig("identities for principals need clients that log in, or that must show a certificate")
	}
	return listen, c.Ports.check(listen.Port)
}

// selectorOptions returns the options of the group, which holds the links of both sides.
func (c Config) selectorOptions() selector.Options {
	options := c.Clients.Options
	options.Resolve = c.Brokers.Resolve
	options.SetupTimeout = max(options.SetupTimeout, c.Brokers.SetupTimeout)
	// The relay bounds its queues in bytes, by muting the link that fills them.
	options.MaxQueuedSends, options.OneFramePerPoll = math.MaxInt32, false
	return options
}

// groupSize leaves one core without a selector. That core runs the handshakes. Also, on two cores a second
// selector makes small requests cost a tenth more CPU, because each selector wakes for fewer of them.
func (c Config) groupSize() int {
	const defaultBudgetShares = 16 // The default MemoryBudget has room for this many selectors.
	if c.Clients.MemoryBudget != 0 {
		return 0 // The group chooses a size that fits.
	}
	return min(max(runtime.GOMAXPROCS(0)-1, 1), defaultBudgetShares)
}

func badConfig(format string, args ...any) *linkerr.Error {
	return linkerr.Errorf(linkerr.Config, format, args...).At("", linkerr.StageConfig)
}
