package selector

import (
	"context"
	"net"
	"net/netip"

	"github.com/klink/klink/internal/hostport"
)

// SystemResolve looks up a host:port with [net.DefaultResolver]. An [Options.Resolve] function can call it after it has
// remapped a name.
func SystemResolve(ctx context.Context, addr string) ([]netip.AddrPort, error) {
	host, port, err := hostport.Split(addr)
	if err != nil {
		return nil, err
	}
	ips, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	addrs := make([]netip.AddrPort, len(ips))
	for i, ip := range ips {
		addrs[i] = netip.AddrPortFrom(ip.Unmap(), port)
	}
	return addrs, err
}

type resolution struct {
	addrs []netip.AddrPort
	err   error
}

// startLookup looks up the first hop of the link's route, on a goroutine. A literal IP address needs no lookup, unless
// Options.Resolve is set and could remap it.
func (s *Selector) startLookup(l *link) {
	resolve, addr := s.options.Resolve, l.dialing.path.FirstHop()
	if resolve == nil {
		if literal, err := netip.ParseAddrPort(addr); err == nil {
			l.dialing.Untried = []netip.AddrPort{literal}
			return
		}
		resolve = SystemResolve
	}
	l.dialing.lookup.Start(context.Background(), s.waker(l), func(ctx context.Context) (found resolution) {
		found.addrs, found.err = hostport.Resolve(ctx, resolve, addr)
		return found
	})
}
