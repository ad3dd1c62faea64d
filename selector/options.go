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
	defaultCloseTimeout = 30 * time.Second // Kafka's request.timeout.ms: even a waiting Fetch is answered by then
	defaultFrameTimeout = 30 * time.Second
	defaultMaxFrameSize = 100 << 20
	defaultMemoryBudget = 256 << 20

	defaultReconnectBackoff    = 50 * time.Millisecond
	defaultMaxReconnectBackoff = time.Second

	defaultMaxAcceptedLinks = 16384
	defaultMaxPendingLinks  = 1024
)

// Options are the settings of a selector. A field that is zero gets its default.
type Options struct {
	// Via, unless zero, is the forward proxy that every dialled link goes through. The proxy resolves the
	// broker's name. See [ProxyURL].
	Via Proxy
	// ConnectTo maps a broker's host:port to the host:port to connect to instead. With Via, the proxy is asked for the
	// mapped address. TLS and SASL still use the broker's own name.
	ConnectTo map[string]string
	// Resolve turns a host:port into the IP addresses to try, in order. With Via, it gets the proxy's address.
	// Otherwise it gets the address given to Connect, after ConnectTo has mapped it. TLS still checks the name given to
	// Connect. Resolve is called for every connect, on a goroutine of its own. Nil means [SystemResolve].
	Resolve func(ctx context.Context, addr string) ([]netip.AddrPort, error)
	// SetupTimeout limits the time from Connect to Ready. The time that a link is queued behind other links, to dial or
	// to compute its TLS handshake, does not count. The default is 10 s.
	SetupTimeout time.Duration
	// IdleTimeout ends a ready link that has neither sent nor received an application byte for this long. A negative
	// value means never. The default is 9 minutes; the servers of package klink use 10.
	IdleTimeout time.Duration
	// DeadPeerTimeout ends a link whose peer has not acknowledged data or keep-alive probes for this long, or has kept
	// its receive window closed for this long. A send on an idle link restarts the time, so it can take twice this long
	// to notice a host that has vanished. The default is 80 s, and the range is 2 s to 12 hours. A negative value
	// leaves TCP's timers as they are.
	DeadPeerTimeout time.Duration
	// CloseTimeout limits how long [Selector.CloseAfterFlush] takes, and how long the socket of a closed link stays
	// open for its peer to read. The default is 30 s.
	CloseTimeout time.Duration
	// MaxFrameSize is the largest payload that a link receives. The default is 100 MiB.
	MaxFrameSize int
	// MemoryBudget limits the memory of received frames, in bytes. The default is 256 MiB. A frame counts from its
	// first byte until the Poll after the one that returned it. A frame that is retained or forwarded counts until it
	// is released. When the budget is used up, links stop reading. They resume in order as memory is released.
	//
	// Partly read frames could fill the budget and deadlock. To prevent that, two frames at a time may exceed the
	// budget: one of up to 2 MiB, and one that is larger.
	//
	// Accepted links and dialled links each have a budget of this size, so that a gateway's requests cannot use up the
	// memory for their replies. The buffers of the TLS and SASL layers have a separate limit, which is four times
	// MemoryBudget and at least 256 MiB.
	MemoryBudget int
	// FrameTimeout is how long a peer may stall in a frame that it is sending or reading. A peer has stalled if in this
	// time it neither finishes the frame nor transfers 16 KiB of it. Its link is ended only if links are waiting for
	// memory. The default is 30 s.
	FrameTimeout time.Duration
	// MaxAcceptedLinks limits the number of accepted links. MaxPendingLinks limits how many of them are pending, which
	// means not ready yet. The defaults are 16,384 and 1,024.
	//
	// Further connections wait, and the remote address that has the fewest pending links is served first. A pending
	// link whose peer is slow may be evicted to make room. Links given to [Selector.Register] count toward both limits,
	// but are never refused.
	MaxAcceptedLinks, MaxPendingLinks int
	// MaxQueuedSends is how many sends a link can hold. Beyond that, Send returns [ErrBusy]. The default is 1. Raise it
	// to pipeline: queued frames share TLS records and system calls.
	MaxQueuedSends int
	// OneFramePerPoll makes each poll return at most one frame per link, so that a server can mute a link before it
	// gets that link's next request.
	OneFramePerPoll bool
	// SendBuffer and ReceiveBuffer are the sizes of each socket's kernel buffers. By default the system tunes them.
	SendBuffer, ReceiveBuffer int
	// ReconnectBackoff is the first wait of [Selector.Reconnect]. The default is 50 ms. MaxReconnectBackoff is the
	// longest wait. Its default is 1 s, or ReconnectBackoff if that is longer. Each wait varies at random by ±20%. If
	// ReconnectBackoff is at least MaxReconnectBackoff, every wait is exactly MaxReconnectBackoff.
	ReconnectBackoff, MaxReconnectBackoff time.Duration
	// Trace has hooks that are called for the events of each link.
	Trace observe.Trace
	// Logger, unless nil, gets failures and warnings at level Warn, and each stage of a set-up at level Debug. It is
	// called on the same goroutines as the hooks of Trace, so its handler must be quick.
	Logger *slog.Logger
	// CertificateExpiry returns when this side's certificate expires. Each call of Stats calls it. If it is nil, the
	// constructors of package klink set it to report the certificate of their TLS settings. Set it yourself if you
	// build your own stack.
	CertificateExpiry func() time.Time
	// Reloads returns the counts of reloads, such as those of key stores. Each call of Stats calls it. If it is nil,
	// the constructors of package klink set it to report on their stores and their SASL mechanism.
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

// checkBuffers refuses a size that is negative, or too large for the 32-bit int that setsockopt takes.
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

// LinkOption overrides a setting for one link, or for all the links that one listener accepts. A nil LinkOption changes
// nothing.
type LinkOption func(*linkSettings)

type linkSettings struct {
	builder channel.Builder
	buffers socket.Buffers
	// route is nil if routeErr is set.
	route    *route.Route
	routeErr error
}

// defaultSettings returns the settings of a link that has no LinkOption.
func defaultSettings(builder channel.Builder, o Options) *linkSettings {
	settings := &linkSettings{builder: builder, buffers: socket.Buffers{Send: o.SendBuffer, Receive: o.ReceiveBuffer}}
	WithRoute(o.Via, o.ConnectTo)(settings)
	return settings
}

// with returns the settings with options applied, and does not change them. Links without options share their settings.
func (settings *linkSettings) with(options []LinkOption) (*linkSettings, error) {
	if len(options) > 0 {
		settings = new(*settings)
	}
	for _, apply := range options {
		if apply != nil {
			apply(settings)
		}
	}
	if settings.builder == nil {
		return settings, misuse("the builder is nil")
	}
	return settings, checkBuffers(settings.buffers)
}

func (settings *linkSettings) checkDial(addr string) error {
	_, _, err := hostport.Split(addr)
	return cmp.Or(err, settings.routeErr)
}

// WithBuilder makes the link's stack with builder instead of the selector's builder. With it, one selector can hold
// links of several security protocols, and be both a client and a server.
func WithBuilder(builder channel.Builder) LinkOption {
	return func(settings *linkSettings) { settings.builder = builder }
}

// WithBuffers sets the sizes of the link's kernel buffers. A size of zero lets the system tune that buffer.
func WithBuffers(send, receive int) LinkOption {
	return func(settings *linkSettings) { settings.buffers = socket.Buffers{Send: send, Receive: receive} }
}
