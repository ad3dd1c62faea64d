//go:build linux

package client

import (
	"crypto/tls"
	"fmt"
	"time"

	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
)

// Storm has a client open many links at once, while it returns each frame on one that is established.
// The far end of that link keeps the time, so a client has no timer of its own to be late with.
type Storm struct {
	Client Name
	// Established is the address of the one link, and Server takes the many.
	Established string
	Server      echo.Endpoint
	Links       int
	// Calm is how long the established link is alone, before the storm and after it.
	Calm time.Duration
}

// Span is from the first connect of a storm until its last link is ready.
type Span struct {
	Begin, End time.Time
}

// Run returns after the second calm.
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
