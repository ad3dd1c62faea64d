//go:build linux

package hostile_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

// In the usual run FrameTimeout outlasts the test, so no eviction can be what lets the good frames through.
func TestPeersThatStallInsideLargeFrames(t *testing.T) {
	t.Parallel()
	size := sized(8*mib, 100*mib)
	stream := claim(size, size-1)
	for _, peers := range sized([]int{12}, []int{12, 200}) {
		t.Run(fmt.Sprint(peers), func(t *testing.T) {
			s := start(t, sized([]string{"-budget=20000000", "-frame-timeout=1h"}, nil)...)
			s.withstand(sized(96, 1024)*mib, func() {
				for range peers {
					conn, err := s.logIn()
					require.NoError(t, err)
					go conn.Write(stream) //nolint:errcheck // It ends with the cleanup, if not before.
				}
				s.awaitPausedLinks(peers - 4)
			})
		})
	}
}

// The SASL layer holds these frames, so they are outside the budget for frames.
func TestPeersThatStallInsideARenewal(t *testing.T) {
	t.Parallel()
	peers := sized(20, 8000)
	needDescriptors(t, peers+100)
	const saslHandshakeKey = "\x00\x11"
	renewal := claim(512*kib, 300*kib)
	copy(renewal[4:], saslHandshakeKey)
	s := start(t, "-session=1h")
	s.withstand(sized(64, 2560)*mib, func() {
		s.crowd(peers, func() error {
			conn, err := s.logIn()
			if err == nil {
				_, err = conn.Write(renewal)
			}
			return unlessDropped(err)
		})
	})
}
