// Package hostport parses and resolves a broker's address.
package hostport

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/linkerr"
)

// Split checks that addr is a host and a port number, and returns them.
func Split(addr string) (host string, port uint16, err error) {
	host, portText, splitErr := net.SplitHostPort(addr)
	number, portErr := strconv.ParseUint(portText, 10, 16)
	if splitErr != nil || portErr != nil || number == 0 || host == "" || strings.ContainsAny(host, " \t\r\n/@") {
		failure := linkerr.Errorf(linkerr.Config, "the address is not a host and a port")
		failure.Hint = "write it as broker-1:9093, 10.0.0.1:9093 or [::1]:9093"
		return "", 0, failure.At(WithoutUserInfo(addr), linkerr.StageConfig)
	}
	return host, uint16(number), nil
}

// WithoutUserInfo removes "user:password@" from addr, so that the address is safe in an error or a log.
func WithoutUserInfo(addr string) string { return addr[strings.LastIndexByte(addr, '@')+1:] }

// Host returns addr without its port.
func Host(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		return host
	}
	return addr
}

// Resolver turns a host and a port into the IP addresses to try.
type Resolver = func(ctx context.Context, addr string) ([]netip.AddrPort, error)

// Resolve calls resolver, and returns at least one address or an error. An empty result or a panic becomes an error.
func Resolve(ctx context.Context, resolver Resolver, addr string) (found []netip.AddrPort, err error) {
	defer offload.Recover("the Resolve hook", &err)
	if found, err = resolver(ctx, addr); err == nil && len(found) == 0 {
		err = errors.New("the name has no address")
	}
	return found, err
}
