//go:build !unix

package socket

import (
	"errors"
	"net"
)

// Blocking is not supported on this system.
func Blocking(Conn) (net.Conn, error) { return nil, errors.ErrUnsupported }
