package tlsconf

import (
	"context"
	"fmt"

	"github.com/klink/klink/certs"
	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

// trackerFor returns nil for stores that cannot change.
func trackerFor(stores *certs.Stores) *rotation.Tracker {
	if !stores.CanChange() {
		return nil
	}
	return rotation.NewTracker(func(context.Context) uint64 {
		material, _ := stores.Current() // It is the same pointer until the stores change.
		return rotation.Revision(fmt.Sprintf("%p", material))
	})
}

// track tells tracker that a client's handshake begins, and keeps tracker to record the outcome. It may read files.
func (h *Handshake) track(tracker *rotation.Tracker, addr string, run CallbackRunner) {
	if tracker == nil {
		return
	}
	h.tracker, h.addr = tracker, addr
	// Ignore the tracker's pause. Unlike a wrong password, a refused certificate cannot lock an account.
	run(func() { _ = tracker.Begin(context.Background(), addr) })
}

// Succeeded records that the server has accepted this client. Call it at the end of the handshake, and again with
// hadData set at the first application byte. Only that byte tells a TLS 1.3 client that its certificate was accepted.
func (h *Handshake) Succeeded(hadData bool) {
	if late := h.request != nil && h.request.lateVerdict; hadData == late {
		h.tracker.Accepted(h.addr)
	}
}

// allowRetry makes failure retriable if the stores have worked before, and may be in the middle of a rotation.
func (h *Handshake) allowRetry(failure *linkerr.Error) *linkerr.Error {
	if failure.Cause == linkerr.UnknownCA || failure.Cause == linkerr.ClientCertRefused {
		return h.tracker.Refused(h.addr, failure)
	}
	return failure
}
