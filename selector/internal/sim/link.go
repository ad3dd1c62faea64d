package sim

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"testing/synctest"
	"time"

	"github.com/klink/klink/internal/socket"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/selector/internal/sim/simnet"
	"github.com/klink/klink/transport"
)

const firstPort, refusingPort = 9092, 9

// link is the simulation's record of one connection. Its number is the last byte of its IP address, which identifies
// the sockets of both ends.
type link struct {
	*run
	number         int
	stack          Stack
	layers         []transport.Wrapper // the client's
	client, server *end
	// badCredentials is set if the link's TLS handshake or login must fail.
	badCredentials bool
	severed        bool
	conn           *simnet.Conn // the client's
	onDial         func(*simnet.Conn)
	// dialled says that the link has left the client's queue, and dialledAt when.
	dialled   bool
	dialledAt time.Duration
}

// end is one side of a link. It records what the application has done with the link, and what the selector has
// reported.
type end struct {
	link     *link
	app      *app
	peer     *end
	name, id string // The id is empty until the selector has the link.

	backlog                          int // frames to send when there is room
	sends                            []send
	muted, flushing, closed, aborted bool

	connected, ready         bool
	returned, received, used int
	receivedIn               int // the poll of the last frame
	beganAt, lastInputAt     time.Duration
	failure                  *linkerr.Error

	// The taps set the remaining fields. connEnded and arrived hold their values from when the stack was closed.
	conn                             *simnet.Conn
	prepared, stackClosed, connEnded bool
	arrived                          int
}

type send struct {
	payload []byte
	// writtenBy, if not zero, is an upper bound on the stream offset at which the frame ends.
	writtenBy int
}

func (e *end) String() string { return e.name + " (" + e.link.stack.String() + ")" }

func (r *run) addLink(stack Stack, badCredentials bool) *link {
	l := &link{run: r, number: len(r.links), stack: stack, badCredentials: badCredentials}
	l.client = &end{link: l, app: r.client, name: fmt.Sprint("client:", l.number)}
	l.server = &end{link: l, app: r.servers[0], name: fmt.Sprint("server:", l.number)}
	l.client.peer, l.server.peer = l.server, l.client
	if !slices.ContainsFunc(r.links, func(other *link) bool { return other.stack == stack }) {
		r.listen(stack)
	}
	// Links that share their layers resume each other's TLS sessions.
	sameLayers := func(other *link) bool { return other.stack == stack && other.badCredentials == badCredentials }
	if i := slices.IndexFunc(r.links, sameLayers); i >= 0 {
		l.layers = r.links[i].layers
	} else {
		l.layers = r.clientLayers(stack, badCredentials)
	}
	r.links = append(r.links, l)
	return l
}

func (s Stack) port() uint16 { return firstPort + uint16(slices.Index(Stacks, s)) }

func (r *run) linkAt(addr netip.AddrPort) *link { return r.links[addr.Addr().As4()[3]] }

func (r *run) listen(stack Stack) {
	layers, accepted := r.serverLayers(stack), 0
	build := func(socket transport.Socket, link transport.Link) []transport.Layer {
		accepted++
		e := r.linkAt(link.Local).server
		holder := slices.IndexFunc(r.servers, func(a *app) bool { return a.host == r.net.Current() })
		if e.app = r.servers[holder]; holder > 0 {
			r.Seen["links handed over"]++
		}
		e.begin(fmt.Sprintf("%v/%d", stack, accepted))
		return e.build(socket, link, layers)
	}
	r.listeners++
	succeed(r.seam.Listen(r.group, stack.String(), r.servers[0].host.Listen(stack.port()), selector.WithBuilder(build)))
}

func (l *link) connect() {
	e := l.client
	e.begin(e.name)
	build := func(socket transport.Socket, link transport.Link) []transport.Layer {
		return e.build(socket, link, l.layers)
	}
	l.connecting = l
	succeed(e.app.selector.Connect(e.id, fmt.Sprint(brokerName, ":", l.stack.port()), selector.WithBuilder(build)))
	synctest.Wait()
}

// resolve is the client's Resolve hook. For a link with an odd number, the first address refuses the connection.
func (r *run) resolve(context.Context, string) ([]netip.AddrPort, error) {
	l := r.connecting
	r.work()
	ip := netip.AddrFrom4([4]byte{127, 0, 1, byte(l.number)})
	addrs := []netip.AddrPort{netip.AddrPortFrom(ip, refusingPort), netip.AddrPortFrom(ip, l.stack.port())}
	return addrs[1-l.number%2:], nil
}

func (r *run) dial(addr netip.AddrPort, _ socket.Buffers) (socket.Conn, bool, error) {
	conn, connected := r.client.host.Dial(addr)
	l := r.linkAt(addr)
	l.onDialling()
	if addr.Port() != refusingPort {
		if l.conn = conn; l.onDial != nil {
			l.onDial(conn)
		}
	}
	return conn, connected, nil
}

// sever returns a function that ends the connection, if there is one by then.
func (l *link) sever(how func(*simnet.Conn)) func() {
	return func() {
		if l.conn != nil {
			l.net.Note(l.client.name, "severed", 0)
			l.severed = true
			how(l.conn)
		}
	}
}

func (e *end) stall(d time.Duration) {
	if e.conn != nil {
		e.link.net.Note(e.name, "stalled for µs", int(d.Microseconds()))
		e.conn.Stall(d)
	}
}

func (e *end) begin(id string) {
	e.id, e.beganAt = id, e.link.net.Now()
	e.app.ends = append(e.app.ends, e)
	e.link.net.Note(e.name, "begins "+e.link.stack.String(), 0)
}

// open reports whether the application may use the link's id.
func (e *end) open() bool { return e.id != "" && e.failure == nil && !e.flushing && !e.closed }

func (e *end) sendBacklog() {
	for e.backlog > 0 && e.open() {
		payload := e.link.payload()
		if !e.sent(payload, e.app.selector.Send(e.id, payload)) {
			return
		}
		e.backlog--
	}
}

// sent checks the result of a Send or a Forward, and reports whether the selector accepted the payload.
func (e *end) sent(payload []byte, err error) bool {
	if len(e.sends)-e.returned == e.app.options.MaxQueuedSends {
		must(errors.Is(err, selector.ErrBusy), "%s has a full queue, but a send returns %v", e, err)
		return false
	}
	succeed(err)
	e.link.net.Note(e.name, "sends", len(payload))
	e.sends = append(e.sends, send{payload: payload})
	return true
}

// call calls a selector method on the link, and then sets *flag to value. It does nothing unless the link is open.
func (e *end) call(what string, method func(id string) error, flag *bool, value bool) {
	if e.open() {
		e.link.net.Note(e.name, what, 0)
		succeed(method(e.id))
		*flag = value
	}
}

func (e *end) mute()     { e.call("Mute", e.app.selector.Mute, &e.muted, true) }
func (e *end) unmute()   { e.call("Unmute", e.app.selector.Unmute, &e.muted, false) }
func (e *end) closeNow() { e.call("CloseLink", e.app.selector.CloseLink, &e.closed, true) }

func (e *end) fail() {
	fail := func(id string) error { return e.app.selector.Fail(id, errors.New("the caller's reason")) }
	e.call("Fail", fail, &e.aborted, true)
}

func (e *end) closeAfterFlush() {
	e.call("CloseAfterFlush", e.app.selector.CloseAfterFlush, &e.flushing, true)
}
