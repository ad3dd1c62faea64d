package socket

import (
	"errors"
	"net/netip"
	"os"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/klink/klink/transport"
)

// The calls here are not overlapped, so they post nothing to a completion port. That makes them safe on an adopted
// socket, which Go's net package has bound to the runtime's port.

// handle is what the system calls take for a socket. Windows gives out small multiples of four and reuses them, so a
// handle can index a slice, as a descriptor can.
type handle = syscall.Handle

// These are in Winsock's headers, and x/sys lacks them.
const (
	soOOBInline      = 0x0100
	soError          = 0x1007
	fionbio          = 0x8004667e
	sioTCPInitialRTO = 0x98000011
)

const (
	// maxWrite limits one write, to preserve back-pressure. Windows accepts a whole write of any size as long as its
	// send buffer has any room.
	maxWrite = 128 << 10
	// maxRead keeps a length within 32 bits.
	maxRead = 1 << 30

	socketFlags = windows.WSA_FLAG_OVERLAPPED | windows.WSA_FLAG_NO_HANDLE_INHERIT
)

var acceptProc = windows.NewLazySystemDLL("ws2_32.dll").NewProc("accept")

func open(family int, to netip.Addr) (handle, error) {
	fd, err := windows.WSASocket(int32(family), windows.SOCK_STREAM, windows.IPPROTO_TCP, nil, 0, socketFlags)
	if err == nil && to.IsLoopback() {
		sendOneSYN(fd)
	}
	return handle(fd), err
}

// sendOneSYN makes a refused connect fail at once, as Go's dialer does on loopback. Windows would retry for 2 s, which
// would delay each link to a "localhost" that listens on only one of its two addresses.
func sendOneSYN(fd windows.Handle) {
	const defaultRTT, noRetransmissions, firstBuildWithIt = 0xffff, 0xfe, 16299
	if _, _, build := windows.RtlGetNtVersionNumbers(); build < firstBuildWithIt {
		return
	}
	_ = ioctl(fd, sioTCPInitialRTO, struct { // The connect works without it.
		rtt                   uint16
		maxSYNRetransmissions uint8
	}{defaultRTT, noRetransmissions})
}

func ioctl[T any](fd windows.Handle, code uint32, input T) error {
	var returned uint32
	size := uint32(unsafe.Sizeof(input))
	return windows.WSAIoctl(fd, code, (*byte)(unsafe.Pointer(&input)), size, nil, 0, &returned, nil, 0)
}

func accept(listener handle) (handle, syscall.Sockaddr, error) {
	var raw syscall.RawSockaddrAny
	size := int32(unsafe.Sizeof(raw))
	fd, _, err := acceptProc.Call(uintptr(listener), uintptr(unsafe.Pointer(&raw)), uintptr(unsafe.Pointer(&size)))
	if handle(fd) == syscall.InvalidHandle {
		return 0, nil, err
	}
	syscall.CloseOnExec(handle(fd))
	peer, _ := raw.Sockaddr() // It fails only for a family that AdoptListener refuses.
	return handle(fd), peer, nil
}

func dup(fd handle) (handle, error) {
	var info windows.WSAProtocolInfo
	if err := windows.WSADuplicateSocket(windows.Handle(fd), windows.GetCurrentProcessId(), &info); err != nil {
		return 0, os.NewSyscallError("WSADuplicateSocket", err)
	}
	const fromInfo = -1
	second, err := windows.WSASocket(fromInfo, fromInfo, fromInfo, &info, 0, socketFlags)
	if err != nil {
		return 0, os.NewSyscallError("WSASocket", err)
	}
	syscall.CloseOnExec(handle(second))
	return handle(second), nil
}

// prepare makes fd non-blocking. It also makes urgent (out-of-band) data arrive in the normal stream. Otherwise
// nothing would read such data, and the poller would report it in every wait.
func prepare(fd handle) error {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, soOOBInline, 1); err != nil {
		return err
	}
	return ioctl(windows.Handle(fd), fionbio, uint32(1))
}

func wsaBuf(p []byte, limit int) windows.WSABuf {
	return windows.WSABuf{Len: uint32(min(len(p), limit)), Buf: unsafe.SliceData(p)}
}

func read(fd handle, p []byte) (int, error) {
	var n, flags uint32
	buf := wsaBuf(p, maxRead)
	err := windows.WSARecv(windows.Handle(fd), &buf, 1, &n, &flags, nil, nil)
	return int(n), err
}

// write continues until p is written or the socket is full, because callers take a short count to mean a full socket.
func write(fd handle, p []byte) (written int, err error) {
	for written < len(p) {
		var n uint32
		buf := wsaBuf(p[written:], maxWrite)
		if err = windows.WSASend(windows.Handle(fd), &buf, 1, &n, 0, nil, nil); err != nil {
			break
		}
		written += int(n)
	}
	if errors.Is(err, windows.WSAEWOULDBLOCK) && written > 0 {
		return written, nil
	}
	return written, err
}

func closeSocket(fd handle) error { return syscall.Closesocket(fd) }

func inProgress(connectErr error) bool { return errors.Is(connectErr, windows.WSAEWOULDBLOCK) }

func abortedBeforeAccept(acceptErr error) bool {
	return errors.Is(acceptErr, wsaECONNRESET) || errors.Is(acceptErr, wsaECONNABORTED)
}

func ioError(call string, err error) error {
	if errors.Is(err, windows.WSAEWOULDBLOCK) {
		return transport.ErrWouldBlock
	}
	return os.NewSyscallError(call, err)
}
