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

// link is a connection as the simulation knows it. Its number is the last byte of its address, by which the
// sockets of both ends are recognised.
type link struct {
	*run
	number         int
	stack          Stack
	layers         []transport.Wrapper // the client's
	client, server *end
	// doomed has credentials that must be refused.
	doomed  bool
	severed bool
	conn    *simnet.Conn // the client's
	onDial  func(*simnet.Conn)
	// dialled says that the link has left the client's queue, and dialledAt when.
	dialled   bool
	dialledAt time.Duration
}

// end is what one application has done with a link, and been told of it.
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
	beganAt, heardAt         time.Duration
	failure                  *linkerr.Error

	// The taps note the rest. Provoked and arrived are as of the stack's close.
	conn                            *simnet.Conn
	prepared, stackClosed, provoked bool
	arrived                         int
}

type send struct {
	payload []byte
	// writtenBy, unless zero, is an offset in the stream that the frame does not reach beyond.
	writtenBy int
}

func (e *end) String() string { return e.name + " (" + e.link.stack.String() + ")" }

func (r *run) addLink(stack Stack, doomed bool) *link {
	l := &link{run: r, number: len(r.links), stack: stack, doomed: doomed}
	l.client = &end{link: l, app: r.client, name: fmt.Sprint("client:", l.number)}
	l.server = &end{link: l, app: r.servers[0], name: fmt.Sprint("server:", l.number)}
	l.client.peer, l.server.peer = l.server, l.client
	if !slices.ContainsFunc(r.links, func(other *link) bool { return other.stack == stack }) {
		r.listen(stack)
	}
	// Links that share their layers resume each other's TLS sessions.
	if i := slices.IndexFunc(r.links, func(other *link) bool { return other.stack == stack && other.doomed == doomed }); i >= 0 {
		l.layers = r.links[i].layers
	} else {
		l.layers = r.clientLayers(stack, doomed)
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

// resolve gives every other link a first address that refuses.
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

// sent takes the answer to a Send or a Forward, and reports whether the selector took the payload.
func (e *end) sent(payload []byte, err error) bool {
	if len(e.sends)-e.returned == e.app.options.MaxQueuedSends {
		must(errors.Is(err, selector.ErrBusy), "%s answers a send too many with %v", e, err)
		return false
	}
	succeed(err)
	e.link.net.Note(e.name, "sends", len(payload))
	e.sends = append(e.sends, send{payload: payload})
	return true
}

// call makes a call on the link if it is open, and then sets flag.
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
	e.call("Fail", func(id string) error { return e.app.selector.Fail(id, errors.New("the caller's reason")) }, &e.aborted, true)
}

func (e *end) closeAfterFlush() {
	e.call("CloseAfterFlush", e.app.selector.CloseAfterFlush, &e.flushing, true)
}
