package transporttest_test

import (
	"errors"
	"io"
	"net/netip"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
)

func afterStatus(change func(a *altered, status *transport.Status)) func(*altered) {
	return func(a *altered) {
		a.status = func(want transport.Interest) transport.Status {
			status := a.correctLayer.Status(want)
			change(a, &status)
			return status
		}
	}
}

func afterPeer(change func(*transport.Peer)) func(*altered) {
	return func(a *altered) {
		a.peer = func() transport.Peer {
			peer := a.correctLayer.Peer()
			change(&peer)
			return peer
		}
	}
}

func afterRead(change func(p []byte, n int, err error) (int, error)) func(*altered) {
	return func(a *altered) {
		a.read = func(p []byte) (int, error) {
			n, err := a.correctLayer.Read(p)
			return change(p, n, err)
		}
	}
}

func afterPrepare(change func(a *altered, ready bool, err error) (bool, error)) func(*altered) {
	return func(a *altered) {
		a.prepare = func(now time.Time) (bool, error) {
			ready, err := a.correctLayer.Prepare(now)
			return change(a, ready, err)
		}
	}
}

// replacing makes Read return one error in place of another.
func replacing(old, replacement error) func(*altered) {
	return afterRead(func(_ []byte, n int, err error) (int, error) {
		if errors.Is(err, old) {
			err = replacement
		}
		return n, err
	})
}

// narrowed alters what the layer asks of the one below.
type narrowed struct {
	transport.Layer
	drop, add transport.Interest
}

func (n narrowed) Status(want transport.Interest) transport.Status {
	return n.Layer.Status(want&^n.drop | n.add)
}

var brokenLayers = []struct {
	name, rule, detail string
	alter              func(*altered)
}{
	{"panics", "no-panic", "Write of the client's", func(a *altered) {
		a.write = func([]byte) (int, error) { panic("oops") }
	}},
	{"waits for a channel", "never-blocks", "Read of the client's", func(a *altered) {
		a.read = func([]byte) (int, error) { <-a.over; return 0, io.EOF }
	}},
	{"retries in a loop", "never-blocks", "keeps calling Write", func(a *altered) {
		a.write = func(p []byte) (int, error) {
			for a.flush() != nil { //nolint:revive // That is the fault.
			}
			return a.correctLayer.Write(p)
		}
	}},
	{"calls down from a goroutine", "one-goroutine", "Peer of", func(a *altered) {
		time.AfterFunc(time.Millisecond, func() { a.Layer.Peer() })
	}},
	{"returns bytes and an error", "bytes-or-error", "would block)",
		afterRead(func(_ []byte, n int, _ error) (int, error) {
			return n, transport.ErrWouldBlock
		})},
	{"returns neither", "bytes-or-error", "(0, <nil>)", replacing(transport.ErrWouldBlock, nil)},
	{"counts its overhead", "bytes-or-error", "Write of", func(a *altered) {
		a.write = func(p []byte) (int, error) { return len(p) + 1, nil }
	}},
	{"reads into no room", "bytes-or-error", "empty p", func(a *altered) { a.space = nil }},
	{"keeps p", "borrows-p", "not what the client wrote", func(a *altered) {
		a.write = func(p []byte) (int, error) {
			n, err := a.correctLayer.Write(p)
			if err == nil {
				a.out = p[:n]
			}
			return n, err
		}
	}},
	{"changes p", "borrows-p", "changed p", func(a *altered) {
		a.write = func(p []byte) (int, error) { defer clear(p); return a.correctLayer.Write(p) }
	}},
	{"passes ErrWouldBlock on from Prepare", "prepare-waits", "",
		afterPrepare(func(_ *altered, ready bool, err error) (bool, error) {
			if !ready {
				err = transport.ErrWouldBlock
			}
			return ready, err
		})},
	{"is not ready while it flushes", "stays-ready", "",
		afterPrepare(func(a *altered, ready bool, err error) (bool, error) {
			return ready && len(a.out) == 0, err
		})},
	{"has no stage", "stage", "", func(a *altered) { a.stage = func() linkerr.Stage { return "" } }},
	{"closes twice", "close", "already closed", func(a *altered) {
		a.close = func() error { return errors.Join(a.Layer.Close(), a.Layer.Close()) }
	}},
	{"closes nothing unless prepared", "close", "before its first visit", func(a *altered) {
		a.close = func() error {
			if a.startAt.IsZero() {
				return nil
			}
			return a.Layer.Close()
		}
	}},
	{"makes its own Status", "status-below", "does not ask", func(a *altered) {
		a.status = func(want transport.Interest) transport.Status { return transport.Status{Socket: want} }
	}},
	{"drops an interest", "status-below", "Socket", afterStatus(func(_ *altered, s *transport.Status) {
		s.Socket &^= transport.Write
	})},
	{"drops Input", "status-below", "Input", afterStatus(func(a *altered, s *transport.Status) {
		s.Input = s.Input && len(a.in) > 0
	})},
	{"drops Output", "status-below", "Output", afterStatus(func(a *altered, s *transport.Status) {
		s.Output = len(a.out) > 0
	})},
	{"drops the Deadline", "status-below", "Deadline", afterStatus(func(a *altered, s *transport.Status) {
		if a.waited {
			s.Deadline = time.Time{}
		}
	})},
	{"strands input", "status-input", "", afterStatus(func(_ *altered, s *transport.Status) { s.Input = false })},
	{"hides output", "status-output", "does not report", afterStatus(func(_ *altered, s *transport.Status) {
		s.Output = false
	})},
	{"always has output", "status-output", "to clear", afterStatus(func(_ *altered, s *transport.Status) {
		s.Output = true
	})},
	{"never asks for room", "status-waits", "", func(a *altered) {
		a.Layer = narrowed{Layer: a.Layer, drop: transport.Write}
	}},
	{"never asks for input", "status-waits", "", func(a *altered) {
		a.Layer = narrowed{Layer: a.Layer, drop: transport.Read}
	}},
	{"never wakes", "status-waits", "", func(a *altered) { a.link.Wake = func() {} }},
	{"sets no deadline", "status-waits", "", func(a *altered) {
		a.startAt, a.out = time.Now().Add(time.Second), []byte("!")
		a.worked.Store(true)
		afterStatus(func(_ *altered, s *transport.Status) { s.Deadline = time.Time{} })(a)
	}},
	{"always asks for room", "no-busy-loop", "waits for Write", func(a *altered) {
		a.Layer = narrowed{Layer: a.Layer, add: transport.Write}
	}},
	// Two checks catch this layer, with different details, and either may be the first.
	{"always asks for input", "no-busy-loop", "visits in a row", func(a *altered) {
		a.Layer = narrowed{Layer: a.Layer, add: transport.Read}
	}},
	{"always has input", "no-busy-loop", "reports Input", afterStatus(func(_ *altered, s *transport.Status) {
		s.Input = true
	})},
	{"keeps its deadline", "no-busy-loop", "Deadline", afterStatus(func(a *altered, s *transport.Status) {
		s.Deadline = a.startAt
	})},
	{"wakes itself", "no-busy-loop", "Wake", afterStatus(func(a *altered, _ *transport.Status) { a.link.Wake() })},
	{"drops what does not fit in p", "short-io", "", func(a *altered) {
		a.read = func(p []byte) (int, error) { defer func() { a.in = nil }(); return a.correctLayer.Read(p) }
	}},
	{"takes a short write for a whole one", "short-io", "a few bytes", func(a *altered) {
		a.Layer = ignoresShortWrites{a.Layer}
	}},
	{"refuses a large frame", "carries-frames", "too large", func(a *altered) {
		a.write = func(p []byte) (int, error) {
			if len(p) > 1<<20 {
				return 0, errors.New("too large")
			}
			return a.correctLayer.Write(p)
		}
	}},
	{"takes any amount", "back-pressure", "", func(a *altered) {
		a.write = func(p []byte) (int, error) { a.out = append(a.out, p...); return len(p), nil }
	}},
	{"shares a buffer", "separate-links", "", func(a *altered) {
		a.write = func(p []byte) (int, error) {
			n, err := a.correctLayer.Write(p[:min(len(p), len(a.common))])
			if err == nil {
				a.out = a.common[:copy(a.common, a.out)]
			}
			return n, err
		}
	}},
	{"drops the address", "peer-below", "Addr", afterPeer(func(p *transport.Peer) { p.Addr = "" })},
	{"drops the socket's ends", "peer-below", "Remote", afterPeer(func(p *transport.Peer) {
		p.Remote = netip.AddrPort{}
	})},
	{"drops Encrypted", "peer-below", "Encrypted", afterPeer(func(p *transport.Peer) { p.Encrypted = false })},
	{"drops TLS", "peer-below", "TLS", afterPeer(func(p *transport.Peer) { p.TLS = nil })},
	{"drops SASL", "peer-below", "SASL", afterPeer(func(p *transport.Peer) { p.SASL = nil })},
	{"replaces warnings", "peer-below", "Warnings", afterPeer(func(p *transport.Peer) {
		p.Warnings = []string{"mine"}
	})},
	{"renames EOF", "eof", "in place of io.EOF", replacing(io.EOF, errors.New("closed"))},
	{"reports EOF ahead of its input", "eof", "lost the last", func(a *altered) {
		a.read = func(p []byte) (int, error) {
			more := make([]byte, 64)
			if len(a.in) > 0 && len(a.in) < len(more) {
				n, err := a.Layer.Read(more)
				if a.in = append(a.in, more[:n]...); errors.Is(err, io.EOF) {
					return 0, err
				}
			}
			return a.correctLayer.Read(p)
		}
	}},
	{"waits on after a close in its set-up", "ends-in-error", "the client to fail", func(a *altered) {
		failed := false
		afterPrepare(func(_ *altered, ready bool, err error) (bool, error) {
			if failed = failed || err != nil && !ready; failed {
				return false, nil
			}
			return ready, err
		})(a)
		a.status = func(want transport.Interest) transport.Status {
			if failed {
				return a.Layer.Status(0)
			}
			return a.correctLayer.Status(want)
		}
	}},
	{"leaves a goroutine", "no-goroutine-left", "broken_test.go", func(a *altered) { go func() { <-a.over }() }},
}

// ignoresShortWrites does not check how much of a small write the layer below took.
type ignoresShortWrites struct{ transport.Layer }

func (o ignoresShortWrites) Write(p []byte) (int, error) {
	n, err := o.Layer.Write(p)
	if n == 1 {
		n = len(p)
	}
	return n, err
}

func TestEachBrokenLayerIsCaughtByItsRule(t *testing.T) {
	for _, broken := range brokenLayers {
		t.Run(broken.name, func(t *testing.T) {
			err := verdictOn(t, broken.alter)
			assert.ErrorContains(t, err, "rule "+strconv.Quote(broken.rule))
			assert.ErrorContains(t, err, broken.detail)
		})
	}
}
