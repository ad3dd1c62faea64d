//go:build linux

package client

import (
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
// another goroutine. A batch is one Write, and its echo is decrypted straight into the inbox.
type nbioClient struct {
	addr   string
	config *tls.Config
	engine *nbio.Engine
	// records is apart from the engine's pool, since the fork frees a record before it has copied it out.
	records mempool.Allocator
	links   []*nbioLink
	busy    atomic.Int64
	outcome chan error
}

type nbioLink struct {
	progress
	conn *tls.Conn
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

// Open shakes hands on blocking connections and then hands them to the engine, as nbio's own clients do.
func (c *nbioClient) Open(links int) error {
	conns, err := dialAll(links, func() (*tls.Conn, error) { return tls.Dial("tcp", c.addr, c.config, &tls.NativeAllocator{}) })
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
	for i := range round.Batches {
		link := c.links[round.FirstLink+i]
		link.progress = progress{batch: &round.Batches[i], repeats: round.Repeats}
		if _, err := link.conn.Write(round.Batches[i].Joined); err != nil {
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
		_, n, err := link.conn.AppendAndRead(data, link.room())
		if err != nil || n == 0 {
			return err
		}
		if ended, err = link.advance(n); err != nil {
			return err
		}
	}
	if link.repeats > 0 {
		_, err := link.conn.Write(link.batch.Joined)
		return err
	}
	link.progress = progress{}
	if c.busy.Add(-1) == 0 {
		c.finish(nil)
	}
	return nil
}

// finish ends the round, unless an error has already.
func (c *nbioClient) finish(err error) {
	select {
	case c.outcome <- err:
	default:
	}
}
