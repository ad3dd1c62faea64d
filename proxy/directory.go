package proxy

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/klink/klink/proxy/internal/wire"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

const (
	// maxNodes bounds the ports that a cluster's replies can make the proxy open.
	maxNodes = 4096
	// forgetAfter is how long a broker keeps its port once the cluster stops naming it. Any restart is shorter.
	forgetAfter = time.Hour
	// anyBroker is the node id of a client that is bootstrapping.
	anyBroker int32 = -1
)

var errUnknownNode = errors.New("the client asked for a broker that the cluster has not named")

// directory has the brokers that the cluster has named, and the address at which the proxy serves each.
// Any goroutine may call its methods.
type directory struct {
	listeners *listeners
	host      string      // Config.Advertise
	ports     PortRange   // zero if the system chooses
	sni       *sniPattern // nil unless one port serves all brokers
	log       *slog.Logger
	faults    *faultLog

	mu    sync.Mutex
	nodes map[int32]*node
}

type node struct {
	// addr is the broker's real host:port.
	addr    string
	namedAt time.Time
	// port is where the proxy serves this broker. It is zero until there is one, and with SNI.
	port int
}

// advertise records the brokers in a reply, and replaces their addresses with the proxy's. Their ports are open when it
// returns. complete says that endpoints has all of the cluster's live brokers.
func (d *directory) advertise(endpoints []wire.Endpoint, complete bool, host string, now time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	known := len(d.nodes)
	for _, endpoint := range endpoints {
		d.record(endpoint, now)
	}
	changed := len(d.nodes) != known
	if complete {
		changed = d.forgetAbsent(now) || changed
	}
	if changed && d.ports != (PortRange{}) {
		d.assignPorts()
	}
	for i := range endpoints {
		endpoint := &endpoints[i]
		endpoint.Host, endpoint.Port = d.serve(endpoint.ID, cmp.Or(d.host, host))
	}
}

func (d *directory) record(endpoint wire.Endpoint, now time.Time) {
	if endpoint.ID < 0 || endpoint.Host == "" || endpoint.Port < 1 || endpoint.Port > math.MaxUint16 {
		return
	}
	n := d.nodes[endpoint.ID]
	if n == nil {
		if len(d.nodes) == maxNodes {
			d.faults.warn("too many brokers", fmt.Errorf("the cluster has named more than %d", maxNodes))
			return
		}
		n = &node{}
		d.nodes[endpoint.ID] = n
	}
	if addr := net.JoinHostPort(endpoint.Host, strconv.Itoa(int(endpoint.Port))); addr != n.addr {
		n.addr = addr
		d.log.Info("found broker", "node", endpoint.ID, "broker", addr)
	}
	n.namedAt = now
}

// forgetAbsent drops the brokers that have been absent for long. If there are more brokers than ports, it drops all
// that are absent now. It reports whether it dropped any.
func (d *directory) forgetAbsent(now time.Time) (dropped bool) {
	crowded := len(d.nodes) == maxNodes || d.ports != PortRange{} && len(d.nodes) > d.ports.size()
	for id, n := range d.nodes {
		if absent := now.Sub(n.namedAt); absent >= forgetAfter || absent > 0 && crowded {
			// A port in the range stays open, since another broker may get it at once.
			if d.ports == (PortRange{}) {
				d.listeners.close(n.port)
			}
			delete(d.nodes, id)
			d.log.Info("forgot broker", "node", id, "broker", n.addr)
			dropped = true
		}
	}
	return dropped
}

func (d *directory) assignPorts() {
	ports, moved := d.ports.assign(slices.Collect(maps.Keys(d.nodes)))
	for id, n := range d.nodes {
		if port := ports[id]; port != n.port {
			d.setPort(id, port)
		}
	}
	if len(moved) > 0 {
		d.faults.warn("brokers compete for ports", fmt.Errorf("in the range %v, the nodes %v do not have their "+
			"own ports, and may move when brokers are added: choose a larger range", d.ports, moved))
	}
}

func (d *directory) setPort(id int32, port int) {
	if d.nodes[id].port = port; port != 0 {
		d.log.Info("serving broker", "node", id, "port", port)
	}
}

// serve returns the address at which clients reach a broker, or an empty host if there is none.
func (d *directory) serve(id int32, host string) (string, int32) {
	n := d.nodes[id]
	switch {
	case n == nil:
		return "", 0
	case d.sni != nil:
		return d.sni.host(id), int32(cmp.Or(d.sni.port, d.listeners.bootstrap.Port))
	case n.port == 0 && d.ports != PortRange{}:
		err := fmt.Errorf("the range %v is full: choose a larger one", d.ports)
		d.faults.warn("a broker has no port", err, "node", id)
		return "", 0
	}
	port, err := d.listeners.open(n.port)
	if err != nil {
		if !errors.Is(err, selector.ErrClosed) { // That only means that the proxy is stopping.
			d.faults.warn("a broker has no port", err, "node", id)
		}
		return "", 0
	}
	if n.port == 0 {
		d.setPort(id, port)
	}
	return host, int32(port)
}

// nodeFor returns the broker that a client has asked for by its port or its TLS server name, or anyBroker.
func (d *directory) nodeFor(client transport.Peer) (int32, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.sni != nil {
		id, fits := d.sni.nodeID(client.TLS.ServerName)
		switch {
		case !fits:
			return anyBroker, nil
		case d.nodes[id] == nil:
			return 0, errUnknownNode
		default:
			return id, nil
		}
	}
	port := int(client.Local.Port())
	if port == d.listeners.bootstrap.Port {
		return anyBroker, nil
	}
	for id, n := range d.nodes {
		if n.port == port {
			return id, nil
		}
	}
	return 0, errUnknownNode
}

// addrOf returns a broker's real address, or "" if the broker has been forgotten.
func (d *directory) addrOf(id int32) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if n := d.nodes[id]; n != nil {
		return n.addr
	}
	return ""
}

// addrs returns the brokers' real addresses. Those that the cluster has named most recently come first.
func (d *directory) addrs() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	var addrs []string
	newestFirst := func(a, b *node) int { return b.namedAt.Compare(a.namedAt) }
	for _, n := range slices.SortedFunc(maps.Values(d.nodes), newestFirst) {
		addrs = append(addrs, n.addr)
	}
	return addrs
}
