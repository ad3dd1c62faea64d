//go:build unix

package main

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
)

// goClient is crypto/tls with a goroutine for each link.
type goClient struct {
	starts  []chan struct{}
	results chan error
}

type goLink struct {
	conn   *tls.Conn
	out    io.Writer
	flush  func() error
	frames [][]byte // with their lengths, so that each takes one Write and no copy
	echo   []byte
}

// dialPlainGo makes one Write for each frame, as the Go clients for Kafka do.
func dialPlainGo(addr string, config *tls.Config, w workload) (client, error) {
	return dialGo(addr, config, w, func(conn *tls.Conn) *goLink {
		return &goLink{conn: conn, out: conn, flush: func() error { return nil }}
	})
}

// dialTunedGo joins the frames of a batch.
func dialTunedGo(addr string, config *tls.Config, w workload) (client, error) {
	return dialGo(addr, config, w, func(conn *tls.Conn) *goLink {
		out := bufio.NewWriter(conn)
		return &goLink{conn: conn, out: out, flush: out.Flush}
	})
}

func dialGo(addr string, config *tls.Config, w workload, wrap func(*tls.Conn) *goLink) (client, error) {
	c := &goClient{results: make(chan error, w.Links)}
	for i := range w.Links {
		conn, err := tls.Dial("tcp", addr, config)
		if err != nil {
			return nil, err
		}
		link, start := wrap(conn), make(chan struct{}, 1)
		for _, payload := range w.batch(i) {
			link.frames = append(link.frames, append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...))
		}
		c.starts = append(c.starts, start)
		go func() {
			for range start {
				c.results <- link.run(w.Batches)
			}
		}()
	}
	return c, nil
}

func (c *goClient) runRound() (err error) {
	for _, start := range c.starts {
		start <- struct{}{}
	}
	for range c.starts {
		err = errors.Join(err, <-c.results)
	}
	return err
}

func (l *goLink) run(batches int) (err error) {
	for range batches {
		for _, frame := range l.frames {
			if _, err := l.out.Write(frame); err != nil {
				return err
			}
		}
		if err := l.flush(); err != nil {
			return err
		}
		for _, frame := range l.frames {
			if l.echo, err = readFrame(l.conn, l.echo); err != nil {
				return err
			}
			if err := checkEcho(frame, l.echo); err != nil {
				return err
			}
		}
	}
	return nil
}
