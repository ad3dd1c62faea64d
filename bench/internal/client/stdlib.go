//go:build linux

package client

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"io"

	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
)

// stdlibClient is crypto/tls with a goroutine for each link. The plain variant makes one Write for each frame, as the
// Go clients for Kafka do. The tuned variant joins a batch in a bufio.Writer, and reads the echo through a
// bufio.Reader. Their default size holds any batch of small frames, and large frames bypass them.
type stdlibClient struct {
	addr    string
	config  *tls.Config
	tuned   bool
	links   []chan<- stdlibTask
	results chan error
}

type stdlibTask struct {
	batch   *workload.Batch
	repeats int
}

type stdlibLink struct {
	in    io.Reader
	out   io.Writer
	flush func() error
}

func newStdlib(server echo.Endpoint, tuned bool) *stdlibClient {
	// With room in the channel, a link that is done parks only once.
	return &stdlibClient{addr: server.SSL, config: tlsConfig(server), tuned: tuned, results: make(chan error, 1024)}
}

// Open does the handshakes on other goroutines, so that the links' own goroutines keep small stacks.
func (c *stdlibClient) Open(links int) error {
	conns, err := dialAll(links, func() (*tls.Conn, error) { return tls.Dial("tcp", c.addr, c.config) })
	for _, conn := range conns {
		link := stdlibLink{in: conn, out: conn, flush: func() error { return nil }}
		if c.tuned {
			out := bufio.NewWriter(conn)
			link = stdlibLink{in: bufio.NewReader(conn), out: out, flush: out.Flush}
		}
		tasks := make(chan stdlibTask, 1)
		c.links = append(c.links, tasks)
		go func() {
			for task := range tasks {
				c.results <- link.run(task)
			}
		}()
	}
	return err
}

func (c *stdlibClient) Run(round workload.Round) (err error) {
	for i := range round.Batches {
		c.links[round.FirstLink+i] <- stdlibTask{&round.Batches[i], round.Repeats}
	}
	for range round.Batches {
		err = cmp.Or(err, <-c.results)
	}
	return err
}

func (l stdlibLink) run(task stdlibTask) error {
	for range task.repeats {
		for _, frame := range task.batch.Frames {
			if _, err := l.out.Write(frame); err != nil {
				return err
			}
		}
		if err := l.flush(); err != nil {
			return err
		}
		for _, frame := range task.batch.Frames {
			echoed, err := workload.ReadFrame(l.in, task.batch.Inbox)
			if err != nil {
				return err
			}
			if err := workload.Check(frame, echoed); err != nil {
				return err
			}
		}
	}
	return nil
}
