package route

import (
	"net"
	"strings"

	netproxy "golang.org/x/net/proxy"
)

// socksRefusals is keyed by the suffixes of x/net's error messages. That package exports no error values, so a test
// checks each message.
var socksRefusals = map[string]refusal{
	"no acceptable authentication methods":    {loginRefused, "no acceptable authentication method"},
	"username/password authentication failed": {loginRefused, "authentication failed"},
	// Some proxies put the SOCKS version (5) in a refusal of the login, where RFC 1929 requires 1.
	"invalid username/password version": {loginRefused, "authentication failed"},

	"general SOCKS server failure":      {proxyError, "general failure"},
	"connection not allowed by ruleset": {forbidden, "connection not allowed"},
	"network unreachable":               {targetUnreachable, "network unreachable"},
	"host unreachable":                  {targetUnreachable, "host unreachable"},
	"connection refused":                {targetRefused, "connection refused"},
	"TTL expired":                       {targetUnreachable, "TTL expired"},
	"command not supported":             {forbidden, "command not supported"},
	"address type not supported":        {forbidden, "address type not supported"},
}

// requestSOCKS5 returns nil once the tunnel is open. The format limits the proxy's replies to 266 bytes in all.
func (p Path) requestSOCKS5(conn net.Conn) *refusal {
	var auth *netproxy.Auth
	if login := p.proxy.login; login != nil {
		auth = &netproxy.Auth{User: login.Username()}
		auth.Password, _ = login.Password()
	}
	dialer, err := netproxy.SOCKS5("tcp", p.proxy.addr, auth, connected{conn})
	if err == nil {
		_, err = dialer.Dial("tcp", p.target)
	}
	if err == nil {
		return nil
	}
	for message, known := range socksRefusals {
		if strings.HasSuffix(err.Error(), message) {
			return &known
		}
	}
	if strings.Contains(err.Error(), "unknown code: ") {
		return &refusal{proxyError, "an error that RFC 1928 does not list"}
	}
	return &refusal{notAProxy, "something other than SOCKS5"}
}

// connected is a dialer that returns a connection which is already open.
type connected struct{ conn net.Conn }

func (c connected) Dial(_, _ string) (net.Conn, error) { return c.conn, nil }
