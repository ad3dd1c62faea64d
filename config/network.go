package config

import (
	"cmp"
	"context"
	"math"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

const (
	defaultPort = "9092"
	never       = time.Duration(-1)

	librdkafkaSetupTimeout = 30 * time.Second
	librdkafkaBackoff      = 100 * time.Millisecond
	librdkafkaMaxBackoff   = 10 * time.Second
)

var brokersKeys = []string{"bootstrap.servers", "metadata.broker.list"}

func (l *loader) brokers() []string {
	key := l.pick(brokersKeys...)
	var brokers []string
	seen := map[string]bool{}
	for i, addr := range list(l.separated(l.get(key))) {
		if _, rest, hasScheme := strings.Cut(addr, "://"); hasScheme {
			addr = rest
		}
		portless := !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]")
		if portless {
			addr = net.JoinHostPort(strings.Trim(addr, "[]"), defaultPort)
		}
		if _, _, err := hostport.Split(addr); err != nil || strings.ContainsAny(addr, `="'#;`) {
			l.failf(key, "address %d is not a host and a port, such as broker-1:9093 or [::1]:9093, with no quotes", i+1)
			return nil
		}
		if portless && l.dialect == Java {
			l.warnf(key, "address %d has no port, which Java needs: %s is used", i+1, defaultPort)
		}
		if !seen[addr] {
			seen[addr] = true
			brokers = append(brokers, addr)
		}
	}
	return brokers
}

// separated has blanks part addresses as commas do, in the dialect that allows it.
func (l *loader) separated(addresses string) string {
	if l.dialect == Librdkafka {
		return strings.ReplaceAll(addresses, " ", ",")
	}
	return addresses
}

func (l *loader) clientID() string {
	const key = "client.id"
	id := l.get(key)
	if len(id) > math.MaxInt16 {
		l.failf(key, "has %d bytes, and Kafka's limit is %d", len(id), math.MaxInt16)
	}
	return id
}

func (l *loader) selectorOptions() selector.Options {
	options := selector.Options{
		Resolve:       l.resolver(),
		IdleTimeout:   l.idleTimeout(),
		SendBuffer:    l.bufferSize("send.buffer.bytes"),
		ReceiveBuffer: l.bufferSize("receive.buffer.bytes"),
	}
	if timeout, set := l.milliseconds("socket.connection.setup.timeout.ms", 1); set {
		options.SetupTimeout = timeout
	} else if l.dialect == Librdkafka {
		options.SetupTimeout = librdkafkaSetupTimeout
	}
	frameSize, _ := l.integer("receive.message.max.bytes", 1, math.MaxInt32)
	options.MaxFrameSize = int(frameSize)
	options.ReconnectBackoff, options.MaxReconnectBackoff = l.reconnectBackoff()
	return options
}

func (l *loader) reconnectBackoff() (first, most time.Duration) {
	first, most = l.wait("reconnect.backoff.ms"), l.wait("reconnect.backoff.max.ms")
	if l.dialect == Librdkafka {
		return cmp.Or(first, librdkafkaBackoff), cmp.Or(most, max(first, librdkafkaMaxBackoff))
	}
	// In Java, the first without the second makes the wait constant.
	return first, cmp.Or(most, first)
}

// wait turns a written 0 into the shortest wait, since the selector would take it for its default.
func (l *loader) wait(key string) time.Duration {
	wait, set := l.milliseconds(key, 0)
	if !set {
		return 0
	}
	return max(wait, time.Millisecond)
}

func (l *loader) idleTimeout() time.Duration {
	const key = "connections.max.idle.ms"
	timeout, set := l.milliseconds(key, math.MinInt64)
	switch {
	case timeout > 0, !set && l.dialect == Java:
		return timeout
	case timeout == 0 && l.dialect == Java:
		l.warnf(key, "0 is taken as no limit, as in librdkafka; Java would close a link as soon as it is idle")
	}
	return never
}

// bufferSize returns 0 for the system's size, which Java writes as -1 and librdkafka as 0.
func (l *loader) bufferSize(javaKey string) int {
	size, _ := l.integer(l.pick(javaKey, "socket."+javaKey), -1, math.MaxInt32)
	return int(max(size, 0))
}

func (l *loader) resolver() func(context.Context, string) ([]netip.AddrPort, error) {
	const lookupKey, canonical = "client.dns.lookup", "resolve_canonical_bootstrap_servers_only"
	if l.oneOf(lookupKey, "use_all_dns_ips", "default", canonical) == canonical {
		l.warnf(lookupKey, "bootstrap names are not made canonical: TLS and Kerberos see them as written")
	}
	family := l.oneOf("broker.address.family", "any", "v4", "v6")
	if family == "any" {
		return nil
	}
	return func(ctx context.Context, addr string) ([]netip.AddrPort, error) {
		found, err := selector.SystemResolve(ctx, addr)
		found = slices.DeleteFunc(found, func(a netip.AddrPort) bool { return a.Addr().Unmap().Is4() != (family == "v4") })
		if err == nil && len(found) == 0 {
			return nil, linkerr.Errorf(linkerr.DNS, "broker.address.family is %s, and the host has no such address", family)
		}
		return found, err
	}
}
