//go:build linux

package measure

import (
	"crypto/tls"
	"encoding/binary"
	"net"
	"time"

	"github.com/klink/klink/bench/internal/workload"
)

const (
	pingInterval = time.Millisecond
	// maxUnanswered is about a minute of pings.
	maxUnanswered = 1 << 16
)

type ping struct {
	sent      time.Time
	roundTrip time.Duration
}

// pingUntilClosed accepts one link, and times its echoes. It sends at a steady pace without waiting for them,
// so that a stall counts for every ping that it holds up, and not once.
func pingUntilClosed(listener net.Listener) (pings []ping, err error) {
	conn, err := listener.Accept()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	if err := conn.(*tls.Conn).Handshake(); err != nil {
		return nil, err
	}
	unanswered := make(chan time.Time, maxUnanswered)
	go func() {
		for pace := time.Tick(pingInterval); len(unanswered) < maxUnanswered; <-pace {
			sent := time.Now()
			unanswered <- sent
			if _, err := conn.Write(pingFrame(sent)); err != nil {
				return
			}
		}
	}()
	for frame, err := workload.ReadFrame(conn, nil); err == nil; frame, err = workload.ReadFrame(conn, frame) {
		sent := <-unanswered
		pings = append(pings, ping{sent, time.Since(sent)})
		if err := workload.Check(pingFrame(sent), frame); err != nil {
			return nil, err
		}
	}
	return pings, nil
}

func pingFrame(sent time.Time) []byte {
	frame := make([]byte, workload.HeaderSize+smallFrame)
	binary.BigEndian.PutUint32(frame, smallFrame)
	binary.BigEndian.PutUint64(frame[workload.HeaderSize:], uint64(sent.UnixNano()))
	return frame
}
