//go:build unix

package main

import (
	"bufio"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"slices"

	"github.com/klink/klink/certs"
)

const headerSize = 4

// echoServer returns each frame, over TLS 1.3. It shares no code with klink's links.
type echoServer struct {
	net.Listener
	ca *certs.Authority
}

func startEchoServer() (*echoServer, error) {
	ca, err := certs.NewAuthority("bench")
	if err != nil {
		return nil, err
	}
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	if err != nil {
		return nil, err
	}
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{
		Certificates:                []tls.Certificate{identity},
		DynamicRecordSizingDisabled: true,
	})
	if err != nil {
		return nil, err
	}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go echo(conn)
		}
	}()
	return &echoServer{Listener: listener, ca: ca}, nil
}

// echo joins the replies to frames that arrived together. A client reports any failure, so it need not.
func echo(conn net.Conn) {
	defer conn.Close()
	in, out := bufio.NewReader(conn), bufio.NewWriter(conn)
	var frame []byte
	for {
		var err error
		if frame, err = readFrame(in, frame); err != nil {
			return
		}
		if _, err = out.Write(frame); err != nil || in.Buffered() == 0 && out.Flush() != nil {
			return
		}
	}
}

// readFrame reads a frame with its length, into the memory of the last.
func readFrame(from io.Reader, last []byte) ([]byte, error) {
	frame := slices.Grow(last[:0], headerSize)[:headerSize]
	if _, err := io.ReadFull(from, frame); err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(frame))
	frame = slices.Grow(frame, size)[:headerSize+size]
	_, err := io.ReadFull(from, frame[headerSize:])
	return frame, err
}
