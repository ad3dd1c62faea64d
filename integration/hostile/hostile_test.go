//go:build linux

package hostile_test

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// unfinishedHello is three whole records and most of a fourth, of the largest ClientHello that Go takes.
func unfinishedHello() []byte {
	const recordHeader, helloHeader = "\x16\x03\x01\x40\x00", "\x01\x01\x00\x00"
	records := bytes.Repeat(append([]byte(recordHeader), make([]byte, 16*kib)...), 4)
	copy(records[len(recordHeader):], helloHeader)
	return records[:len(records)-1]
}

func TestPeersThatStallBeforeTheirLogin(t *testing.T) {
	t.Parallel()
	const crowd = 5000
	needDescriptors(t, 2*crowd)
	for name, c := range map[string]struct {
		peers, limit int
		handshake    bool
		sends        []byte
	}{
		"in silence":                   {crowd, 48 * mib, false, nil},
		"early in the ClientHello":     {sized(1100, crowd), 48 * mib, false, unfinishedHello()[:100]},
		"late in a 64 KiB ClientHello": {sized(1100, crowd), 256 * mib, false, unfinishedHello()},
		"early in a 512 KiB token":     {sized(100, crowd), 128 * mib, true, claim(512*kib, 1)},
		"midway in a 512 KiB token":    {sized(150, crowd), 256 * mib, true, claim(512*kib, 130*kib)},
		"late in a 512 KiB token":      {sized(250, crowd), sized(96, 128) * mib, true, claim(512*kib, 512*kib-1)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			s.withstand(c.limit, func() {
				s.crowd(c.peers, func() error {
					conn, err := s.connect()
					if err != nil {
						return err
					}
					if c.handshake {
						conn = tls.Client(conn, s.tls)
					}
					_, err = conn.Write(c.sends)
					return unlessDropped(err)
				})
			})
		})
	}
}

func unlessDropped(err error) error {
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func TestPeersThatClaim100MiBAndSendOneByte(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withstand(sized(48, 160)*mib, func() {
		s.crowd(sized(200, 5000), func() error {
			conn, err := s.logIn()
			if err == nil {
				_, err = conn.Write(claim(100*mib, 1))
			}
			return err
		})
	})
}

func TestAPeerThatNeverReads(t *testing.T) {
	t.Parallel()
	s := start(t)
	s.withstand(48*mib, func() {
		conn, err := s.logIn()
		require.NoError(t, err)
		request := claim(mib, mib)
		for sent := 0; err == nil; sent++ {
			require.Less(t, sent, 256, "nothing pushes back")
			require.NoError(t, conn.SetWriteDeadline(time.Now().Add(time.Second)))
			_, err = conn.Write(request)
		}
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	})
}

// Together these peers want far more than the budget, so some must be dropped for the good links to go on.
func TestPeersThatHoldLargeFrames(t *testing.T) {
	t.Parallel()
	size := sized(8*mib, 100*mib)
	whole := claim(size, size)
	for name, sends := range map[string][]byte{
		"and never read the reply": whole, "and never send the last byte": whole[:len(whole)-1],
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, sized([]string{"-budget=20000000", "-frame-timeout=1s"}, nil)...)
			s.withstand(sized(96, 1024)*mib, func() {
				s.crowd(sized(12, 5), func() error {
					conn, err := s.logIn()
					if err == nil {
						_, err = conn.Write(sends)
					}
					return unlessDropped(err)
				})
			})
		})
	}
}

// The selector's own tests count its waits, to show that the loop does not spin meanwhile.
func TestAListenerOutOfDescriptorsRecovers(t *testing.T) {
	t.Parallel()
	const descriptors = 32
	s := start(t, "-descriptors=32")
	s.withstand(48*mib, func() {
		var peers []net.Conn
		for range 2 * descriptors {
			conn, err := s.connect()
			require.NoError(t, err)
			peers = append(peers, conn)
		}
		require.Eventually(t, func() bool { return s.descriptors() >= descriptors },
			30*time.Second, 10*time.Millisecond)
		for _, conn := range peers {
			require.NoError(t, conn.Close())
		}
	})
}
