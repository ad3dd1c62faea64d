package selector_test

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/selector"
	"github.com/klink/klink/transport"
)

// masking greets its peer before it is ready, and flips every bit after that. A link works only if both
// ends run it at the same place in their stacks.
var masking = hooked(func(h *hooks) {
	greeted, heard := false, false
	flip := func(p []byte) []byte {
		for i := range p {
			p[i] ^= 0xFF
		}
		return p
	}
	h.prepare = func(time.Time) (bool, error) {
		var err error
		if !greeted {
			_, err = h.Layer.Write([]byte{'!'})
			greeted = err == nil
		}
		if greeted && !heard {
			_, err = h.Layer.Read(make([]byte, 1))
			heard = err == nil
		}
		if errors.Is(err, transport.ErrWouldBlock) {
			err = nil
		}
		return heard, err
	}
	h.status = func(want transport.Interest) transport.Status {
		switch {
		case !greeted:
			want = transport.Write
		case !heard:
			want = transport.Read
		}
		return h.Layer.Status(want)
	}
	h.write = func(p []byte) (int, error) { return h.Layer.Write(flip(bytes.Clone(p))) }
	h.read = func(p []byte) (int, error) {
		n, err := h.Layer.Read(p)
		return len(flip(p[:n])), err
	}
})

func TestACustomLayerFitsAnywhereInAStack(t *testing.T) {
	leaktest.Check(t)
	onStacks(t, func(t env) {
		for place := range len(t.stack.stages()) - 1 {
			e := t.stack.ends(t)
			e.arrange = func(layers []transport.Wrapper) []transport.Wrapper {
				return slices.Insert(layers, place, masking)
			}
			exchange(t, t.rig(smallBuffers), e, []string{"", "small", noise(70_000)})
		}
	})
}

func TestALayerIsVisitedAtItsDeadlineAndItsWake(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r, due := t.rig(selector.Options{SetupTimeout: time.Hour}), time.Now().Add(brief)
		var woken atomic.Bool
		var wake func()
		r.rawPeer("deadline", over(hooked(func(h *hooks) {
			status := transport.Status{Deadline: due}
			h.status = func(transport.Interest) transport.Status { return status }
			h.prepare = func(now time.Time) (bool, error) {
				if !now.Before(due) {
					status = transport.Status{}
				}
				return !now.Before(due), nil
			}
		})))
		r.rawPeer("wake", over(hooked(func(h *hooks) {
			wake, h.prepare = h.link.Wake, func(time.Time) (bool, error) { return woken.Load(), nil }
		})))
		r.awaitReady("deadline")

		go func() { woken.Store(true); wake() }()
		r.awaitReady("wake")
		require.NoError(t, r.CloseLink("wake"))
		wake()
		r.requireFullWait()
	})
}

func TestALayerChoosesTheCauseOfItsFailure(t *testing.T) {
	leaktest.Check(t)
	onPollers(t, func(t env) {
		r := t.rig(selector.Options{})
		peer := r.rawPeer("a", over(hooked(func(h *hooks) {
			h.read = func([]byte) (int, error) { return 0, linkerr.New(linkerr.SessionExpired, io.EOF) }
		})))
		write(t, peer, "x")
		end := r.requireFailure("a", linkerr.StageData, linkerr.SessionExpired)
		assert.Equal(t, peer.LocalAddr().String(), end.Err.Addr)
	})
}
