package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/selector"
)

// call sends a request to the broker at addr, and polls until it has filled in response. A link's id is its
// address here. Only one request is ever in flight, so one correlation id does for all.
func call(ctx context.Context, sel *selector.Selector, addr string, request kmsg.Request, response kmsg.Response) error {
	const correlationID, lengthSize = 1, 4
	if _, open := sel.Info(addr); !open {
		if err := sel.Connect(addr, addr); err != nil {
			return err
		}
	}
	// The send waits for TLS and the login. The link adds the length, so the formatter's is cut off.
	frame := kmsg.NewRequestFormatter(kmsg.FormatterClientID("klink-produce")).AppendRequest(nil, request, correlationID)
	if err := sel.Send(addr, frame[lengthSize:]); err != nil {
		return err
	}
	for {
		got, err := sel.Poll(ctx, time.Second)
		if err != nil {
			return fmt.Errorf("no reply from %s: %w", addr, err)
		}
		for _, r := range got.Receives {
			if r.ID != addr || len(r.Payload) < 4 || binary.BigEndian.Uint32(r.Payload) != correlationID {
				return fmt.Errorf("%s sent a frame that answers no request", r.ID)
			}
			response.SetVersion(request.GetVersion())
			// The response points into what it reads, and the next poll reuses the payload.
			if err := response.ReadFrom(bytes.Clone(r.Payload[4:])); err != nil {
				return fmt.Errorf("read the reply from %s: %w", addr, err)
			}
			return nil
		}
		for _, d := range got.Disconnected {
			if d.ID == addr {
				return d.Err
			}
		}
	}
}
