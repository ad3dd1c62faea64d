package main

import (
	"bytes"
	"errors"
	"net/netip"
	"testing"
	"time"

	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/transporttest"
)

func TestConformance(t *testing.T) {
	err := transporttest.TestLayer(transporttest.Config{
		Client: []transport.Wrapper{announce(netip.MustParseAddrPort("192.0.2.7:50000"))},
		Server: []transport.Wrapper{skipHeader},
	})
	if err != nil {
		t.Fatal(err)
	}
}

// headerSkipper stands in for the load balancer.
type headerSkipper struct {
	transport.Layer
	header []byte
}

func skipHeader(lower transport.Layer, _ transport.Link) transport.Layer {
	return &headerSkipper{Layer: lower}
}

func (s *headerSkipper) done() bool { return bytes.HasSuffix(s.header, []byte("\r\n")) }

// Prepare reads a byte at a time, so that it takes nothing that follows the header.
func (s *headerSkipper) Prepare(time.Time) (bool, error) {
	for next := make([]byte, 1); !s.done(); s.header = append(s.header, next...) {
		if _, err := s.Read(next); errors.Is(err, transport.ErrWouldBlock) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return true, nil
}

func (s *headerSkipper) Status(want transport.Interest) transport.Status {
	if !s.done() {
		want = transport.Read
	}
	return s.Layer.Status(want)
}
