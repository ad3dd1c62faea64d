package main

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"net"

	"github.com/klink/klink/certs"
)

// peer stands in for a load balancer. It is an ordinary blocking server, for one connection.
type peer struct {
	net.Listener
	roots *x509.CertPool
}

func startPeer() (*peer, error) {
	ca, err := certs.NewAuthority("example CA")
	if err != nil {
		return nil, err
	}
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	go func() {
		if conn, err := listener.Accept(); err == nil {
			greet(conn, identity)
		}
	}()
	return &peer{Listener: listener, roots: ca.Pool()}, nil
}

// greet reads a PROXY header, then sends a frame over TLS. Without the header it just closes.
func greet(conn net.Conn, identity tls.Certificate) {
	defer conn.Close()
	var from, to string
	var fromPort, toPort uint16
	// Fscanf reads a byte at a time, so it takes nothing from the handshake that follows.
	if _, err := fmt.Fscanf(conn, "PROXY TCP4 %15s %15s %d %d\n", &from, &to, &fromPort, &toPort); err != nil {
		return
	}
	greeting := fmt.Sprintf("hello over TLS, %s:%d", from, fromPort)
	frame := append(binary.BigEndian.AppendUint32(nil, uint32(len(greeting))), greeting...)
	secured := tls.Server(conn, &tls.Config{Certificates: []tls.Certificate{identity}})
	defer secured.Close()
	_, _ = secured.Write(frame) // The client reports a failure.
}
