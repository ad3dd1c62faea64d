// Package echo is the server that every client talks to. It shares no code with klink's links.
package echo

import (
	"bufio"
	"context"
	"errors"
	"log"
	"net"
	"sync"
	"time"

	"github.com/klink/klink/bench/internal/workload"
)

// Endpoint is all that a client needs to reach a server.
type Endpoint struct {
	// These are the addresses of its ports, by Kafka's names for their protocols.
	Plaintext, SSL, SASLSSL string
	// Renewing is SASL_SSL with sessions that expire and need renewal (re-authentication), as with
	// connections.max.reauth.ms.
	Renewing string
	CA       []byte
}

// Server returns each frame once it has all of it, as a broker answers whole requests.
type Server struct {
	Endpoint
	tamper  func(frame []byte)
	stop    context.CancelFunc
	running sync.WaitGroup
}

// Start starts a server on loopback. Tests may give it a function that tampers with each echo.
func Start(id Identity, tamper func(frame []byte)) (*Server, error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &Server{Endpoint: Endpoint{CA: id.CA}, tamper: tamper, stop: stop}
	for _, port := range []struct {
		addr   *string
		listen func() (net.Listener, error)
		serve  func(net.Conn) error
	}{
		{&s.Plaintext, func() (net.Listener, error) { return net.Listen("tcp", loopback+":0") }, s.echo},
		{&s.SSL, id.Listen, s.echo},
		{&s.SASLSSL, id.Listen, s.echoAfterLogin(0)},
		{&s.Renewing, id.Listen, s.echoAfterLogin(24 * time.Hour)},
	} {
		listener, err := port.listen()
		if err != nil {
			s.Close()
			return nil, err
		}
		*port.addr = listener.Addr().String()
		context.AfterFunc(ctx, func() { listener.Close() })
		s.running.Go(func() { s.accept(ctx, listener, port.serve) })
	}
	return s, nil
}

// Close returns once every link is closed, so that the next measurement has the machine to itself.
func (s *Server) Close() {
	s.stop()
	s.running.Wait()
}

func (s *Server) accept(ctx context.Context, listener net.Listener, serve func(net.Conn) error) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			if ctx.Err() == nil {
				log.Print("echo server: ", err)
				listener.Close()
			}
			return
		}
		s.running.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { conn.Close() })()
			// A client reports any other failure itself, but sees this one only as an alert.
			if refusal, refused := errors.AsType[cipherError](serve(conn)); refused {
				log.Print("echo server: ", refusal)
			}
		})
	}
}

func (s *Server) echoAfterLogin(lifetime time.Duration) func(net.Conn) error {
	return func(conn net.Conn) error {
		if err := answerLogin(conn, lifetime); err != nil {
			return err
		}
		return s.echo(conn)
	}
}

// echo joins the replies to frames that arrived together.
func (s *Server) echo(conn net.Conn) error {
	in, out := bufio.NewReader(conn), bufio.NewWriter(conn)
	for {
		if _, err := in.Peek(1); err != nil {
			return err
		}
		if err := s.echoFrame(in, out); err != nil {
			return err
		}
		if in.Buffered() == 0 {
			if err := out.Flush(); err != nil {
				return err
			}
		}
	}
}

// frames is a shared pool, so that thousands of idle links do not each hold a buffer for their largest frame.
var frames = sync.Pool{New: func() any { return new([]byte) }}

func (s *Server) echoFrame(in *bufio.Reader, out *bufio.Writer) (err error) {
	frame := frames.Get().(*[]byte)
	defer frames.Put(frame)
	if *frame, err = workload.ReadFrame(in, *frame); err != nil {
		return err
	}
	if s.tamper != nil {
		s.tamper(*frame)
	}
	_, err = out.Write(*frame)
	return err
}
