package klink

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/blocking"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/stats"
	"github.com/klink/klink/internal/tlsconf"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// dialTimeout is the selector's default for a set-up.
const dialTimeout = 10 * time.Second

// Dialer opens secure links for another Kafka client, whose own TLS and SASL must be off. Get one from
// [NewDialer], and set its fields before the first dial; it is then safe for concurrent use.
type Dialer struct {
	// Base opens the connection that TLS and SASL run over. Replace it for a proxy, a tunnel or remapped
	// addresses; TLS still checks the broker's own name. Nil means a [net.Dialer].
	Base func(ctx context.Context, network, addr string) (net.Conn, error)

	config   func() Config // out of the reach of %+v
	tls      *tlsconf.Client
	recorder *stats.Recorder
	dials    *atomic.Uint64
}

// NewDialer checks the settings, and returns a dialer for them. Of the selector's options it follows
// Resolve, SetupTimeout, the buffer sizes, Trace, Logger and CertificateExpiry; frames, idle links and retries
// are the client's to manage. Set Logger or Trace, since many clients hide a failed dial behind a timeout.
func NewDialer(config Config) (*Dialer, error) {
	if len(config.Layers) > 0 {
		return nil, badConfig("a dialer cannot run Layers: wrap the connection in Dialer.Base instead")
	}
	if config.SetupTimeout < 0 || config.SendBuffer < 0 || config.ReceiveBuffer < 0 {
		return nil, badConfig("SetupTimeout, SendBuffer and ReceiveBuffer cannot be negative")
	}
	if err := config.check(); err != nil {
		return nil, atConfig(err)
	}
	config = config.watchingCertificate()
	d := &Dialer{
		config:   func() Config { return config },
		recorder: stats.New(config.Trace, config.Logger, config.CertificateExpiry),
		dials:    new(atomic.Uint64),
	}
	if config.TLS != nil {
		d.tls = tlsconf.NewClient(config.TLS, config.Stores, config.NameCheck)
	}
	return d, nil
}

// Dial is [Dialer.DialContext] without a context.
func (d *Dialer) Dial(network, addr string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, addr)
}

// DialContext returns a connection that has done TLS and SASL, or a [*linkerr.Error]. The context bounds
// the set-up alone.
//
// Write whole Kafka requests to the connection, in any pieces. It renews its session between two of them,
// and meanwhile sets aside up to 128 MiB of replies if nobody is reading. A read that times out does no
// harm; a write that does ends the link. It also has the method Peer() transport.Peer.
func (d *Dialer) DialContext(ctx context.Context, network, addr string) (net.Conn, error) {
	if d.config == nil {
		return nil, badConfig("this Dialer is not from NewDialer")
	}
	record := d.recorder.OpenStream(strconv.FormatUint(d.dials.Add(1), 10), hostport.WithoutUserInfo(addr), time.Now())
	conn, failure := d.open(ctx, network, addr, record)
	switch {
	case failure == nil:
		return conn, nil
	case errors.Is(ctx.Err(), context.Canceled):
		record.Closed(nil, time.Now())
	default:
		record.Lap(failure.Stage, failure)
		record.Closed(failure, time.Now())
	}
	return nil, failure
}

// Stats returns the counts over all the links of the dialer. With key stores, it looks at their files.
func (d *Dialer) Stats() observe.Stats { return d.recorder.Stats() }

// LinkStats returns the counts of each open link, in the order in which they were dialled.
func (d *Dialer) LinkStats() []observe.LinkStats { return d.recorder.LinkStats() }

func (d *Dialer) open(ctx context.Context, network, addr string, record *stats.Stream) (*blocking.Conn, *linkerr.Error) {
	host, _, err := hostport.Split(addr)
	if err != nil {
		return nil, linkerr.From(err, linkerr.Config)
	}
	config := d.config()
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(config.SetupTimeout, dialTimeout))
	defer cancel()
	buffers := socket.Buffers{Send: config.SendBuffer, Receive: config.ReceiveBuffer}
	raw, failure := blocking.Route{Base: d.Base, Resolve: config.Resolve, Buffers: buffers}.Connect(ctx, network, addr, record)
	if failure != nil {
		return nil, failure
	}
	settings := blocking.Settings{Addr: addr, TLS: d.tls, Record: record}
	if config.SASL != nil {
		link := authenticator.Link{Addr: addr, Host: host, Encrypted: d.tls != nil, AllowCleartext: config.AllowCleartext}
		settings.Session = saslsession.NewClient(config.SASL, config.ClientID, config.RenewAfter, link)
	}
	return blocking.Open(ctx, raw, settings)
}
