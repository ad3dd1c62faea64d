package poller

import (
	"errors"
	"os"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/klink/klink/transport"
)

var selectProc = windows.NewLazySystemDLL("ws2_32.dll").NewProc("select")

// portable uses Winsock's select. The cost of a wait grows with the number of watched sockets.
//
// WSAPoll is not suitable. Before Windows 10 version 2004, it never reports a failed connect. Also, once a peer has
// stopped writing, WSAPoll reports that in every wait, even to a caller that waits only to write.
type portable struct {
	watched map[int]transport.Interest
	// wake is a UDP socket on loopback. It is connected to itself, so it receives from nobody else.
	wake                       windows.Handle
	readable, writable, failed socketSet
	ready                      map[int]transport.Interest
	events                     []Event
}

// socketSet has the layout of an fd_set: a count, and then that many sockets. Winsock takes a set of any size.
type socketSet []windows.Handle

func (s *socketSet) reset() { *s = append((*s)[:0], 0) }

func (s *socketSet) add(socket windows.Handle) {
	*s = append(*s, socket)
	(*s)[0]++
}

func (s *socketSet) members() []windows.Handle { return (*s)[1 : 1+uint32((*s)[0])] }

// NewPortable returns a poller that works on every version of Windows.
func NewPortable() (Poller, error) {
	wake, err := windows.WSASocket(windows.AF_INET, windows.SOCK_DGRAM, 0, nil, 0,
		windows.WSA_FLAG_OVERLAPPED|windows.WSA_FLAG_NO_HANDLE_INHERIT)
	if err != nil {
		return nil, os.NewSyscallError("WSASocket", err)
	}
	p := &portable{watched: map[int]transport.Interest{}, wake: wake, ready: map[int]transport.Interest{}}
	if err := connectToItself(wake); err != nil {
		return nil, errors.Join(err, p.Close())
	}
	return p, nil
}

// connectToItself makes the socket non-blocking, binds it to loopback, and connects it to its own address.
func connectToItself(socket windows.Handle) error {
	const fionbio = 0x8004667e
	on, returned := uint32(1), uint32(0)
	err := windows.WSAIoctl(socket, fionbio, (*byte)(unsafe.Pointer(&on)), 4, nil, 0, &returned, nil, 0)
	if err != nil {
		return os.NewSyscallError("WSAIoctl", err)
	}
	if err := windows.Bind(socket, &windows.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return os.NewSyscallError("bind", err)
	}
	own, err := windows.Getsockname(socket)
	if err != nil {
		return os.NewSyscallError("getsockname", err)
	}
	return os.NewSyscallError("connect", windows.Connect(socket, own))
}

func (p *portable) Change(fd int, _, to transport.Interest) error {
	if p.watched[fd] = to; to == 0 {
		delete(p.watched, fd)
	}
	return nil
}

func (p *portable) Wait(timeout time.Duration, _ int) ([]Event, error) {
	p.fillSets()
	wait := milliseconds(timeout)
	limit := windows.Timeval{Sec: int32(wait / 1000), Usec: int32(wait % 1000 * 1000)}
	// selectProc.Call would allocate.
	n, _, err := syscall.SyscallN(selectProc.Addr(), 0, uintptr(unsafe.Pointer(&p.readable[0])),
		uintptr(unsafe.Pointer(&p.writable[0])), uintptr(unsafe.Pointer(&p.failed[0])), uintptr(unsafe.Pointer(&limit)))
	if int32(n) < 0 {
		return nil, os.NewSyscallError("select", err)
	}
	if n == 0 {
		return nil, nil
	}
	// A socket can be in several sets, and gets one event.
	clear(p.ready)
	p.note(p.readable, transport.Read)
	p.note(p.writable, transport.Write)
	p.note(p.failed, transport.Read|transport.Write)
	p.events = p.events[:0]
	for fd, ready := range p.ready {
		if windows.Handle(fd) == p.wake {
			p.drain()
		} else {
			p.events = append(p.events, Event{FD: fd, Ready: ready})
		}
	}
	return p.events, nil
}

// fillSets runs before each wait, because select leaves only the sockets that are ready in the sets.
func (p *portable) fillSets() {
	p.readable.reset()
	p.writable.reset()
	p.failed.reset()
	p.readable.add(p.wake)
	for fd, interest := range p.watched {
		if interest&transport.Read != 0 {
			p.readable.add(windows.Handle(fd))
		}
		if interest&transport.Write != 0 {
			p.writable.add(windows.Handle(fd))
			p.failed.add(windows.Handle(fd)) // A connect that fails shows only here.
		}
	}
}

func (p *portable) note(set socketSet, ready transport.Interest) {
	for _, socket := range set.members() {
		p.ready[int(socket)] |= ready
	}
}

// Wake ignores a failed send. A send fails only if the socket is full of earlier wake-ups, which end the wait anyway.
func (p *portable) Wake() {
	var sent uint32
	_ = windows.WSASend(p.wake, &windows.WSABuf{Len: 1, Buf: new(byte)}, 1, &sent, 0, nil, nil)
}

// drain reads a limited number of wake-ups, so that constant calls of Wake cannot keep Wait from returning.
func (p *portable) drain() {
	buf := windows.WSABuf{Len: 1, Buf: new(byte)}
	for range 64 {
		var received, flags uint32
		if windows.WSARecv(p.wake, &buf, 1, &received, &flags, nil, nil) != nil {
			return
		}
	}
}

func (p *portable) Close() error {
	return os.NewSyscallError("closesocket", windows.Closesocket(p.wake))
}
