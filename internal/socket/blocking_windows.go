package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/windows"
)

// Blocking returns a second handle on c's connection, whose Read and Write block. The handle is meant for another
// goroutine, which must close it. The connection stays open until both handles are closed.
func Blocking(c Conn) (net.Conn, error) {
	closing, err := windows.CreateEvent(nil, manualReset, 0, nil)
	if err != nil {
		return nil, os.NewSyscallError("CreateEvent", err)
	}
	fd, err := dup(handle(c.FD()))
	if err != nil {
		return nil, errors.Join(err, windows.CloseHandle(closing))
	}
	local, remote := c.Addrs()
	return &overlappedConn{
		fd: fd, closing: closing,
		local: net.TCPAddrFromAddrPort(local), remote: net.TCPAddrFromAddrPort(remote),
	}, nil
}

// manualReset makes CreateEvent return an event that stays set after a wait.
const manualReset = 1

// overlappedConn blocks in overlapped calls, which work even though the socket is non-blocking. It has no deadlines.
// It is used instead of net.FileConn, which would replace the socket's keep-alive timers with Go's.
type overlappedConn struct {
	fd            handle
	local, remote net.Addr
	// closing is an event. Close sets it to end the calls in progress.
	closing   windows.Handle
	closeOnce sync.Once
	// inUse is held for reading by each call. Close holds it for writing to set closed and release the handles.
	inUse  sync.RWMutex
	closed bool
}

// operation is the memory that the system uses until an overlapped call ends.
type operation struct {
	overlapped windows.Overlapped
	buf        windows.WSABuf
	n, flags   uint32
}

func (c *overlappedConn) Read(p []byte) (int, error) {
	n, err := c.call("read", p, func(o *operation) error {
		return windows.WSARecv(windows.Handle(c.fd), &o.buf, 1, &o.n, &o.flags, &o.overlapped, nil)
	})
	if n == 0 && err == nil && len(p) > 0 {
		return 0, io.EOF
	}
	return n, err
}

func (c *overlappedConn) Write(p []byte) (written int, err error) {
	for n := 0; written < len(p) && err == nil; written += n {
		n, err = c.call("write", p[written:], func(o *operation) error {
			return windows.WSASend(windows.Handle(c.fd), &o.buf, 1, &o.n, 0, &o.overlapped, nil)
		})
	}
	return written, err
}

// call starts an overlapped call on p, and waits until the call has ended. Close cancels it.
func (c *overlappedConn) call(name string, p []byte, start func(*operation) error) (int, error) {
	c.inUse.RLock()
	defer c.inUse.RUnlock()
	if c.closed {
		return 0, net.ErrClosed
	}
	done, err := windows.CreateEvent(nil, manualReset, 0, nil)
	if err != nil {
		return 0, os.NewSyscallError("CreateEvent", err)
	}
	defer windows.CloseHandle(done) //nolint:errcheck // It fails only for a handle that is not open.
	// Windows cancels the calls of a thread that exits, so no other goroutine may get this thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	// An adopted socket is bound to the Go runtime's completion port. Setting the lowest bit of the event handle
	// tells Windows not to post the result to that port.
	o := &operation{overlapped: windows.Overlapped{HEvent: done | 1}, buf: wsaBuf(p, maxWrite)}
	if err = start(o); errors.Is(err, windows.ERROR_IO_PENDING) {
		err = c.await(o, done)
	}
	if errors.Is(err, windows.ERROR_OPERATION_ABORTED) {
		return 0, net.ErrClosed
	}
	if err != nil {
		return 0, os.NewSyscallError(name, err)
	}
	return int(o.n), nil
}

func (c *overlappedConn) await(o *operation, done windows.Handle) error {
	fd := windows.Handle(c.fd)
	first, _ := windows.WaitForMultipleObjects([]windows.Handle{done, c.closing}, false, windows.INFINITE)
	if first != windows.WAIT_OBJECT_0 {
		_ = windows.CancelIoEx(fd, &o.overlapped) // It fails if the call has just ended.
	}
	return windows.WSAGetOverlappedResult(fd, &o.overlapped, &o.n, true, &o.flags)
}

func (c *overlappedConn) Close() error {
	err := net.ErrClosed
	c.closeOnce.Do(func() {
		err = windows.SetEvent(c.closing)
		c.inUse.Lock()
		defer c.inUse.Unlock()
		c.closed = true
		err = errors.Join(err, closeSocket(c.fd), windows.CloseHandle(c.closing))
	})
	return err
}

func (c *overlappedConn) LocalAddr() net.Addr            { return c.local }
func (c *overlappedConn) RemoteAddr() net.Addr           { return c.remote }
func (*overlappedConn) SetDeadline(time.Time) error      { return os.ErrNoDeadline }
func (*overlappedConn) SetReadDeadline(time.Time) error  { return os.ErrNoDeadline }
func (*overlappedConn) SetWriteDeadline(time.Time) error { return os.ErrNoDeadline }
