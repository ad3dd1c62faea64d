//go:build linux

package client

import (
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/lesismal/llib/std/crypto/tls"
	"github.com/lesismal/nbio"
	"github.com/lesismal/nbio/logging"
	"github.com/lesismal/nbio/mempool"

	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
)

// nbioClient is nbio with its fork of crypto/tls. One poller reads and replies inline, with no hand-over to
// another goroutine. It joins a batch for one Write, decrypts the echo straight into the inbox, and splits it there.
type nbioClient struct {
	addr   string
	config *tls.Config
	engine *nbio.Engine
	// records is separate from the engine's pool, because the fork frees a record before it has copied it out.
	records mempool.Allocator
	links   []*nbioLink
	// Only the poller's goroutine uses joined.
	joined  []byte
	busy    atomic.Int64
	outcome chan error
}

type nbioLink struct {
	conn *tls.Conn
	nbioProgress
}

// nbioProgress is a link's position in a round.
type nbioProgress struct {
	batch *workload.Batch
	// The inbox has bytes up to filled. Those up to split are the frames that have been delivered.
	filled, split, delivered int
	repeats                  int
}

func newNbio(server echo.Endpoint) (*nbioClient, error) {
	logging.SetLevel(logging.LevelNone) // It would log to the standard output.
	c := &nbioClient{
		addr: server.SSL,
		config: &tls.Config{
			RootCAs:                     tlsConfig(server).RootCAs,
			DynamicRecordSizingDisabled: true,
			// The fork never detects AES hardware, and so asks for ChaCha20. Its TLS 1.3 suites cannot be
			// set, but the server goes by the first suite of any version.
			CipherSuites: []uint16{tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256},
		},
		engine:  nbio.NewEngine(nbio.Config{NPoller: 1, ReadBufferSize: 256 << 10}),
		records: mempool.New(1<<10, 1<<30),
		outcome: make(chan error, 1),
	}
	c.engine.OnData(func(conn *nbio.Conn, data []byte) {
		if err := c.receive(conn.Session().(*nbioLink), data); err != nil {
			c.finish(err)
		}
	})
	c.engine.OnClose(func(_ *nbio.Conn, err error) { c.finish(fmt.Errorf("a link has ended: %w", err)) })
	return c, c.engine.Start()
}

// Open does the handshakes on blocking connections and then hands them to the engine, as nbio's own clients do.
func (c *nbioClient) Open(links int) error {
	conns, err := dialAll(links, func() (*tls.Conn, error) {
		return tls.Dial("tcp", c.addr, c.config, &tls.NativeAllocator{})
	})
	if err != nil {
		return err
	}
	for _, conn := range conns {
		polled, err := nbio.NBConn(conn.Conn())
		if err != nil {
			return err
		}
		link := &nbioLink{conn: conn}
		c.links = append(c.links, link)
		polled.SetSession(link)
		conn.ResetConn(polled, true, c.records)
		if _, err := c.engine.AddConn(polled); err != nil {
			return err
		}
	}
	return nil
}

func (c *nbioClient) Run(round workload.Round) error {
	c.busy.Store(int64(len(round.Batches)))
	var joined []byte
	for i := range round.Batches {
		link := c.links[round.FirstLink+i]
		link.nbioProgress = nbioProgress{batch: &round.Batches[i], repeats: round.Repeats}
		if err := link.send(&joined); err != nil {
			return err
		}
	}
	return <-c.outcome
}

func (c *nbioClient) receive(link *nbioLink, data []byte) error {
	if link.batch == nil {
		return errors.New("an idle link has received bytes")
	}
	for ended := false; !ended; data = nil {
		_, n, err := link.conn.AppendAndRead(data, link.batch.Inbox[link.filled:])
		if err != nil || n == 0 {
			return err
		}
		if ended, err = link.deliver(n); err != nil {
			return err
		}
	}
	if link.repeats > 0 {
		return link.send(&c.joined)
	}
	link.nbioProgress = nbioProgress{}
	if c.busy.Add(-1) == 0 {
		c.finish(nil)
	}
	return nil
}

// send joins several frames in a buffer that all links share. One frame needs no copy.
func (l *nbioLink) send(joined *[]byte) error {
	out := l.batch.Frames[0]
	if len(l.batch.Frames) > 1 {
		out = (*joined)[:0]
		for _, frame := range l.batch.Frames {
			out = append(out, frame...)
		}
		*joined = out
	}
	_, err := l.conn.Write(out)
	return err
}

// deliver checks each frame that n more bytes have completed, and reports whether they ended the batch.
func (p *nbioProgress) deliver(n int) (ended bool, err error) {
	for p.filled += n; p.filled-p.split >= workload.HeaderSize; p.delivered++ {
		rest := p.batch.Inbox[p.split:p.filled]
		size := workload.HeaderSize + int(binary.BigEndian.Uint32(rest))
		if len(rest) < size {
			break
		}
		if err := workload.Check(p.batch.Frames[p.delivered], rest[:size]); err != nil {
			return false, err
		}
		p.split += size
	}
	if p.delivered < len(p.batch.Frames) {
		return false, nil
	}
	*p = nbioProgress{batch: p.batch, repeats: p.repeats - 1}
	return true, nil
}

// finish ends the round, unless an error has already ended it.
func (c *nbioClient) finish(err error) {
	select {
	case c.outcome <- err:
	default:
	}
}
