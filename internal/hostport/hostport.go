// Package hostport takes a broker's address apart.
package hostport

import (
	"net"
	"strconv"
	"strings"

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

// WithoutUserInfo keeps the password of user:password@host out of an error or a log.
func WithoutUserInfo(addr string) string { return addr[strings.LastIndexByte(addr, '@')+1:] }

// Host returns addr without its port.
func Host(addr string) string {
	if host, _, err := net.SplitHostPort(addr); err == nil {
		return host
	}
	return addr
}
