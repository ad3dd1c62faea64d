//go:build linux

package client

import (
	"context"
	"strconv"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
	"github.com/klink/klink/selector"
)

// klinkClient is one selector, whose links have their numbers as ids.
type klinkClient struct {
	selector *selector.Selector
	addr     string
	ids      []string
}

func newKlink(name Name, server echo.Endpoint, inFlight int) (*klinkClient, error) {
	addr := map[Name]string{Klink: server.SSL, KlinkSASL: server.SASLSSL, KlinkRenewing: server.Renewing}[name]
	config := klink.Config{
		TLS:     tlsConfig(server),
		Options: selector.Options{MaxQueuedSends: inFlight, SetupTimeout: time.Minute},
	}
	if name != Klink {
		config.SASL = plain.New(echo.User, echo.Password)
	}
	sel, err := klink.NewSelector(config)
	return &klinkClient{selector: sel, addr: addr}, err
}

func (c *klinkClient) Open(links int) error {
	if err := c.connect(links); err != nil {
		return err
	}
	for links > 0 {
		got, err := c.poll(time.Minute)
		if err != nil {
			return err
		}
		links -= len(got.Ready)
	}
	return nil
}

func (c *klinkClient) connect(links int) error {
	for range links {
		id := strconv.Itoa(len(c.ids))
		c.ids = append(c.ids, id)
		if err := c.selector.Connect(id, c.addr); err != nil {
			return err
		}
	}
	return nil
}

// klinkProgress is a link's position in a round.
type klinkProgress struct {
	frames        [][]byte
	next, repeats int
}

func (c *klinkClient) Run(round workload.Round) error {
	links, left := make([]klinkProgress, len(round.Batches)), 0
	for i, batch := range round.Batches {
		links[i] = klinkProgress{frames: batch.Frames, repeats: round.Repeats}
		left += len(batch.Frames) * round.Repeats
		if err := c.send(c.ids[round.FirstLink+i], batch.Frames); err != nil {
			return err
		}
	}
	for left > 0 {
		got, err := c.poll(time.Minute)
		if err != nil {
			return err
		}
		for i := range got.Receives {
			r := &got.Receives[i]
			number, _ := strconv.Atoi(r.ID) // Every id is a number.
			if err := c.receive(&links[number-round.FirstLink], r); err != nil {
				return err
			}
		}
		left -= len(got.Receives)
	}
	// The selector holds the last results until it polls again.
	_, err := c.poll(0)
	return err
}

func (c *klinkClient) receive(link *klinkProgress, r *selector.Receive) error {
	if err := workload.Check(link.frames[link.next][workload.HeaderSize:], r.Payload); err != nil {
		return err
	}
	if link.next++; link.next < len(link.frames) {
		return nil
	}
	link.next = 0
	if link.repeats--; link.repeats == 0 {
		return nil
	}
	return c.send(r.ID, link.frames)
}

func (c *klinkClient) send(id string, frames [][]byte) error {
	for _, frame := range frames {
		if err := c.selector.Send(id, frame[workload.HeaderSize:]); err != nil {
			return err
		}
	}
	return nil
}

// poll returns an error if any link has ended.
func (c *klinkClient) poll(timeout time.Duration) (selector.Results, error) {
	got, err := c.selector.Poll(context.Background(), timeout)
	if err == nil && len(got.Disconnected) > 0 {
		err = got.Disconnected[0].Err
	}
	return got, err
}
