package selector_test

import (
	"crypto/tls"
	"math"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/channel"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/plaintext"
	"github.com/klink/klink/transport/sasl"
	"github.com/klink/klink/transport/ssl"
)

// stack is a security protocol.
type stack struct {
	name       string
	tlsVersion uint16
	sasl       bool
}

var (
	saslOnly  = stack{"SASL_PLAINTEXT", 0, true}
	tlsOnly   = stack{"SSL 1.3", tls.VersionTLS13, false}
	saslOnTLS = stack{"SASL_SSL 1.3", tls.VersionTLS13, true}
	stacks    = []stack{
		{"PLAINTEXT", 0, false},
		{"SSL 1.2", tls.VersionTLS12, false},
		tlsOnly,
		saslOnly,
		{"SASL_SSL 1.2", tls.VersionTLS12, true},
		saslOnTLS,
	}
)

// stages returns those that a client of the stack passes through.
func (s stack) stages() []linkerr.Stage {
	stages := []linkerr.Stage{linkerr.StageDNS, linkerr.StageTCP}
	if s.tlsVersion != 0 {
		stages = append(stages, linkerr.StageTLS)
	}
	if s.sasl {
		stages = append(stages, linkerr.StageSASL)
	}
	return stages
}

// ends is the settings of both ends of a link, which a test may change before it opens one.
type ends struct {
	clientTLS, serverTLS     *tls.Config
	clientSASL               authenticator.Mechanism
	serverSASL               authenticator.ServerMechanism
	failureDelay             time.Duration
	belowClient, belowServer []transport.Wrapper
	// arrange, if set, changes the layers of each end.
	arrange func([]transport.Wrapper) []transport.Wrapper
}

// ends puts the given layers directly over both sockets.
func (s stack) ends(t env, below ...transport.Wrapper) ends {
	e := ends{belowClient: below, belowServer: below, failureDelay: -1}
	if s.tlsVersion != 0 {
		ca, err := certs.NewAuthority("test")
		require.NoError(t, err)
		identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1", "broker.test"}})
		require.NoError(t, err)
		// One cheap curve, since the suite makes thousands of handshakes.
		e.clientTLS = &tls.Config{
			RootCAs: ca.Pool(), MaxVersion: s.tlsVersion, CurvePreferences: []tls.CurveID{tls.CurveP256},
		}
		e.serverTLS = &tls.Config{Certificates: []tls.Certificate{identity}}
	}
	if s.sasl {
		e.clientSASL = plain.New("alice", "secret")
		e.serverSASL = plain.Server(plain.Users(map[string]string{"alice": "secret"}))
	}
	return e
}

func (e ends) clientBuilder() channel.Builder {
	layers := slices.Clone(e.belowClient)
	if e.clientTLS != nil {
		layers = append(layers, ssl.Client(ssl.Config{TLS: e.clientTLS}))
	}
	if e.clientSASL != nil {
		layers = append(layers, sasl.Client(sasl.ClientConfig{Mechanism: e.clientSASL, AllowCleartext: true}))
	}
	return e.build(layers)
}

func (e ends) serverBuilder() channel.Builder {
	layers := slices.Clone(e.belowServer)
	if e.serverTLS != nil {
		layers = append(layers, ssl.Server(ssl.Config{TLS: e.serverTLS}))
	}
	if e.serverSASL != nil {
		layers = append(layers, sasl.Server(sasl.ServerConfig{
			Mechanisms:   []authenticator.ServerMechanism{e.serverSASL},
			FailureDelay: e.failureDelay, AllowCleartext: true,
		}))
	}
	return e.build(layers)
}

func (e ends) build(layers []transport.Wrapper) channel.Builder {
	if e.arrange != nil {
		layers = e.arrange(layers)
	}
	return channel.Stack(plaintext.New, layers...)
}

// over gives a link the plaintext stack with more layers on top.
func over(layers ...transport.Wrapper) selector.LinkOption {
	return selector.WithBuilder(channel.Stack(plaintext.New, layers...))
}

// hooks is a layer in which a test replaces the methods that it cares about.
type hooks struct {
	transport.Layer
	link        transport.Link
	prepare     func(time.Time) (bool, error)
	read, write func([]byte) (int, error)
	status      func(transport.Interest) transport.Status
	close       func() error
}

// hooked calls set once for each link. The embedded Layer is the one below.
func hooked(set func(*hooks)) transport.Wrapper {
	return func(lower transport.Layer, link transport.Link) transport.Layer {
		h := &hooks{
			Layer: lower, link: link, read: lower.Read, write: lower.Write, status: lower.Status, close: lower.Close,
			prepare: func(time.Time) (bool, error) { return true, nil },
		}
		set(h)
		return h
	}
}

func (h *hooks) Prepare(now time.Time) (bool, error)             { return h.prepare(now) }
func (h *hooks) Read(p []byte) (int, error)                      { return h.read(p) }
func (h *hooks) Write(p []byte) (int, error)                     { return h.write(p) }
func (h *hooks) Status(want transport.Interest) transport.Status { return h.status(want) }
func (h *hooks) Close() error                                    { return h.close() }

// fragmenting reads a byte at a time, writes a few, and would block at every other write.
var fragmenting = hooked(func(h *hooks) {
	writes := 0
	h.read = func(p []byte) (int, error) { return h.Layer.Read(p[:1]) }
	h.write = func(p []byte) (int, error) {
		if writes++; writes%2 == 1 {
			return 0, transport.ErrWouldBlock
		}
		return h.Layer.Write(p[:min(len(p), 1+writes%37)])
	}
})

// valve lets a set number of writes through, over all the links that share it, and holds back the rest. Each
// message takes two writes, so a link can be stopped inside one as well as between two.
type valve struct {
	rig     *rig
	left    int
	stopped bool
	wakes   []func()
}

func (v *valve) layer() transport.Wrapper {
	return hooked(func(h *hooks) {
		v.wakes = append(v.wakes, h.link.Wake)
		halve := false
		h.write = func(p []byte) (int, error) {
			if v.left == 0 {
				if !v.stopped {
					v.rig.Wakeup()
				}
				v.stopped = true
				return 0, transport.ErrWouldBlock
			}
			v.left--
			if halve = !halve; halve {
				p = p[:(len(p)+1)/2]
			}
			return h.Layer.Write(p)
		}
		h.status = func(want transport.Interest) transport.Status {
			if v.stopped {
				want &^= transport.Write
			}
			return h.Layer.Status(want)
		}
	})
}

func (v *valve) open() {
	v.left, v.stopped = math.MaxInt, false
	for _, wake := range v.wakes {
		wake()
	}
}
