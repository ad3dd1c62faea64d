//go:build unix

package soak

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink"
	"github.com/klink/klink/integration/internal/calls"
	"github.com/klink/klink/selector"
)

const (
	acksAll, acksNone = -1, 0
	// maxInFlight is the depth of a link's pipeline, as in Kafka's own producer.
	maxInFlight = 5
	// maxQueued leaves room for records with acks=0 while a link holds requests back.
	maxQueued = 1000
)

// selectorClient is a small producer and consumer on one selector.
type selectorClient struct {
	*workload
	sel     *selector.Selector
	links   map[string]*link
	leaders [partitions]leader

	correlationID int32
	// lent is how many payloads the selector has yet to hand back.
	lent int
}

type leader struct{ node, epoch int32 }

type link struct {
	calls.Queue
	ready bool
	// heardAt is when the link last answered, or began to owe an answer.
	heardAt time.Time
}

func driveSelector(ctx context.Context, w *workload) error {
	config := w.config
	config.MaxQueuedSends = maxQueued + maxInFlight
	sel, err := klink.NewSelector(config)
	if err != nil {
		return err
	}
	c := &selectorClient{workload: w, sel: sel, links: map[string]*link{}}
	for paced, metadataDue := time.Tick(pace), time.Tick(metadataPace); ctx.Err() == nil; {
		select {
		case <-paced:
			c.mendLinks()
			c.produce()
			c.produceUnacked()
			c.fetch()
		case <-metadataDue:
			c.askForLeaders()
		default:
			c.poll(pace / 4)
		}
	}
	return c.close()
}

func (c *selectorClient) poll(timeout time.Duration) {
	got, err := c.sel.Poll(context.Background(), timeout)
	c.check(err)
	c.lent -= len(got.Sent) + len(got.FailedSends)
	for _, r := range got.Ready {
		c.links[r.ID].ready = true
	}
	for _, r := range got.Receives {
		c.links[r.ID].heardAt = time.Now()
		c.check(c.links[r.ID].Answer(r.Payload))
	}
	for _, d := range got.Disconnected {
		delete(c.links, d.ID)
	}
}

func (c *selectorClient) close() error {
	err := c.sel.Close()
	last, _ := c.sel.Poll(context.Background(), 0) // It fails if there is nothing to hand back.
	if kept := c.lent - len(last.Sent) - len(last.FailedSends); kept != 0 {
		return errors.Join(err, fmt.Errorf("%d payloads were not handed back", kept))
	}
	return err
}

// mendLinks opens the links that are missing, and gives up those whose broker has fallen silent.
func (c *selectorClient) mendLinks() {
	for node, addr := range c.config.Brokers {
		for _, r := range routesTo(int32(node), requestKinds...) {
			id := r.String()
			switch l := c.links[id]; {
			case l == nil:
				c.links[id] = &link{}
				c.check(c.sel.Connect(id, addr))
			case l.Awaited() > 0 && time.Since(l.heardAt) > replyTimeout:
				delete(c.links, id)
				c.check(c.sel.CloseLink(id))
			}
		}
	}
}

// hasRoom reports whether a link is ready, with fewer than limit requests in flight.
func (c *selectorClient) hasRoom(r route, limit int) bool {
	l := c.links[r.String()]
	return l != nil && l.ready && l.Awaited() < limit
}

func (c *selectorClient) send(r route, request kmsg.Request, then func(kmsg.Response)) {
	l := c.links[r.String()]
	if l.Awaited() == 0 {
		l.heardAt = time.Now()
	}
	c.correlationID++
	c.lent++
	c.check(c.sel.Send(r.String(), l.Ask(c.correlationID, request, then)))
}

func (c *selectorClient) askForLeaders() {
	for node := range c.config.Brokers {
		r := route{int32(node), kmsg.Metadata}
		if !c.hasRoom(r, 1) {
			continue
		}
		c.send(r, c.metadataRequest(), func(response kmsg.Response) {
			c.worked(r)
			for _, p := range response.(*kmsg.MetadataResponse).Topics[0].Partitions {
				// A broker that wakes from a pause tells old news.
				if p.LeaderEpoch >= c.leaders[p.Partition].epoch {
					c.leaders[p.Partition] = leader{p.Leader, p.LeaderEpoch}
				}
			}
		})
	}
}

// produce sends each partition a record. One that fails stays unacknowledged, and is not sent again.
func (c *selectorClient) produce() {
	for index, leader := range c.leaders {
		r, partition := route{leader.node, kmsg.Produce}, calls.Partition{Topic: c.topic, Index: int32(index)}
		if !c.hasRoom(r, maxInFlight) {
			continue
		}
		number := c.ledger.issue()
		c.send(r, partition.Produce(valueOf(number), acksAll, produceTimeout), func(response kmsg.Response) {
			if outcome := calls.Produced(response); c.succeeded(kerr.ErrorForCode(outcome.ErrorCode)) {
				c.ledger.acknowledge(number, partition.Index, outcome.BaseOffset)
				c.worked(r)
			}
		})
	}
}

// produceUnacked sends each broker a record with acks=0, behind the requests that await a reply on its link.
func (c *selectorClient) produceUnacked() {
	for node := range int32(len(c.config.Brokers)) {
		r := route{node, kmsg.Produce}
		if info, open := c.sel.Info(r.String()); open && info.QueuedSends < maxQueued {
			c.send(r, calls.Partition{Topic: c.unackedTopic, Index: node}.Produce(valueOf(c.issueUnacked(node)), acksNone, produceTimeout), nil)
		}
	}
}

func (c *selectorClient) fetch() {
	var idle []calls.Partition
	for index, leader := range c.leaders {
		if c.hasRoom(route{leader.node, kmsg.Fetch}, 1) {
			idle = append(idle, calls.Partition{Topic: c.topic, Index: int32(index)})
		}
	}
	for _, partition := range idle {
		r, offset := route{c.leaders[partition.Index].node, kmsg.Fetch}, c.ledger.nextToRead(partition.Index)
		c.send(r, partition.Fetch(offset, fetchWait), func(response kmsg.Response) {
			records, err := partition.Fetched(offset, response)
			// After a change of leader, the other broker may have answered first.
			if offset != c.ledger.nextToRead(partition.Index) || !c.succeeded(err) {
				return
			}
			for _, record := range records {
				c.check(c.ledger.find(record))
				c.worked(r)
			}
		})
	}
}

// succeeded puts up with the errors of a failover, and no others.
func (c *selectorClient) succeeded(err error) bool {
	if !kerr.IsRetriable(err) {
		c.check(err)
	}
	return err == nil
}
