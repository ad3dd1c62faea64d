package selector

import (
	"context"
	"time"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/internal/socket/route"
	"github.com/klink/klink/linkerr"
)

// Proxy is a forward proxy, for [Options.Via]. Get one from [ProxyURL]. The zero Proxy means none.
// However it is printed or encoded, it shows neither the user name nor the password.
type Proxy route.URL

// ProxyURL returns the proxy at socks5://[USER:PASSWORD@]HOST:PORT or http://[USER:PASSWORD@]HOST:PORT. Percent-encode
// any punctuation in the user name and the password. An empty URL means no proxy.
//
// The URL is checked when a selector or a dialer is made.
func ProxyURL(url string) Proxy { return Proxy(route.NewURL(url)) }

// String returns the proxy's scheme, host and port, or "" for the zero Proxy.
func (p Proxy) String() string { return route.URL(p).String() }

// MarshalText returns the same as [Proxy.String].
func (p Proxy) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// WithRoute gives one dialled link its own route, instead of [Options.Via] and [Options.ConnectTo]. With the zero Proxy
// and a nil map, the link connects directly. If the route is malformed, [Selector.Connect] returns the error.
func WithRoute(via Proxy, connectTo map[string]string) LinkOption {
	checked, err := route.New(route.URL(via), connectTo)
	return func(settings *linkSettings) { settings.route, settings.routeErr = checked, err }
}

// startTunnel is called once a link has connected to its proxy. It starts a goroutine that asks the proxy to connect to
// the broker. The goroutine has its own descriptor, so the link can close its socket at any time.
func (s *Selector) startTunnel(l *link, now time.Time) {
	d := l.dialing
	conn, err := socket.Blocking(l.socket)
	if err != nil {
		l.channel.Fail(socket.ExplainConnect(err), now)
		return
	}
	path := d.path
	d.tunnel.Start(context.Background(), s.waker(l), func(ctx context.Context) *linkerr.Error {
		defer conn.Close()
		return path.Tunnel(ctx, conn)
	})
}

// finishTunnel takes the result of startTunnel, if there is one yet.
func (s *Selector) finishTunnel(l *link, now time.Time) {
	switch failure, done := l.dialing.tunnel.Take(); {
	case !done:
	case failure != nil:
		l.channel.Fail(failure, now)
	default:
		s.connected(l, now)
	}
}

// explainSetupTimeout names the first hop of the route, if the link has not got past that hop.
func (l *link) explainSetupTimeout(timeout *linkerr.Error) *linkerr.Error {
	if l.dialing == nil {
		return timeout
	}
	return l.dialing.path.Explain(timeout)
}
