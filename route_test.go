package klink_test

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/socket/setups"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

const (
	// routedBroker is on the certificate of a klinktest endpoint. The tests' routes never lead to this port.
	routedBroker  = "localhost:9093"
	proxyPassword = "hunter-two"
	tunnelOpen    = "HTTP/1.1 200 OK\r\n\r\n"
)

func httpProxy(addr string) selector.Proxy {
	return selector.ProxyURL("http://alice:" + proxyPassword + "@" + addr)
}

// serveCONNECT is an HTTP proxy that passes each request's host:port to answer.
func serveCONNECT(t *testing.T, answer func(client net.Conn, asked string)) string {
	return serveTCP(t, func(client net.Conn) {
		if request, err := http.ReadRequest(bufio.NewReader(client)); err == nil {
			answer(client, request.Host)
		}
	})
}

func tunnelTo(t *testing.T, target string, client net.Conn) {
	server, err := net.Dial("tcp", target)
	if assert.NoError(t, err) {
		_, _ = io.WriteString(client, tunnelOpen)
		go func() { relay(server, client); server.Close() }()
		relay(client, server)
	}
}

func openSelector(t *testing.T, config klink.Config) *selector.Selector {
	sel, err := klink.NewSelector(config)
	require.NoError(t, err)
	t.Cleanup(func() { sel.Close() })
	return sel
}

// pollUntil polls until done is true of the results.
func pollUntil(t *testing.T, sel *selector.Selector, done func(selector.Results) bool) selector.Results {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for {
		got, err := sel.Poll(ctx, time.Minute)
		require.NoError(t, err)
		if done(got) {
			return got
		}
	}
}

func answeredOrEnded(got selector.Results) bool { return len(got.Receives)+len(got.Disconnected) > 0 }

// asker makes one round trip to addr.
type asker func(t *testing.T, config klink.Config, addr string) error

func underBothDrivers(t *testing.T, test func(*testing.T, asker)) {
	t.Run("dialer", func(t *testing.T) {
		leaktest.Check(t)
		test(t, func(t *testing.T, config klink.Config, addr string) error {
			return newWatchedDialer(t, config).ask(t, addr)
		})
	})
	t.Run("selector", func(t *testing.T) {
		leaktest.Check(t)
		test(t, func(t *testing.T, config klink.Config, addr string) error {
			sel := openSelector(t, config)
			defer sel.Close()
			require.NoError(t, sel.Connect("1", addr))
			require.NoError(t, sel.Send("1", produceHeader))
			if got := pollUntil(t, sel, answeredOrEnded); len(got.Receives) == 0 {
				return got.Disconnected[0].Err
			}
			return nil
		})
	})
}

func TestOnEachRouteTLSChecksTheBrokersOwnName(t *testing.T) {
	underBothDrivers(t, func(t *testing.T, ask asker) {
		server, asked := startEcho(t, klinktest.Options{}), make(chan string, 1)
		overHTTP := serveCONNECT(t, func(client net.Conn, addr string) {
			asked <- addr
			tunnelTo(t, server.Addr(), client)
		})
		config := server.Config()
		for _, config.Via = range []selector.Proxy{httpProxy(overHTTP),
			selector.ProxyURL("socks5://" + serveSOCKS5(t, server.Addr(), asked))} {
			require.NoError(t, ask(t, config, routedBroker))
			assert.Equal(t, routedBroker, <-asked)
			require.ErrorIs(t, ask(t, config, "other.test:9093"), linkerr.NameMismatch)
			assert.Equal(t, "other.test:9093", <-asked)
		}
		config = server.Config()
		config.ConnectTo = map[string]string{routedBroker: server.Addr(), "other.test:9093": server.Addr()}
		assert.NoError(t, ask(t, config, routedBroker))
		assert.ErrorIs(t, ask(t, config, "other.test:9093"), linkerr.NameMismatch)
	})
}

func TestTheProxyGetsConnectTosAddressAndResolveGetsTheProxys(t *testing.T) {
	underBothDrivers(t, func(t *testing.T, ask asker) {
		server, seen := startEcho(t, klinktest.Options{}), make(chan string, 2)
		proxy := serveCONNECT(t, func(client net.Conn, addr string) {
			seen <- addr
			tunnelTo(t, server.Addr(), client)
		})
		config, dead := server.Config(), closedPort(t)
		config.Via, config.ConnectTo = httpProxy("proxy.test:3128"), map[string]string{routedBroker: "inner.test:1"}
		config.Resolve = func(_ context.Context, addr string) ([]netip.AddrPort, error) {
			seen <- addr
			return []netip.AddrPort{netip.MustParseAddrPort(dead), netip.MustParseAddrPort(proxy)}, nil
		}
		require.NoError(t, ask(t, config, routedBroker))
		assert.Equal(t, []string{"proxy.test:3128", "inner.test:1"}, []string{<-seen, <-seen})
	})
}

func TestBaseOpensTheConnectionToTheProxy(t *testing.T) {
	server := startEcho(t, klinktest.Options{})
	proxy := serveCONNECT(t, func(client net.Conn, _ string) { tunnelTo(t, server.Addr(), client) })
	config := server.Config()
	config.Via = httpProxy("proxy.test:3128")
	dialer := newWatchedDialer(t, config)
	dialer.Base = func(ctx context.Context, network, addr string) (net.Conn, error) {
		assert.Equal(t, "proxy.test:3128", addr)
		return new(net.Dialer).DialContext(ctx, network, proxy)
	}
	assert.NoError(t, dialer.ask(t, routedBroker))
}

func TestAFrameInThePacketOfTheProxysReplyArrives(t *testing.T) {
	underBothDrivers(t, func(t *testing.T, ask asker) {
		var config klink.Config
		config.Via = httpProxy(serveCONNECT(t, func(client net.Conn, _ string) {
			_, _ = client.Write(append([]byte(tunnelOpen), framed(produceHeader[4:])...))
			discardAll(client)
		}))
		assert.NoError(t, ask(t, config, routedBroker))
	})
}

func TestAFaultAtTheProxyNamesTheProxy(t *testing.T) {
	underBothDrivers(t, func(t *testing.T, ask asker) {
		refuse := func(client net.Conn, _ string) {
			_, _ = io.WriteString(client, "HTTP/1.1 407 "+proxyPassword+"\r\n\r\n")
		}
		unknownName := func(context.Context, string) ([]netip.AddrPort, error) {
			return nil, errors.New("no such host")
		}
		for _, c := range []struct {
			proxy, says string
			options     selector.Options
			final       bool
		}{
			{proxy: closedPort(t), says: "is running"},
			{proxy: "proxy.test:3128", says: "can resolve it", options: selector.Options{Resolve: unknownName}},
			{
				proxy: serveTCP(t, discardAll), says: "in time",
				options: selector.Options{SetupTimeout: 50 * time.Millisecond},
			},
			{proxy: serveCONNECT(t, func(net.Conn, string) {}), says: "accepts this client"},
			{proxy: serveCONNECT(t, refuse), says: "the password", final: true},
		} {
			var log bytes.Buffer
			config := klink.Config{Options: c.options}
			config.Via = httpProxy(c.proxy)
			config.Logger = slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))
			var failure *linkerr.Error
			require.ErrorAs(t, ask(t, config, routedBroker), &failure)
			assert.Equal(t, linkerr.RouteFailed, failure.Cause, failure)
			assert.Equal(t, routedBroker, failure.Addr)
			assert.Equal(t, !c.final, failure.Retriable, failure)
			assert.Contains(t, failure.Hint, "http://"+c.proxy)
			assert.Contains(t, failure.Hint, c.says)
			assert.NotContains(t, failure.Hint, "broker")
			assert.Contains(t, log.String(), "route-failed")
			assert.NotContains(t, log.String()+failure.Error(), proxyPassword)
		}
	})
}

func TestAConnectToThatLeadsNowhereIsNamed(t *testing.T) {
	underBothDrivers(t, func(t *testing.T, ask asker) {
		var config klink.Config
		config.ConnectTo = map[string]string{routedBroker: closedPort(t)}
		err := ask(t, config, routedBroker)
		assert.ErrorIs(t, err, linkerr.Refused)
		assert.ErrorContains(t, err, "sends this address to "+config.ConnectTo[routedBroker])
	})
}

func TestTheProxysPasswordIsNeverPrinted(t *testing.T) {
	for _, addr := range []string{"proxy.test:3128", "malformed"} {
		var config klink.Config
		config.Via = httpProxy(addr)
		sel, selectorErr := klink.NewSelector(config)
		dialer, dialerErr := klink.NewDialer(config)
		if addr == "malformed" {
			require.ErrorIs(t, selectorErr, linkerr.Config)
			require.ErrorIs(t, dialerErr, linkerr.Config)
		} else {
			defer sel.Close()
			assert.Equal(t, "PLAINTEXT to [] via http://proxy.test:3128", config.String())
		}
		for _, value := range []any{config, config.Options, config.Via, struct{ hidden klink.Config }{config}, sel,
			dialer, selectorErr, dialerErr} {
			var printed bytes.Buffer
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q"} {
				fmt.Fprintf(&printed, verb, value)
			}
			_ = json.NewEncoder(&printed).Encode(value) // Some of the values have no JSON form.
			assert.NotContains(t, printed.String(), proxyPassword)
		}
	}
}

func TestALinkThatEndsWhileItsProxyIsSilentLeavesNothing(t *testing.T) {
	for name, end := range map[string]func(*selector.Selector) error{
		"CloseLink": func(sel *selector.Selector) error { return sel.CloseLink("1") },
		"Close":     (*selector.Selector).Close,
	} {
		t.Run(name, func(t *testing.T) {
			leaktest.Check(t)
			sel, asked, closed := openSelector(t, klink.Config{}), new(atomic.Bool), make(chan struct{})
			proxy := serveCONNECT(t, func(client net.Conn, _ string) {
				asked.Store(true)
				sel.Wakeup()
				discardAll(client)
				close(closed)
			})
			require.NoError(t, sel.Connect("1", routedBroker, selector.WithRoute(httpProxy(proxy), nil)))
			pollUntil(t, sel, func(got selector.Results) bool { assert.Empty(t, got.Connected); return asked.Load() })
			require.NoError(t, end(sel))
			<-closed
		})
	}
	t.Run("cancelled dial", func(t *testing.T) {
		leaktest.Check(t)
		ctx, cancel := context.WithCancel(t.Context())
		var config klink.Config
		config.Via = httpProxy(serveCONNECT(t, func(client net.Conn, _ string) { cancel(); discardAll(client) }))
		_, err := newWatchedDialer(t, config).DialContext(ctx, "tcp", routedBroker)
		assert.ErrorIs(t, err, context.Canceled)
		assert.NotErrorIs(t, err, linkerr.RouteFailed)
	})
}

func TestWithRouteReplacesTheSelectorsRoute(t *testing.T) {
	server := startEcho(t, klinktest.Options{})
	config := server.Config()
	config.Via = httpProxy(closedPort(t))
	sel := openSelector(t, config)
	require.ErrorIs(t, sel.Connect("1", server.Addr(), selector.WithRoute(httpProxy("malformed"), nil)), linkerr.Config)
	require.NoError(t, sel.Connect("1", server.Addr(), selector.WithRoute(selector.Proxy{}, nil)))
	require.NoError(t, sel.Send("1", produceHeader))
	assert.Len(t, pollUntil(t, sel, answeredOrEnded).Receives, 1)
}

func TestReconnectTakesTheRouteAndTheReadyLinkHasNoGoroutine(t *testing.T) {
	leaktest.Check(t)
	var requests atomic.Int32
	proxy := serveCONNECT(t, func(client net.Conn, _ string) {
		if requests.Add(1) == 1 {
			_, _ = io.WriteString(client, "HTTP/1.1 503 Busy\r\n\r\n")
			return
		}
		_, _ = io.WriteString(client, tunnelOpen)
		discardAll(client)
	})
	sel := openSelector(t, klink.Config{})
	running, descriptors := goleak.IgnoreCurrent(), leaktest.Descriptors()
	require.NoError(t, sel.Connect("1", routedBroker, selector.WithRoute(httpProxy(proxy), nil)))
	require.NoError(t, sel.Reconnect(pollUntil(t, sel, answeredOrEnded).Disconnected[0]))
	pollUntil(t, sel, func(got selector.Results) bool { return len(got.Ready) > 0 })
	assert.NoError(t, goleak.Find(running, goleak.IgnoreAnyFunction("github.com/klink/klink_test.discardAll")))
	assert.LessOrEqual(t, leaktest.Descriptors(), descriptors+2, "the link's socket and the proxy's")
}

func TestRoutedLinksWaitInTheSetUpQueue(t *testing.T) {
	leaktest.Check(t)
	var requests atomic.Int64
	sel := openSelector(t, klink.Config{Options: selector.Options{SetupTimeout: time.Hour}})
	defer sel.Close()
	via := selector.WithRoute(httpProxy(serveCONNECT(t,
		func(client net.Conn, _ string) { requests.Add(1); sel.Wakeup(); discardAll(client) })), nil)
	limit := setups.DefaultLimits.PerAddress
	for i := range limit + 10 {
		require.NoError(t, sel.Connect(strconv.Itoa(i), routedBroker, via))
	}
	for _, want := range []int{limit, limit + 1} {
		pollUntil(t, sel, func(selector.Results) bool { return requests.Load() >= int64(want) })
		assert.EqualValues(t, want, requests.Load())
		require.NoError(t, sel.CloseLink(strconv.Itoa(want-limit)))
	}
}
