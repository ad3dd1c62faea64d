// Package klinktest is an in-process, secured Kafka endpoint for tests, as httptest is for HTTP.
// Most users call [Start] and connect with [Server.Config]:
//
//	server, err := klinktest.Start(klinktest.Options{})
//	defer server.Close()
//	sel, err := klink.NewSelector(server.Config())
//	err = sel.Connect("1", server.Addr())
//
// The endpoint is not a broker, and stores no records. It does TLS and SASL, and answers ApiVersions and
// Metadata like a cluster with one broker. Like Kafka, it refuses SASL requests outside a login. Every other
// frame goes to [Options.Handler].
package klinktest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/properties"
	"github.com/klink/klink/selector"
)

const loopback = "127.0.0.1"

// Server is a running endpoint, made by [Start]. Any goroutine may call its methods.
type Server struct {
	addr     netip.AddrPort
	security security
	stop     func() error
}

// Start starts an endpoint on a free loopback port. The endpoint has its own selector and goroutine. On a system other
// than Unix or Windows, Start returns [errors.ErrUnsupported].
func Start(options Options) (*Server, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	security, err := newSecurity(options)
	if err != nil {
		return nil, fmt.Errorf("klinktest: %w", err)
	}
	broker := newBroker(options)
	config := security.serverConfig(options.OwnMechanisms)
	config.APIVersions = broker.versions
	config.SessionLifetime, config.FailureDelay = options.SessionLifetime, options.FailureDelay
	config.OneFramePerPoll = true
	sel, err := klink.NewServerSelector(config)
	if err != nil {
		return nil, err
	}
	if broker.addr, err = listen(sel); err != nil {
		return nil, errors.Join(fmt.Errorf("klinktest: %w", err), sel.Close())
	}

	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- (&loop{sel: sel, handler: broker.handle}).run(ctx) }()
	stop := sync.OnceValue(func() error {
		cancel()
		return <-ended
	})
	return &Server{addr: broker.addr, security: security, stop: stop}, nil
}

func listen(sel *selector.Selector) (netip.AddrPort, error) {
	listener, err := net.Listen("tcp4", loopback+":0")
	if err != nil {
		return netip.AddrPort{}, err
	}
	if err := sel.Listen("client", listener); err != nil {
		return netip.AddrPort{}, errors.Join(err, listener.Close())
	}
	return netip.ParseAddrPort(listener.Addr().String())
}

// Addr returns the host:port to connect to.
func (s *Server) Addr() string { return s.addr.String() }

// Config returns client settings that work with the endpoint. They trust its CA, present a client certificate if it
// asks for one, and log in with the first of [Options.Mechanisms]. If the endpoint offers only [Options.OwnMechanisms],
// SASL is nil. Each call returns a new copy, which the caller may change.
func (s *Server) Config() klink.Config {
	config := s.security.clientConfig()
	config.Brokers = []string{s.Addr()}
	return config
}

// Settings returns [Server.Config] as the settings of Kafka's Java clients, in the form that config.FromMap takes. They
// refer to no file: the password, the CA and any key are inline. Each call returns a new map.
func (s *Server) Settings() map[string]string {
	settings := s.security.clientSettings()
	settings["bootstrap.servers"] = s.Addr()
	return settings
}

// Properties returns [Server.Settings] as the text of a client.properties.
func (s *Server) Properties() string { return properties.Format(s.Settings()) }

// Credentials returns the endpoint's only user, and its random password. They work with PLAIN,
// SCRAM-SHA-256 and SCRAM-SHA-512:
//
//	config.SASL = plain.New(server.Credentials())
func (s *Server) Credentials() (user, password string) {
	if s.stop == nil {
		return "", ""
	}
	return userName, s.security.password()
}

// CA returns the temporary authority that signed the endpoint's certificate, or nil if there is no TLS. The endpoint
// trusts any client certificate that this authority issues.
func (s *Server) CA() *certs.Authority { return s.security.ca }

// Close closes the port and every link, cancels the handlers' context, and waits for the handlers to return. A handler
// must therefore not call Close. Later calls return the same result.
func (s *Server) Close() error {
	if s.stop == nil {
		return errors.New("klinktest: the server was not made by Start")
	}
	return s.stop()
}
