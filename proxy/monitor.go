package proxy

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/proxy/internal/wire"
	"github.com/klink/klink/rpc"
	"github.com/klink/klink/transport"
)

const (
	// checkInterval is the time between two checks of the cluster. retryInterval replaces it after a failure that may
	// pass, and when a client asks for a broker that the proxy does not know.
	checkInterval = 10 * time.Second
	retryInterval = time.Second
	// checkTimeout bounds one broker's answer, once its link is up.
	checkTimeout = 5 * time.Second
	// guessLifetime is how long the monitor believes that brokers want a login which only clients have.
	guessLifetime = 5 * time.Minute
	// spareBrokers is how many named brokers are tried after the bootstrap servers.
	spareBrokers = 3
)

var errNotChecked = errors.New("no broker has answered yet")

// monitor asks the cluster for its brokers, under the proxy's own identity. So every broker has its port before a
// client asks, also on a replica that the client did not bootstrap from. Any goroutine may call its methods, except
// run.
type monitor struct {
	*Proxy
	seeds  []string
	client *rpc.Client
	dialer *klink.Dialer // nil unless clients' logins pass through
	// hurry has a value if the next check should come early.
	hurry chan struct{}
	// hasVersions is closed once versions is set. It is nil if no client needs them.
	hasVersions chan struct{}
	// loginNeededAt is when a broker last wanted a login that only clients have. It belongs to run.
	loginNeededAt time.Time

	mu sync.Mutex
	// health is nil if the last check succeeded.
	health error
	// preferred is the address that last answered.
	preferred string
	versions  []transport.APIVersion
}

func newMonitor(p *Proxy, config Config) (m *monitor, err error) {
	m = &monitor{Proxy: p, seeds: slices.Clone(config.Brokers.Brokers), hurry: make(chan struct{}, 1)}
	m.health = errNotChecked
	if config.Clients.SASL != nil {
		m.hasVersions = make(chan struct{})
	}
	if p.passThrough {
		if m.dialer, err = klink.NewDialer(config.Brokers); err != nil {
			return nil, err
		}
	}
	m.client, err = rpc.NewClient(config.Brokers, rpc.WithRequestTimeout(checkTimeout))
	return m, err
}

func (m *monitor) run(ctx context.Context) {
	for ctx.Err() == nil {
		err := m.check(ctx)
		m.mu.Lock()
		m.health = err
		m.mu.Unlock()
		m.Stats() // It reads the settings files, so an edit that cannot be used is reported before a client connects.

		wait(ctx, retryInterval, nil)
		// A refused login is not retried quickly, since that can lock an account.
		if !linkerr.IsRetriable(err) {
			wait(ctx, checkInterval-retryInterval, m.hurry)
		}
	}
}

func wait(ctx context.Context, duration time.Duration, interrupt <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-interrupt:
	case <-time.After(duration):
	}
}

// checkSoon brings the next check forward, unless the cluster is failing.
func (m *monitor) checkSoon() {
	if m.lastCheck() == nil {
		select {
		case m.hurry <- struct{}{}:
		default:
		}
	}
}

func (m *monitor) lastCheck() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.health
}

// bootstrapAddrs returns the addresses to try for a link to any broker, in order.
func (m *monitor) bootstrapAddrs() []string {
	named := m.directory.addrs()
	m.mu.Lock()
	defer m.mu.Unlock()
	var addrs []string
	for _, addr := range slices.Concat([]string{m.preferred}, m.seeds, named[:min(len(named), spareBrokers)]) {
		if addr != "" && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// check asks the broker that answered last time. Failing that, it asks all candidates at once, so that one which drops
// packets delays no other.
func (m *monitor) check(ctx context.Context) error {
	ask := m.askForBrokers
	if time.Since(m.loginNeededAt) < guessLifetime {
		ask = m.connect
	}
	addrs := m.bootstrapAddrs()
	var err error
	if m.lastCheck() == nil {
		if err = m.askAny(ctx, addrs[:1], ask); err == nil {
			return nil
		}
		addrs = addrs[1:]
	}
	if len(addrs) > 0 {
		err = m.askAny(ctx, addrs, ask)
	}
	if m.needsClientLogin(err) {
		m.loginNeededAt = time.Now()
		return nil
	}
	return err
}

// needsClientLogin reports whether a broker wants a login while the clients' own SASL passes through. The monitor then
// only connects, and the proxy learns of brokers from the clients' replies.
func (m *monitor) needsClientLogin(err error) bool {
	return m.passThrough && errors.Is(err, linkerr.PeerRequiresSASL)
}

// askAny returns at the first success, or when every address has failed.
func (m *monitor) askAny(ctx context.Context, addrs []string, ask func(context.Context, string) error) error {
	type outcome struct {
		addr string
		err  error
	}
	outcomes := make(chan outcome, len(addrs))
	for _, addr := range addrs {
		m.background.Go(func() {
			err := ask(ctx, addr)
			if link := (brokerLink{addr: addr}); err == nil {
				m.faults.brokerAnswered(link)
			} else if ctx.Err() == nil && !m.needsClientLogin(err) {
				m.faults.brokerFailed(link, linkerr.From(err, linkerr.Protocol))
			}
			outcomes <- outcome{addr, err}
		})
	}
	var failure error
	for range addrs {
		got := <-outcomes
		if got.err == nil || m.needsClientLogin(got.err) {
			m.mu.Lock()
			m.preferred = got.addr
			m.mu.Unlock()
			return got.err
		}
		// A failure that a retry cannot fix is the one to report, and it slows the retries.
		if failure == nil || !linkerr.IsRetriable(got.err) {
			failure = got.err
		}
	}
	return failure
}

func (m *monitor) connect(ctx context.Context, addr string) error {
	conn, err := m.dialer.DialContext(ctx, "tcp", addr)
	if err == nil {
		_ = conn.Close() // It has carried nothing.
	}
	return err
}

func (m *monitor) askForBrokers(ctx context.Context, addr string) error {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{} // Nil would ask for every topic.
	reply, err := request.RequestWith(ctx, m.client.Broker(addr))
	if err != nil {
		return err
	}
	var endpoints []wire.Endpoint
	for _, broker := range reply.Brokers {
		endpoints = append(endpoints, wire.Endpoint{ID: broker.NodeID, Host: broker.Host, Port: broker.Port})
	}
	m.directory.advertise(endpoints, true, "", time.Now())
	if m.hasVersions == nil {
		return nil
	}
	return m.askForVersions(ctx, addr)
}
