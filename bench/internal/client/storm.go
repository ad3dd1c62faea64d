//go:build linux

package client

import (
	"crypto/tls"
	"fmt"
	"time"

	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
)

// Storm makes a client open many links at once, while it echoes each frame on one established link. The other end of
// that link measures the round trips, so the result does not depend on the client's own timers.
type Storm struct {
	Client Name
	// Established is the address for the established link. The many new links go to Server.
	Established string
	Server      echo.Endpoint
	Links       int
	// Calm is how long the established link runs alone, before the storm and again after it.
	Calm time.Duration
}

// Span is from the first connect of a storm until its last link is ready.
type Span struct {
	Begin, End time.Time
}

// Run runs the storm, with a quiet period before and after it.
func (s Storm) Run() (Span, error) {
	switch s.Client {
	case Klink:
		return s.runKlink()
	case PlainGo:
		return s.runPlainGo()
	}
	return Span{}, fmt.Errorf("%s has no storm", s.Client)
}

func (s Storm) around(calm, storm func() error) (span Span, err error) {
	if err := calm(); err != nil {
		return span, err
	}
	span.Begin = time.Now()
	if err := storm(); err != nil {
		return span, err
	}
	span.End = time.Now()
	return span, calm()
}

func (s Storm) runPlainGo() (Span, error) {
	config := tlsConfig(s.Server)
	established, err := tls.Dial("tcp", s.Established, config)
	if err != nil {
		return Span{}, err
	}
	failed := make(chan error, 1)
	go func() {
		var frame []byte
		var err error
		for err == nil {
			if frame, err = workload.ReadFrame(established, frame); err == nil {
				_, err = established.Write(frame)
			}
		}
		failed <- err
	}()
	calm := func() error {
		select {
		case err := <-failed:
			return err
		case <-time.After(s.Calm):
			return nil
		}
	}
	c := newStdlib(s.Server, false)
	return s.around(calm, func() error { return c.Open(s.Links) })
}

func (s Storm) runKlink() (Span, error) {
	// After a stall, all the frames that it held up arrive together.
	const backlog = 1 << 16
	c, err := newKlink(Klink, s.Server, backlog)
	if err != nil {
		return Span{}, err
	}
	if err := c.selector.Connect("established", s.Established); err != nil {
		return Span{}, err
	}
	ready := 0
	returnFramesUntil := func(done func() bool) error {
		for !done() {
			got, err := c.poll(s.Calm)
			if err != nil {
				return err
			}
			for _, r := range got.Receives {
				if err := c.selector.Forward(r.ID, r); err != nil {
					return err
				}
			}
			ready += len(got.Ready)
		}
		return nil
	}
	if err := returnFramesUntil(func() bool { return ready == 1 }); err != nil {
		return Span{}, err
	}
	calm := func() error {
		began := time.Now()
		return returnFramesUntil(func() bool { return time.Since(began) >= s.Calm })
	}
	return s.around(calm, func() error {
		if err := c.connect(s.Links); err != nil {
			return err
		}
		return returnFramesUntil(func() bool { return ready == 1+s.Links })
	})
}
