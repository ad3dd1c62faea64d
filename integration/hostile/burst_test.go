//go:build linux

package hostile_test

import (
	"crypto/tls"
	"net"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/hostile/slowkey"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// failures counts the links that ended before they were ready. Any goroutine may call add.
type failures struct {
	mu      sync.Mutex
	total   int
	byCause map[linkerr.Cause]int
}

func (f *failures) add(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.total++
	f.byCause[linkerr.From(err, linkerr.Closed).Cause]++
}

// opener opens the given number of links at once, and returns when each is ready or has failed.
type opener func(s *server, config klink.Config, links int, failed *failures)

func TestManyLinksAtOnce(t *testing.T) {
	links := sized(160, 8000)
	needDescriptors(t, links+100)
	for name, c := range map[string]struct {
		open       opener
		slowClient bool
	}{
		"selector":                        {open: fromSelectors(1)},
		"dialer":                          {open: fromDialer},
		"eight selectors":                 {open: fromSelectors(8)},
		"sixteen selectors, slow clients": {open: fromSelectors(16), slowClient: true},
	} {
		t.Run(name, func(t *testing.T) {
			const handshake = 4 * time.Millisecond
			arg := "-handshake=" + handshake.String()
			if c.slowClient {
				arg = "-client-certificates"
			}
			s := start(t, arg)
			config := klink.Config{TLS: s.tls.Clone(), SASL: s.login}
			config.TLS.SessionTicketsDisabled = true
			if c.slowClient {
				ca, err := certs.NewAuthority("clients")
				require.NoError(t, err)
				identity, err := ca.Issue(certs.Leaf{CommonName: "alice"})
				require.NoError(t, err)
				config.TLS.Certificates = []tls.Certificate{slowkey.Wrap(identity, handshake)}
			}
			failed, began := &failures{byCause: map[linkerr.Cause]int{}}, time.Now()
			c.open(s, config, links, failed)
			t.Logf("%d of %d links failed %v, and all had ended their set-up after %v",
				failed.total, links, failed.byCause, time.Since(began).Round(time.Millisecond))
			assert.LessOrEqual(t, failed.total, links/100)
		})
	}
}

// fromSelectors shares the links among selectors that have one builder, and so one limit on handshakes.
func fromSelectors(count int) opener {
	return func(s *server, config klink.Config, links int, failed *failures) {
		builder, err := config.Builder()
		require.NoError(s.t, err)
		var running sync.WaitGroup
		for range count {
			sel, err := selector.New(builder, selector.Options{})
			require.NoError(s.t, err)
			s.t.Cleanup(func() { sel.Close() })
			running.Go(func() { connectAll(s, sel, links/count, failed) })
		}
		running.Wait()
	}
}

func connectAll(s *server, sel *selector.Selector, links int, failed *failures) {
	for i := range links {
		assert.NoError(s.t, sel.Connect(strconv.Itoa(i), s.addr))
	}
	for ended := 0; ended < links; {
		got, err := sel.Poll(s.t.Context(), testTimeout)
		if !assert.NoError(s.t, err) {
			return
		}
		ended += len(got.Ready) + len(got.Disconnected)
		for _, d := range got.Disconnected {
			failed.add(d.Err)
		}
	}
}

func fromDialer(s *server, config klink.Config, links int, failed *failures) {
	dialer, err := klink.NewDialer(config)
	require.NoError(s.t, err)
	var running sync.WaitGroup
	for range links {
		running.Go(func() {
			if _, err := s.own(dialer.DialContext(s.t.Context(), "tcp", s.addr)); err != nil {
				failed.add(err)
			}
		})
	}
	running.Wait()
}

func TestOneAddressThatFloodsKeepsNoOtherWaiting(t *testing.T) {
	t.Parallel()
	peers := sized(2100, 8000)
	needDescriptors(t, 2*peers)
	s := start(t)
	flooder := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, 2)}}
	s.withstand(48*mib, func() {
		s.crowd(peers, func() error {
			_, err := s.own(flooder.Dial("tcp", s.addr))
			return err
		})
	})
}
