package relay

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/bench/internal/workload"
)

// Load is a pattern of requests. Each link has one in flight.
type Load struct {
	Name  string
	Links int
	// Repeats is how many requests each link sends in a round.
	Repeats int
	request kmsg.Request
}

// The loads. A round of each takes about a tenth of a second.
var (
	LargeProduces = Load{Name: "produce 1 MiB", Links: 4, Repeats: 16, request: produce(1 << 20)}
	LargeFetches  = Load{Name: "fetch 1 MiB", Links: 4, Repeats: 16, request: &kmsg.FetchRequest{Version: fetchVersion}}
	SmallProduces = Load{Name: "produce 128 B", Links: 100, Repeats: 40, request: produce(128)}
)

func produce(size int) *kmsg.ProduceRequest {
	partitions := []kmsg.ProduceRequestTopicPartition{{Records: randomBytes(size)}}
	return &kmsg.ProduceRequest{
		Version: produceVersion, Acks: -1, Topics: []kmsg.ProduceRequestTopic{{Topic: "bench", Partitions: partitions}},
	}
}

// Clients is the links of one load.
type Clients struct {
	load    Load
	request []byte
	links   []*link
}

type link struct {
	net.Conn
	in    *bufio.Reader
	inbox []byte
}

// Open returns once each link has had one reply.
func (l Load) Open(dial func() (net.Conn, error)) (*Clients, error) {
	c := &Clients{load: l, request: kmsg.NewRequestFormatter().AppendRequest(nil, l.request, 0)}
	for range l.Links {
		conn, err := dial()
		if err == nil {
			c.links = append(c.links, &link{Conn: conn, in: bufio.NewReader(conn)})
			err = c.call(c.links[len(c.links)-1])
		}
		if err != nil {
			c.Close()
			return nil, err
		}
	}
	return c, nil
}

// call checks every byte of the reply.
func (c *Clients) call(l *link) (err error) {
	if _, err := l.Write(c.request); err != nil {
		return err
	}
	if l.inbox, err = workload.ReadFrame(l.in, l.inbox); err != nil {
		return err
	}
	const bodyStart = workload.HeaderSize + 4
	key := kmsg.Key(binary.BigEndian.Uint16(c.request[workload.HeaderSize:]))
	return workload.Check(replies[key], l.inbox[min(bodyStart, len(l.inbox)):])
}

// Round runs every link at once, and returns each request's round trip in nanoseconds.
func (c *Clients) Round() (roundTrips []float64, err error) {
	roundTrips = make([]float64, len(c.links)*c.load.Repeats)
	outcomes := make(chan error)
	for i, l := range c.links {
		go func() {
			var err error
			for n := 0; n < c.load.Repeats && err == nil; n++ {
				sent := time.Now()
				err = c.call(l)
				roundTrips[i*c.load.Repeats+n] = float64(time.Since(sent))
			}
			outcomes <- err
		}()
	}
	for range c.links {
		err = cmp.Or(err, <-outcomes)
	}
	return roundTrips, err
}

// Close closes the links.
func (c *Clients) Close() {
	for _, l := range c.links {
		l.Close()
	}
}
