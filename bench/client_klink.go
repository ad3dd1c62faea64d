//go:build unix

package main

import (
	"context"
	"crypto/tls"
	"strconv"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/selector"
)

type klinkClient struct {
	selector *selector.Selector
	workload workload
	links    map[string]*klinkLink
}

type klinkLink struct {
	batch  [][]byte
	echoed int
}

func dialKlink(addr string, config *tls.Config, w workload) (client, error) {
	sel, err := klink.NewSelector(klink.Config{TLS: config, Options: selector.Options{MaxQueuedSends: w.InFlight, SetupTimeout: time.Minute}})
	if err != nil {
		return nil, err
	}
	c := &klinkClient{selector: sel, workload: w, links: map[string]*klinkLink{}}
	for i := range w.Links {
		id := strconv.Itoa(i)
		c.links[id] = &klinkLink{batch: w.batch(i)}
		if err := sel.Connect(id, addr); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *klinkClient) runRound() error {
	for id, link := range c.links {
		link.echoed = 0
		if err := c.sendBatch(id, link); err != nil {
			return err
		}
	}
	for left := c.workload.framesPerRound(); left > 0; {
		got, err := c.selector.Poll(context.Background(), time.Minute)
		if err != nil {
			return err
		}
		if len(got.Disconnected) > 0 {
			return got.Disconnected[0].Err
		}
		for _, r := range got.Receives {
			if err := c.receive(r); err != nil {
				return err
			}
		}
		left -= len(got.Receives)
	}
	return nil
}

func (c *klinkClient) receive(r selector.Receive) error {
	link := c.links[r.ID]
	if err := checkEcho(link.batch[link.echoed%len(link.batch)], r.Payload); err != nil {
		return err
	}
	if link.echoed++; link.echoed%len(link.batch) == 0 && link.echoed < len(link.batch)*c.workload.Batches {
		return c.sendBatch(r.ID, link)
	}
	return nil
}

func (c *klinkClient) sendBatch(id string, link *klinkLink) error {
	for _, payload := range link.batch {
		if err := c.selector.Send(id, payload); err != nil {
			return err
		}
	}
	return nil
}
