//go:build unix

package socket

import (
	"net"
	"os"
)

// Blocking returns a second handle on c's connection, whose Read and Write block. The handle is meant for another
// goroutine, which must close it. The connection stays open until both handles are closed.
func Blocking(c Conn) (net.Conn, error) {
	fd, err := dup(c.FD())
	if err != nil {
		return nil, err
	}
	local, remote := c.Addrs()
	file := os.NewFile(uintptr(fd), "socket")
	return fileConn{file, net.TCPAddrFromAddrPort(local), net.TCPAddrFromAddrPort(remote)}, nil
}

// fileConn is used instead of net.FileConn, which would replace the socket's keep-alive timers with Go's.
type fileConn struct {
	*os.File
	local, remote net.Addr
}

func (c fileConn) LocalAddr() net.Addr  { return c.local }
func (c fileConn) RemoteAddr() net.Addr { return c.remote }
