// Package route says which address a link dials, and opens its tunnel through a forward proxy. Selectors and
// dialers both use it in these steps:
//
//  1. [Route.To] gives the [Path] to one broker.
//  2. The caller looks up [Path.FirstHop] and connects to it. [Path.Explain] describes a failure in this step.
//  3. If the path has a proxy, [Path.Tunnel] asks the proxy for the broker.
package route

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/klink/klink/internal/hostport"
	"github.com/klink/klink/linkerr"
)

// Route holds the validated settings Via and ConnectTo. It is immutable. A nil Route dials each address as given.
type Route struct {
	proxy *proxy // nil without Via
	// connectTo has its keys in canonical form.
	connectTo map[string]string
}

// New validates the two settings. Its errors have the cause [linkerr.Config].
func New(via URL, connectTo map[string]string) (*Route, error) {
	proxy, err := via.parse()
	if err != nil {
		return nil, badSetting("Via", err)
	}
	r := &Route{proxy: proxy, connectTo: map[string]string{}}
	for _, from := range slices.Sorted(maps.Keys(connectTo)) {
		if err := AddPair(r.connectTo, from, connectTo[from]); err != nil {
			return nil, badSetting("an entry of ConnectTo", err)
		}
	}
	return r, nil
}

func badSetting(name string, err error) error {
	return linkerr.Errorf(linkerr.Config, "%s %w", name, err).At("", linkerr.StageConfig)
}

// AddPair validates one entry of ConnectTo, and adds it to pairs. An error's text has no subject: the caller puts the
// setting's name before it. The text never quotes a malformed address, which may hold a password.
func AddPair(pairs map[string]string, from, to string) error {
	key, ok := canonical(from)
	if !ok {
		return errors.New("does not start with a host and a port, such as broker-1:9093")
	}
	target, ok := canonical(to)
	if !ok {
		return fmt.Errorf("does not send %s to a host and a port, such as 127.0.0.1:19093", key)
	}
	if earlier, exists := pairs[key]; exists && earlier != target {
		return fmt.Errorf("gives %s a second address", key)
	}
	pairs[key] = target
	return nil
}

// canonical returns the same string for all the spellings of one host:port.
func canonical(addr string) (spelling string, ok bool) {
	host, port, err := hostport.Split(addr)
	if err != nil {
		return "", false
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		host, ok = ip.String(), true
	} else {
		host, ok = strings.ToLower(host), isHostName(host)
	}
	return net.JoinHostPort(host, strconv.Itoa(int(port))), ok
}

// maxHostName is the most that the length byte of SOCKS5 can count.
const maxHostName = 255

func isHostName(host string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_"
	return len(host) <= maxHostName && strings.Trim(host, allowed) == ""
}

// Path is the route to one broker.
type Path struct {
	proxy *proxy
	// target is the broker's address, or its replacement from ConnectTo. remapped is true for a replacement.
	target   string
	remapped bool
}

// To returns the path to the broker at addr.
func (r *Route) To(addr string) Path {
	if r == nil {
		return Path{target: addr}
	}
	if len(r.connectTo) > 0 {
		key, _ := canonical(addr)
		if target, ok := r.connectTo[key]; ok {
			return Path{proxy: r.proxy, target: target, remapped: true}
		}
	}
	return Path{proxy: r.proxy, target: addr}
}

// FirstHop returns the host:port that this machine connects to.
func (p Path) FirstHop() string {
	if p.HasProxy() {
		return p.proxy.addr
	}
	return p.target
}

// HasProxy reports whether the first hop is a forward proxy.
func (p Path) HasProxy() bool { return p.proxy != nil }

// Direct reports whether the first hop is the broker's own address.
func (p Path) Direct() bool { return !p.HasProxy() && !p.remapped }
