package klink_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/net/proxy"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

func peerOf(conn net.Conn) transport.Peer { return conn.(klink.Conn).Peer() }

func TestADialedLinkSpeaksEachProtocolAndOutlivesItsContext(t *testing.T) {
	leaktest.Check(t)
	for _, protocol := range []klinktest.Protocol{klinktest.Plaintext, klinktest.SSL, klinktest.SASLPlaintext,
		klinktest.SASLSSL} {
		t.Run(string(protocol), func(t *testing.T) {
			server := startEcho(t, klinktest.Options{Protocol: protocol, RequireClientCert: protocol == klinktest.SSL})
			config := server.Config()
			config.SendBuffer, config.ReceiveBuffer = 64<<10, 64<<10
			ctx, cancel := context.WithCancel(t.Context())
			conn, err := newWatchedDialer(t, config).DialContext(ctx, "tcp", server.Addr())
			cancel()
			require.NoError(t, err)
			defer conn.Close()
			require.NoError(t, roundTrip(t, conn))
			peer := peerOf(conn)
			assert.Equal(t, server.Addr(), peer.Remote.String())
			assert.Equal(t, config.TLS != nil, peer.Encrypted)
			assert.Equal(t, config.SASL != nil, peer.SASL != nil)
		})
	}
}

func TestThroughSOCKS5TheProxyResolvesTheNameAndTLSChecksIt(t *testing.T) {
	leaktest.Check(t)
	server := startEcho(t, klinktest.Options{SessionLifetime: time.Hour})
	asked := make(chan string, 3)
	socks, err := proxy.SOCKS5("tcp", serveSOCKS5(t, server.Addr(), asked), nil, proxy.Direct)
	require.NoError(t, err)
	config := server.Config()
	config.RenewAfter = time.Nanosecond
	dialer := newWatchedDialer(t, config)
	dialer.Base = socks.(proxy.ContextDialer).DialContext

	conn, err := dialer.Dial("tcp", "localhost:9093")
	require.NoError(t, err)
	defer conn.Close()
	assert.Equal(t, "localhost:9093", <-asked)
	require.NoError(t, roundTrip(t, conn))
	assert.Equal(t, 1, peerOf(conn).SASL.Renewals)

	assert.ErrorIs(t, dialer.ask(t, "other.test:9093"), linkerr.NameMismatch)
	assert.Equal(t, "other.test:9093", <-asked)
}

func TestARemappedLinkIsCheckedByTheBrokersOwnName(t *testing.T) {
	leaktest.Check(t)
	server := startEcho(t, klinktest.Options{})
	byBase := newWatchedDialer(t, server.Config())
	byBase.Base = func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.Addr())
	}
	config, dead := server.Config(), closedPort(t)
	config.Resolve = func(context.Context, string) ([]netip.AddrPort, error) {
		return []netip.AddrPort{netip.MustParseAddrPort(dead), netip.MustParseAddrPort(server.Addr())}, nil
	}
	for _, dialer := range []*watchedDialer{byBase, newWatchedDialer(t, config)} {
		assert.NoError(t, dialer.ask(t, "localhost:9093"))
		assert.ErrorIs(t, dialer.ask(t, "other.test:9093"), linkerr.NameMismatch)
	}
}

func TestAnErrorOfBaseGetsItsCause(t *testing.T) {
	winsock := func(number syscall.Errno) error { return os.NewSyscallError("connectex", number) }
	for name, test := range map[string]struct {
		err  error
		want linkerr.Cause
	}{
		"its own deadline": {os.ErrDeadlineExceeded, linkerr.Timeout},
		"its own context":  {context.DeadlineExceeded, linkerr.Timeout},
		"no such host":     {&net.DNSError{IsNotFound: true}, linkerr.DNS},
		"WSAECONNREFUSED":  {winsock(10061), linkerr.Refused},
		"WSAECONNRESET":    {winsock(10054), linkerr.Closed},
		"WSAETIMEDOUT":     {winsock(10060), linkerr.Timeout},
		"WSAEHOSTUNREACH":  {winsock(10065), linkerr.Unreachable},
	} {
		dialer := newWatchedDialer(t, klink.Config{})
		dialer.Base = func(context.Context, string, string) (net.Conn, error) {
			return nil, &net.OpError{Op: "dial", Err: test.err}
		}
		assert.ErrorIs(t, dialer.ask(t, "broker.test:9092"), test.want, name)
		assert.Len(t, dialer.failures, 1, name)
	}
}

// deaf is a mechanism that ignores its context.
type deaf struct {
	authenticator.Mechanism
	wait func()
}

func (d deaf) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	d.wait()
	return d.Mechanism.Start(ctx, link)
}

func TestACancelledDialReturnsAtOnceAndIsNoFailure(t *testing.T) {
	leaktest.Check(t)
	server := startEcho(t, klinktest.Options{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	config := server.Config()
	config.SASL = deaf{config.SASL, func() { cancel(); <-t.Context().Done() }}
	dialer := newWatchedDialer(t, config)
	_, err := dialer.DialContext(ctx, "tcp", server.Addr())
	assert.ErrorIs(t, err, context.Canceled)
	assert.Empty(t, dialer.failures)
}

func TestADialerRefusesWhatItCannotHonour(t *testing.T) {
	for says, config := range map[string]klink.Config{
		"Layers":       {Layers: []transport.Wrapper{nil}},
		"MaxFrameSize": {Options: selector.Options{MaxFrameSize: -5}},
		"SendBuffer":   {Options: selector.Options{SendBuffer: -1}},
		"SetupTimeout": {Options: selector.Options{SetupTimeout: -1}},
		"ClientID":     {ClientID: string(make([]byte, 1<<15))},
	} {
		_, err := klink.NewDialer(config)
		assertBadConfig(t, err, says)
	}
	_, err := new(klink.Dialer).Dial("tcp", closedPort(t))
	assertBadConfig(t, err, "NewDialer")
	assert.ErrorIs(t, newWatchedDialer(t, klink.Config{}).ask(t, "no-port"), linkerr.Config)
}

func TestAPrintedDialerShowsNoSecret(t *testing.T) {
	keyed := &tls.Config{Certificates: []tls.Certificate{{PrivateKey: "secret"}}}
	dialer := newWatchedDialer(t, klink.Config{TLS: keyed, SASL: plainClient}).Dialer
	assert.NotContains(t, fmt.Sprintf("%+v %#v", dialer, *dialer), "secret")
}

func TestAPasswordInAnAddressIsNeitherLoggedNorPrinted(t *testing.T) {
	var shown strings.Builder
	config := klink.Config{Brokers: []string{"alice:hunter2@broker.test:9092"}}
	config.Logger = slog.New(slog.NewTextHandler(&shown, &slog.HandlerOptions{Level: slog.LevelDebug}))
	err := newWatchedDialer(t, config).ask(t, config.Brokers[0])
	assert.ErrorIs(t, err, linkerr.Config)
	assert.Contains(t, shown.String(), `msg="link failed" link=1 addr=broker.test:9092`)
	fmt.Fprintf(&shown, "%v %+v %#v", err, config, config)
	assert.NotContains(t, shown.String(), "hunter2")
}

func TestABaseThatReturnsNothingFailsItsDial(t *testing.T) {
	dialer := newWatchedDialer(t, klink.Config{})
	dialer.Base = func(context.Context, string, string) (conn net.Conn, err error) { return conn, err }
	assert.ErrorIs(t, dialer.ask(t, "broker.test:9092"), linkerr.Config)
}

func TestAConnectionThatIsDroppedLeavesNoRecord(t *testing.T) {
	dialer, err := klink.NewDialer(klink.Config{})
	require.NoError(t, err)
	dialer.Base = func(context.Context, string, string) (net.Conn, error) {
		conn, _ := net.Pipe()
		return conn, nil
	}
	kept, err := dialer.Dial("tcp", "kept.test:9092")
	require.NoError(t, err)
	_, err = dialer.Dial("tcp", "dropped.test:9092")
	require.NoError(t, err)
	require.Eventually(t, func() bool { runtime.GC(); return dialer.Stats().Closed > 0 }, 30*time.Second,
		time.Millisecond)
	open := dialer.LinkStats()
	require.Len(t, open, 1)
	assert.Equal(t, "kept.test:9092", open[0].Addr)
	assert.NoError(t, kept.Close())
}
