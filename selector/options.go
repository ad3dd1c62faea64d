package selector

import (
	"cmp"
	"context"
	"log/slog"
	"math"
	"net/netip"
	"time"

	"github.com/klink/klink/channel"
	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/observe"
)

// The defaults are Kafka's, where it has one.
const (
	defaultSetupTimeout = 10 * time.Second
	defaultIdleTimeout  = 9 * time.Minute
	defaultCloseTimeout = 30 * time.Second // request.timeout.ms, within which a long poll ends
	defaultFrameTimeout = 30 * time.Second
	defaultMaxFrameSize = 100 << 20
	defaultMemoryBudget = 256 << 20

	defaultReconnectBackoff    = 50 * time.Millisecond
	defaultMaxReconnectBackoff = time.Second

	defaultMaxAcceptedLinks = 16384
	defaultMaxPendingLinks  = 1024
)

// Options tune a selector. The zero value of each field is its default.
type Options struct {
	// Via, unless zero, is the forward proxy that every dialled link goes through. The proxy resolves the
	// broker's name. See [ProxyURL].
	Via Proxy
	// ConnectTo maps a broker's host:port to the host:port to connect to in its place. With Via, the proxy is
	// asked for the second address. TLS and SASL still see the broker's own name.
	ConnectTo map[string]string
	// Resolve turns the address that this machine connects to into those to try, in order. That address is the
	// proxy's with Via, and otherwise the one given to Connect, after ConnectTo. TLS still checks the name as given.
	// It runs on a goroutine of its own, at every connect. Nil means [SystemResolve].
	Resolve func(ctx context.Context, addr string) ([]netip.AddrPort, error)
	// SetupTimeout bounds everything from Connect to Ready, except the time that a link waits behind other links to
	// dial or to compute its handshake. The default is 10 s.
	SetupTimeout time.Duration
	// IdleTimeout ends a ready link that has moved no application byte for so long. The default is
	// 9 minutes, and a negative value means never.
	IdleTimeout time.Duration
	// DeadPeerTimeout ends a link whose peer leaves data or keep-alive probes unacknowledged for so long, or
	// keeps its receive window closed. Sending on an idle link starts the time anew, so a vanished host is
	// noticed within twice this. The default is 80 s, and the range is 2 s to 12 hours. A negative value
	// leaves TCP's timers as they are.
	DeadPeerTimeout time.Duration
	// CloseTimeout bounds CloseAfterFlush, and how long a closed link waits for its peer to read. The default is 30 s.
	CloseTimeout time.Duration
	// MaxFrameSize is the largest payload that a link receives. The default is 100 MiB.
	MaxFrameSize int
	// MemoryBudget bounds the memory of received frames, from their first byte until the next Poll or their
	// release. When it is spent, links pause and then resume in order; it may be passed by one frame of up to 2 MiB and
	// one larger, so that half-read frames cannot deadlock. Accepted links and dialled ones each have so much, so
	// that a gateway's requests cannot crowd out their replies. What TLS and SASL hold is bounded by four times as
	// much. The default is 256 MiB.
	MemoryBudget int
	// FrameTimeout is how long a peer may move less than 16 KiB of a frame that it is sending or reading, while
	// links wait for memory. The default is 30 s.
	FrameTimeout time.Duration
	// MaxAcceptedLinks is how many accepted links there may be, and MaxPendingLinks how many of them may not
	// be ready yet. Further connections wait, and the address that has the fewest pending links goes first.
	// A pending link whose peer is slow may be evicted for them.
	// Registered links count, but are never refused. The defaults are 16,384 and 1,024.
	MaxAcceptedLinks, MaxPendingLinks int
	// MaxQueuedSends is how many sends a link holds. The default is 1. Queued frames share TLS records
	// and system calls.
	MaxQueuedSends int
	// OneFramePerPoll hands over at most one frame per link in each poll, so that a server can mute a
	// link before its next request.
	OneFramePerPoll bool
	// SendBuffer and ReceiveBuffer size the kernel's buffers. By default the system tunes them.
	SendBuffer, ReceiveBuffer int
	// ReconnectBackoff is the first wait of [Selector.Reconnect], and MaxReconnectBackoff the longest. Each
	// wait varies by 20%, unless the first is the longest. The defaults are 50 ms, and 1 s or the first wait if
	// that is longer.
	ReconnectBackoff, MaxReconnectBackoff time.Duration
	// Trace has hooks into the life of each link.
	Trace observe.Trace
	// Logger, unless nil, gets failures and warnings at level Warn, and each stage at level Debug. It is
	// called where the hooks are, so its handler must be quick.
	Logger *slog.Logger
	// CertificateExpiry is asked by each call of Stats for when this side's certificate ends. If it is nil, the
	// constructors of package klink follow the certificate of their settings; set it for a stack of your own.
	CertificateExpiry func() time.Time
	// Reloads is asked by each call of Stats too. If it is nil, those constructors ask their stores and their mechanism.
	Reloads func() observe.Reloads
}

// CheckOptions returns o with its defaults filled in, or an error that names a field that is out of range.
func CheckOptions(o Options) (Options, error) {
	o.IdleTimeout = cmp.Or(o.IdleTimeout, defaultIdleTimeout)
	o.DeadPeerTimeout = cmp.Or(o.DeadPeerTimeout, socket.DefaultDeadPeerTimeout)
	_, routeErr := route.New(route.URL(o.Via), o.ConnectTo)
	err := cmp.Or(
		routeErr,
		socket.CheckDeadPeerTimeout(o.DeadPeerTimeout),
		fillIn("SetupTimeout", &o.SetupTimeout, defaultSetupTimeout),
		fillIn("CloseTimeout", &o.CloseTimeout, defaultCloseTimeout),
		fillIn("MaxFrameSize", &o.MaxFrameSize, defaultMaxFrameSize),
		fillIn("MemoryBudget", &o.MemoryBudget, defaultMemoryBudget),
		fillIn("FrameTimeout", &o.FrameTimeout, defaultFrameTimeout),
		fillIn("MaxAcceptedLinks", &o.MaxAcceptedLinks, defaultMaxAcceptedLinks),
		fillIn("MaxPendingLinks", &o.MaxPendingLinks, defaultMaxPendingLinks),
		fillIn("MaxReconnectBackoff", &o.MaxReconnectBackoff, max(defaultMaxReconnectBackoff, o.ReconnectBackoff)),
		fillIn("ReconnectBackoff", &o.ReconnectBackoff, defaultReconnectBackoff),
		fillIn("MaxQueuedSends", &o.MaxQueuedSends, 1),
		checkBuffers(socket.Buffers{Send: o.SendBuffer, Receive: o.ReceiveBuffer}),
	)
	return o, err
}

// fillIn gives an option that is zero its default, and refuses one that is negative.
func fillIn[T int | time.Duration](name string, option *T, byDefault T) error {
	if *option = cmp.Or(*option, byDefault); *option < 0 {
		return misuse("%s is %d, which is out of range", name, *option)
	}
	return nil
}

// checkBuffers refuses a size that the kernel's int would not hold.
func checkBuffers(buffers socket.Buffers) error {
	switch {
	case buffers.Send < 0 || buffers.Send > math.MaxInt32:
		return misuse("SendBuffer is %d, which is out of range", buffers.Send)
	case buffers.Receive < 0 || buffers.Receive > math.MaxInt32:
		return misuse("ReceiveBuffer is %d, which is out of range", buffers.Receive)
	}
	return nil
}

// misuse returns the error for an argument or a setting that cannot work.
func misuse(format string, args ...any) error {
	return linkerr.Errorf(linkerr.Config, format, args...).At("", linkerr.StageConfig)
}

// LinkOption overrides a setting for one link, or for those that one listener accepts. A nil LinkOption
// changes nothing.
type LinkOption func(*linkSettings)

type linkSettings struct {
	builder channel.Builder
	buffers socket.Buffers
	// route is nil if routeErr is set.
	route    *route.Route
	routeErr error
}

// defaultSettings returns the settings of a link that has no LinkOption.
func defaultSettings(builder channel.Builder, o Options) linkSettings {
	settings := linkSettings{builder: builder, buffers: socket.Buffers{Send: o.SendBuffer, Receive: o.ReceiveBuffer}}
	WithRoute(o.Via, o.ConnectTo)(&settings)
	return settings
}

// with returns the settings after options.
func (settings linkSettings) with(options []LinkOption) (linkSettings, error) {
	for _, apply := range options {
		if apply != nil {
			apply(&settings)
		}
	}
	if settings.builder == nil {
		return settings, misuse("the builder is nil")
	}
	return settings, checkBuffers(settings.buffers)
}

func (settings linkSettings) checkDial(addr string) error {
	_, _, err := hostport.Split(addr)
	return cmp.Or(err, settings.routeErr)
}

// WithBuilder gives the link another stack, so that one selector can hold several protocols and both roles.
func WithBuilder(builder channel.Builder) LinkOption {
	return func(settings *linkSettings) { settings.builder = builder }
}

// WithBuffers sizes the link's kernel buffers. Zero leaves one to the system.
func WithBuffers(send, receive int) LinkOption {
	return func(settings *linkSettings) { settings.buffers = socket.Buffers{Send: send, Receive: receive} }
}
