//go:build linux

package client

import (
	"crypto/aes"
	"crypto/cipher"
	"errors"
	"io"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
)

// recordSize is the most that a TLS record carries.
const recordSize = 16 << 10

// floorClient does only what no secure link can avoid. It is a bare epoll loop on the plaintext port, which
// also seals and opens each batch with AES-128-GCM, and throws the result away.
type floorClient struct {
	addr   unix.SockaddrInet4
	epoll  int
	events []unix.EpollEvent
	links  []floorLink

	gcm                   cipher.AEAD
	nonce, header, record []byte
}

type floorLink struct {
	progress
	fd     int
	unsent []byte
	// blocked is whether epoll also waits for room to write.
	blocked bool
}

func newFloor(server echo.Endpoint) (*floorClient, error) {
	addr, err := netip.ParseAddrPort(server.Plaintext)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(make([]byte, 16))
	if err != nil {
		return nil, err
	}
	gcm, err := cipher.NewGCM(block)
	if err != nil {
		return nil, err
	}
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	return &floorClient{
		addr:   unix.SockaddrInet4{Addr: addr.Addr().As4(), Port: int(addr.Port())},
		epoll:  epoll,
		events: make([]unix.EpollEvent, 1024),
		gcm:    gcm,
		nonce:  make([]byte, gcm.NonceSize()),
		header: make([]byte, 5),
		record: make([]byte, 0, recordSize+gcm.Overhead()),
	}, err
}

func (c *floorClient) Open(links int) error {
	for range links {
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return err
		}
		c.links = append(c.links, floorLink{fd: fd})
		if err := errors.Join(
			unix.Connect(fd, &c.addr),
			unix.SetNonblock(fd, true),
			unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NODELAY, 1),
			c.watch(unix.EPOLL_CTL_ADD, len(c.links)-1),
		); err != nil {
			return err
		}
	}
	return nil
}

// watch has epoll report a link by its number.
func (c *floorClient) watch(operation, number int) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(number)}
	if c.links[number].blocked {
		event.Events |= unix.EPOLLOUT
	}
	return unix.EpollCtl(c.epoll, operation, c.links[number].fd, &event)
}

func (c *floorClient) Run(round workload.Round) error {
	for i := range round.Batches {
		c.links[round.FirstLink+i].progress = progress{batch: &round.Batches[i], repeats: round.Repeats}
		if err := c.send(round.FirstLink + i); err != nil {
			return err
		}
	}
	for busy := len(round.Batches); busy > 0; {
		n, err := unix.EpollWait(c.epoll, c.events, -1)
		if err != nil && !errors.Is(err, unix.EINTR) {
			return err
		}
		for _, event := range c.events[:max(n, 0)] {
			done, err := c.visit(int(event.Fd), event.Events)
			if err != nil {
				return err
			}
			if done {
				busy--
			}
		}
	}
	return nil
}

// visit reports whether the link has finished its round.
func (c *floorClient) visit(number int, events uint32) (done bool, err error) {
	link := &c.links[number]
	switch {
	case link.batch == nil:
		return false, errors.New("an idle link has ended, or received bytes")
	case events&unix.EPOLLOUT != 0:
		return false, c.write(number)
	}
	n, err := unix.Read(link.fd, link.room())
	if err != nil {
		return false, err
	}
	if n == 0 {
		return false, io.ErrUnexpectedEOF
	}
	if ended, err := link.advance(n); err != nil || !ended {
		return false, err
	}
	if link.repeats > 0 {
		return false, c.send(number)
	}
	link.progress, link.unsent = progress{}, nil
	return true, nil
}

func (c *floorClient) send(number int) error {
	link := &c.links[number]
	link.unsent = link.batch.Joined
	for plaintext := range slices.Chunk(link.unsent, recordSize) {
		sealed := c.gcm.Seal(c.record, c.nonce, plaintext, c.header)
		if _, err := c.gcm.Open(sealed[:0], c.nonce, sealed, c.header); err != nil {
			return err
		}
	}
	return c.write(number)
}

func (c *floorClient) write(number int) error {
	link := &c.links[number]
	n, err := unix.Write(link.fd, link.unsent)
	if err != nil && !errors.Is(err, unix.EAGAIN) {
		return err
	}
	link.unsent = link.unsent[max(n, 0):]
	if blocked := len(link.unsent) > 0; blocked != link.blocked {
		link.blocked = blocked
		return c.watch(unix.EPOLL_CTL_MOD, number)
	}
	return nil
}

// progress is a link's position in a round. The floor checks a whole batch at once, and does not split it into frames.
type progress struct {
	batch   *workload.Batch
	filled  int
	repeats int
}

// room is where the next bytes of the echo go.
func (p *progress) room() []byte { return p.batch.Inbox[p.filled:] }

// advance counts n bytes of room as filled, and reports whether they ended the batch.
func (p *progress) advance(n int) (ended bool, err error) {
	if p.filled += n; p.filled < len(p.batch.Inbox) {
		return false, nil
	}
	p.filled = 0
	p.repeats--
	return true, workload.Check(p.batch.Joined, p.batch.Inbox)
}
