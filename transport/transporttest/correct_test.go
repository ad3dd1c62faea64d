package transporttest_test

import (
	"bytes"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/transporttest"
)

// correctLayer uses every feature of a layer. It works on a goroutine, waits for a deadline, exchanges a greeting, and
// then buffers in both directions.
type correctLayer struct {
	transport.Layer
	link           transport.Link
	worked         atomic.Bool
	startAt        time.Time
	waited, heard  bool
	in, out, space []byte
}

func (s *correctLayer) Prepare(now time.Time) (bool, error) {
	if s.startAt.IsZero() {
		s.startAt, s.out = now.Add(time.Second), []byte("!")
		go func() {
			time.Sleep(2 * time.Second)
			s.worked.Store(true)
			s.link.Wake()
		}()
	}
	if s.waited = !now.Before(s.startAt); !s.waited || !s.worked.Load() {
		return false, nil
	}
	err := s.flush()
	if err == nil && !s.heard {
		_, err = s.Layer.Read(make([]byte, 1))
		s.heard = err == nil
	}
	if errors.Is(err, transport.ErrWouldBlock) {
		err = nil
	}
	return s.heard, err
}

func (s *correctLayer) flush() error {
	for len(s.out) > 0 {
		n, err := s.Layer.Write(s.out)
		if err != nil {
			return err
		}
		s.out = s.out[n:]
	}
	return nil
}

func (s *correctLayer) Read(p []byte) (int, error) {
	if len(s.in) == 0 {
		n, err := s.Layer.Read(s.space)
		if err != nil {
			return 0, err
		}
		s.in = s.space[:n]
	}
	n := copy(p, s.in)
	s.in = s.in[n:]
	return n, nil
}

func (s *correctLayer) Write(p []byte) (int, error) {
	if err := s.flush(); err != nil {
		return 0, err
	}
	s.out = append(s.out, p[:min(len(p), 32<<10)]...)
	return len(s.out), nil
}

func (s *correctLayer) Status(want transport.Interest) transport.Status {
	switch {
	case !s.waited || !s.worked.Load():
		want = 0
	case len(s.out) > 0:
		want |= transport.Write
	case !s.heard:
		want = transport.Read
	}
	status := s.Layer.Status(want)
	status.Input = status.Input || want&transport.Read != 0 && len(s.in) > 0
	status.Output = status.Output || len(s.out) > 0
	if !s.waited {
		status.Deadline = s.startAt
	}
	return status
}

// altered is a correctLayer whose methods can be replaced.
type altered struct {
	*correctLayer
	prepare     func(time.Time) (bool, error)
	read, write func([]byte) (int, error)
	status      func(transport.Interest) transport.Status
	stage       func() linkerr.Stage
	peer        func() transport.Peer
	close       func() error

	// over is closed after the suite has ended. common is shared by all the suite's links.
	over   <-chan struct{}
	common []byte
}

func (a *altered) Prepare(now time.Time) (bool, error)             { return a.prepare(now) }
func (a *altered) Read(p []byte) (int, error)                      { return a.read(p) }
func (a *altered) Write(p []byte) (int, error)                     { return a.write(p) }
func (a *altered) Status(want transport.Interest) transport.Status { return a.status(want) }
func (a *altered) Stage() linkerr.Stage                            { return a.stage() }
func (a *altered) Peer() transport.Peer                            { return a.peer() }
func (a *altered) Close() error                                    { return a.close() }

// verdictOn runs the suite with an altered layer at the client's end. Its timeouts take no real time.
func verdictOn(t *testing.T, alter func(*altered)) (err error) {
	synctest.Test(t, func(*testing.T) {
		over, common := make(chan struct{}), make([]byte, 4096)
		wrapper := func(alter func(*altered)) []transport.Wrapper {
			return []transport.Wrapper{func(lower transport.Layer, link transport.Link) transport.Layer {
				s := &correctLayer{Layer: lower, link: link, space: make([]byte, 4096)}
				a := &altered{s, s.Prepare, s.Read, s.Write, s.Status, s.Stage, s.Peer, s.Close, over, common}
				alter(a)
				return a
			}}
		}
		err = transporttest.TestLayer(transporttest.Config{Client: wrapper(alter), Server: wrapper(func(*altered) {})})
		close(over)
		time.Sleep(time.Hour) // Let an abandoned check run to its end.
	})
	return err
}

func TestACorrectLayerPasses(t *testing.T) {
	require.NoError(t, verdictOn(t, func(*altered) {}))
}

func TestALayerMayReportARenewal(t *testing.T) {
	require.NoError(t, verdictOn(t, func(a *altered) {
		a.close = func() error {
			a.link.Renewed(time.Second, nil)
			return a.correctLayer.Close()
		}
	}))
}

// If the frames compressed, a layer that compresses would accept far more than the socket holds, and would wrongly
// break the back-pressure rule.
func TestTheFramesDoNotCompress(t *testing.T) {
	var written []byte
	require.NoError(t, verdictOn(t, func(a *altered) {
		a.write = func(p []byte) (int, error) {
			if written == nil && len(p) >= 32<<10 {
				written = bytes.Clone(p)
			}
			return a.correctLayer.Write(p)
		}
	}))
	require.NotEmpty(t, written)
	assert.Equal(t, 1, bytes.Count(written, written[100:116]))
}

func TestAConfigWithoutLayersIsRefused(t *testing.T) {
	assert.ErrorContains(t, transporttest.TestLayer(transporttest.Config{}), "must list a layer")
	err := transporttest.TestLayer(transporttest.Config{Server: []transport.Wrapper{nil}})
	assert.ErrorContains(t, err, "none may be nil")
}
