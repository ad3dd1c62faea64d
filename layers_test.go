package klink_test

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/klinktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

// driver makes a round trip on a new link, closes the link, and returns what went wrong first.
type driver func(addr string) error

// eachDriver runs test under the selector and under the dialer. All links of one driver share one of them.
func eachDriver(t *testing.T, test func(t *testing.T, newDriver func(klink.Config) driver)) {
	t.Run("selector", func(t *testing.T) {
		test(t, func(config klink.Config) driver { return selectorDriver(t, config) })
	})
	t.Run("dialer", func(t *testing.T) {
		test(t, func(config klink.Config) driver { return dialerDriver(t, config) })
	})
}

func selectorDriver(t *testing.T, config klink.Config) driver {
	sel, err := klink.NewSelector(config)
	require.NoError(t, err)
	t.Cleanup(func() { sel.Close() })
	return func(addr string) error {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		require.NoError(t, sel.Connect("1", addr))
		require.NoError(t, sel.Send("1", produceHeader))
		for {
			got, err := sel.Poll(ctx, time.Hour)
			require.NoError(t, err)
			if len(got.Disconnected) > 0 {
				return got.Disconnected[0].Err
			}
			if len(got.Receives) > 0 {
				assert.Equal(t, produceHeader[4:], got.Receives[0].Payload)
				return sel.CloseLink("1")
			}
		}
	}
}

func dialerDriver(t *testing.T, config klink.Config) driver {
	dialer, err := klink.NewDialer(config)
	require.NoError(t, err)
	return func(addr string) error {
		conn, err := dialer.Dial("tcp", addr)
		if err != nil {
			return err
		}
		if err := roundTrip(t, conn); err != nil {
			conn.Close()
			return err
		}
		return conn.Close()
	}
}

// panicking panics in one method, each time that it is called, with a value that must not be printed.
type panicking struct {
	transport.Layer
	method string
}

func (p panicking) in(method string) transport.Layer {
	if method == p.method {
		panic("hunter2")
	}
	return p.Layer
}

// wrapped panics in Unwrap if it is a nil pointer.
type wrapped struct{ err error }

func (*wrapped) Error() string   { return "wrapped" }
func (w *wrapped) Unwrap() error { return w.err }

func (p panicking) Prepare(now time.Time) (bool, error) {
	if p.method == "its error" {
		return false, (*wrapped)(nil)
	}
	return p.in("Prepare").Prepare(now)
}

func (p panicking) Read(b []byte) (int, error)                   { return p.in("Read").Read(b) }
func (p panicking) Write(b []byte) (int, error)                  { return p.in("Write").Write(b) }
func (p panicking) Status(w transport.Interest) transport.Status { return p.in("Status").Status(w) }
func (p panicking) Stage() linkerr.Stage                         { return p.in("Stage").Stage() }
func (p panicking) Peer() transport.Peer                         { return p.in("Peer").Peer() }
func (p panicking) Close() error                                 { return p.in("Close").Close() }

func TestAPanicInALayerEndsThatLinkAlone(t *testing.T) {
	leaktest.Check(t)
	for _, protocol := range []klinktest.Protocol{klinktest.Plaintext, klinktest.SASLSSL} {
		server := startEcho(t, klinktest.Options{Protocol: protocol})
		for _, method := range []string{"Wrapper", "Prepare", "Read", "Write", "Status", "Stage", "Peer",
			"Close", "its error"} {
			t.Run(string(protocol)+" "+method, func(t *testing.T) {
				eachDriver(t, func(t *testing.T, newDriver func(klink.Config) driver) {
					var links atomic.Int32
					config := server.Config()
					config.Layers = []transport.Wrapper{func(lower transport.Layer, _ transport.Link) transport.Layer {
						if links.Add(1) > 1 {
							return lower
						}
						layer := panicking{lower, method}
						layer.in("Wrapper")
						return layer
					}}
					ask := newDriver(config)

					err := ask(server.Addr())
					require.ErrorContains(t, err, "a layer panicked")
					assert.NotContains(t, err.Error(), "hunter2")
					assert.NoError(t, ask(server.Addr()), "the next link")
				})
			})
		}
	}
}

// ticking reports a renewal at each of its deadlines, and when it is closed.
type ticking struct {
	transport.Layer
	link   transport.Link
	next   time.Time
	closed chan<- struct{}
}

func (l *ticking) Prepare(now time.Time) (bool, error) {
	if !l.next.IsZero() && !now.Before(l.next) {
		l.link.Renewed(0, nil)
	}
	l.next = now.Add(time.Millisecond)
	return true, nil
}

func (l *ticking) Status(want transport.Interest) transport.Status {
	status := l.Layer.Status(want)
	status.Deadline = l.next
	return status
}

func (l *ticking) Close() error {
	close(l.closed)
	return l.Layer.Close()
}

func tick(closed chan<- struct{}) transport.Wrapper {
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		return &ticking{Layer: lower, link: link, closed: closed}
	}
}

func TestALayerOfAnIdleConnectionIsVisitedAtItsDeadline(t *testing.T) {
	leaktest.Check(t)
	server := startEcho(t, klinktest.Options{Protocol: klinktest.Plaintext})
	config := server.Config()
	config.Layers = []transport.Wrapper{tick(make(chan struct{}))}
	dialer, err := klink.NewDialer(config)
	require.NoError(t, err)
	conn, err := dialer.Dial("tcp", server.Addr())
	require.NoError(t, err)
	defer conn.Close()
	assert.Eventually(t, func() bool { return dialer.Stats().Renewals > 2 }, time.Minute, time.Millisecond)
}

func TestTheLayersBelowAWrapperThatPanicsAreClosed(t *testing.T) {
	server := startEcho(t, klinktest.Options{Protocol: klinktest.Plaintext})
	eachDriver(t, func(t *testing.T, newDriver func(klink.Config) driver) {
		config, closed := server.Config(), make(chan struct{})
		config.Layers = []transport.Wrapper{tick(closed), func(transport.Layer, transport.Link) transport.Layer {
			panic(1)
		}}
		assert.ErrorIs(t, newDriver(config)(server.Addr()), linkerr.Config)
		<-closed
	})
}

// knocking has a set-up of its own. It waits for a wake and for a deadline, sends "knock", and expects "enter".
type knocking struct {
	transport.Layer
	woken     atomic.Bool
	notBefore time.Time
	knocked   bool
	answer    []byte
}

func knock(lower transport.Layer, link transport.Link) transport.Layer {
	k := &knocking{Layer: lower}
	go func() { k.woken.Store(true); link.Wake() }()
	return k
}

func (k *knocking) Prepare(now time.Time) (bool, error) {
	if k.woken.Load() && k.notBefore.IsZero() {
		k.notBefore = now.Add(time.Millisecond)
	}
	if k.notBefore.IsZero() || now.Before(k.notBefore) {
		return false, nil
	}
	if !k.knocked {
		if _, err := k.Write([]byte("knock")); err != nil {
			return false, err
		}
		k.knocked = true
	}
	for next := make([]byte, 1); string(k.answer) != "enter"; k.answer = append(k.answer, next...) {
		if _, err := k.Read(next); errors.Is(err, transport.ErrWouldBlock) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

func (k *knocking) Status(want transport.Interest) transport.Status {
	if k.knocked && string(k.answer) != "enter" {
		want = transport.Read
	}
	status := k.Layer.Status(want)
	if !k.knocked {
		status.Deadline = k.notBefore
	}
	return status
}

func (*knocking) Stage() linkerr.Stage { return "knock" }

func TestALayerWithItsOwnSetUpRunsBelowTLSAndSASL(t *testing.T) {
	leaktest.Check(t)
	server := startEcho(t, klinktest.Options{Protocol: klinktest.SASLSSL})
	door := serveTCP(t, func(client net.Conn) {
		said := make([]byte, len("knock"))
		if _, err := io.ReadFull(client, said); !assert.NoError(t, err) || !assert.Equal(t, "knock", string(said)) {
			return
		}
		broker, err := net.Dial("tcp", server.Addr())
		if assert.NoError(t, err) {
			_, _ = client.Write([]byte("enter"))
			go func() { relay(broker, client); broker.Close() }()
			relay(client, broker)
		}
	})
	shut := serveTCP(t, func(client net.Conn) { _, _ = io.ReadFull(client, make([]byte, len("knock"))) })
	eachDriver(t, func(t *testing.T, newDriver func(klink.Config) driver) {
		config := server.Config()
		config.Layers = []transport.Wrapper{knock}
		ask := newDriver(config)
		require.NoError(t, ask(door))

		failure, _ := errors.AsType[*linkerr.Error](ask(shut))
		require.NotNil(t, failure)
		assert.Equal(t, linkerr.Closed, failure.Cause)
		assert.Equal(t, linkerr.Stage("knock"), failure.Stage)
	})
}
