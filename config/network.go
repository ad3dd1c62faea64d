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
	// disabled is the duration that turns off a timeout or a delay. Zero would mean the default.
	disabled = time.Duration(-1)

	// These are librdkafka's defaults.
	librdkafkaSetupTimeout = 30 * time.Second
	librdkafkaBackoff      = 100 * time.Millisecond
	librdkafkaMaxBackoff   = 10 * time.Second
)

var brokersKeys = []string{"bootstrap.servers", "metadata.broker.list"}

func (l *loader) brokers() []string {
	key := l.pick(brokersKeys...)
	var brokers []string
	seen := map[string]bool{}
	for i, addr := range list(l.withCommas(l.get(key))) {
		if _, rest, hasScheme := strings.Cut(addr, "://"); hasScheme {
			addr = rest
		}
		portless := !strings.Contains(addr, ":") || strings.HasSuffix(addr, "]")
		if portless {
			addr = net.JoinHostPort(strings.Trim(addr, "[]"), defaultPort)
		}
		if _, _, err := hostport.Split(addr); err != nil || strings.ContainsAny(addr, `="'#;`) {
			l.failf(key,
				"address %d is not a host and a port, such as broker-1:9093 or [::1]:9093, with no quotes", i+1)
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

// withCommas turns the blanks between addresses into commas. Only librdkafka allows blanks as separators.
func (l *loader) withCommas(addresses string) string {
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
	first, most = l.backoff("reconnect.backoff.ms"), l.backoff("reconnect.backoff.max.ms")
	if l.dialect == Librdkafka {
		return cmp.Or(first, librdkafkaBackoff), cmp.Or(most, max(first, librdkafkaMaxBackoff))
	}
	// In Java, reconnect.backoff.ms without reconnect.backoff.max.ms makes the backoff constant.
	return first, cmp.Or(most, first)
}

// backoff returns 0 if the key is not set. A value of 0 becomes 1 ms, because 0 means the default to the selector.
func (l *loader) backoff(key string) time.Duration {
	backoff, set := l.milliseconds(key, 0)
	if !set {
		return 0
	}
	return max(backoff, time.Millisecond)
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
	return disabled
}

// bufferSize returns 0 for the system's default size, which Java writes as -1 and librdkafka as 0.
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
		found = slices.DeleteFunc(found, func(a netip.AddrPort) bool {
			return a.Addr().Unmap().Is4() != (family == "v4")
		})
		if err == nil && len(found) == 0 {
			return nil, linkerr.Errorf(linkerr.DNS,
				"broker.address.family is %s, and the host has no such address", family)
		}
		return found, err
	}
}
