//go:build linux

// Package client has klink and each of its peers as a client of the echo server. One peer is the floor: a bare loop
// that does only the work that no secure link can avoid.
//
// Every client except the floor is given separate frames, and must deliver separate frames. All clients reuse their
// buffers, write TLS records of full size, and compare every byte of every echo. Where a choice would favour one side,
// it favours the peer.
package client

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"sync"

	"github.com/klink/klink/bench/internal/echo"
	"github.com/klink/klink/bench/internal/workload"
)

// Name is a client's name in flags and in results.
type Name string

// The clients. Java is a program of its own, which [JavaCommand] starts.
const (
	Klink         Name = "klink"
	KlinkSASL     Name = "klink-sasl"
	KlinkRenewing Name = "klink-renewing"
	PlainGo       Name = "plain-go"
	TunedGo       Name = "tuned-go"
	Nbio          Name = "nbio"
	Java          Name = "java"
	Floor         Name = "floor"
)

// Peers are the columns of the CPU table.
var Peers = []Name{PlainGo, TunedGo, Nbio, Java, Floor}

// Client holds links until its process ends.
type Client interface {
	// Open adds the given number of links at once, and returns when they are ready.
	Open(links int) error
	// Run returns when every frame of the round has come back. It keeps none of the round's memory.
	Run(round workload.Round) error
}

// New returns a client without links. They will have at most inFlight frames in flight each.
func New(name Name, server echo.Endpoint, inFlight int) (Client, error) {
	switch name {
	case Klink, KlinkSASL, KlinkRenewing:
		return newKlink(name, server, inFlight)
	case PlainGo, TunedGo:
		return newStdlib(server, name == TunedGo), nil
	case Nbio:
		return newNbio(server)
	case Floor:
		return newFloor(server)
	}
	return nil, fmt.Errorf("no Go client is called %q", name)
}

func tlsConfig(server echo.Endpoint) *tls.Config {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(server.CA)
	return &tls.Config{RootCAs: roots, DynamicRecordSizingDisabled: true}
}

// dialAll dials on a goroutine for each link.
func dialAll[Conn any](links int, dial func() (Conn, error)) ([]Conn, error) {
	conns, errs := make([]Conn, links), make([]error, links)
	var dialling sync.WaitGroup
	for i := range links {
		dialling.Go(func() { conns[i], errs[i] = dial() })
	}
	dialling.Wait()
	for _, err := range errs {
		if err != nil {
			return nil, err
		}
	}
	return conns, nil
}
