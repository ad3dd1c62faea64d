package selector_test

import (
	"io"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
)

// sendUnread returns once the kernel has taken two frames, which are more than the peer's buffer holds.
func (r *rig) sendUnread(id string) (stream string) {
	payload := noise(512 << 10)
	for range 2 {
		sent := len(r.history(id).sent)
		r.send(id, payload)
		r.await(id, func(s *history) bool { return len(s.sent) > sent })
	}
	return framed(payload, payload)
}

func TestSentPayloadsReachThePeerAfterEveryKindOfClose(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		for name, closeLink := range map[string]func(*rig) error{
			"CloseLink": func(r *rig) error { return r.CloseLink("a") },
			"Close":     func(r *rig) error { return r.Close() },
		} {
			r := t.rig(selector.Options{})
			peer := r.rawPeer("a")
			want := r.sendUnread("a")
			require.NoError(t, closeLink(r), name)

			write(t, peer, framed("input after the close"))
			got, err := io.ReadAll(peer)
			require.NoError(t, err, name)
			requireSame(t, []string{want}, []string{string(got)})
			require.NoError(t, peer.Close())
		}
	})
}

func TestALinkThatStopsLingeringWithBytesUnsentHasFailed(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells how many bytes are unsent")
	}
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{CloseTimeout: brief})
		r.rawPeer("a")
		r.sendUnread("a")
		require.NoError(t, r.CloseLink("a"))
		for r.Stats().Links > 0 {
			r.poll(brief)
		}
		assert.EqualValues(t, 1, r.Stats().Failures[linkerr.Timeout])
	})
}
