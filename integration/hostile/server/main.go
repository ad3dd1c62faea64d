//go:build linux

// Command server is what the hostile peers run against: a SASL_SSL echo server on loopback, which mutes a link
// until its reply is out. It prints its address, its CA and a password, and ends when its input does.
// For each line of input it prints how many links wait for memory.
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"errors"
	"flag"
	"log"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/integration/hostile/slowkey"
	"github.com/klink/klink/selector"
)

func main() {
	options := selector.Options{OneFramePerPoll: true}
	flag.IntVar(&options.MemoryBudget, "budget", 0, "MemoryBudget")
	flag.DurationVar(&options.FrameTimeout, "frame-timeout", 0, "FrameTimeout")
	descriptors := flag.Uint64("descriptors", 0, "RLIMIT_NOFILE")
	handshake := flag.Duration("handshake", 0, "the processor time of a signature")
	clientCertificates := flag.Bool("client-certificates", false, "ask for a client certificate, and accept any")
	flag.Parse()

	if *descriptors > 0 {
		check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: *descriptors, Max: *descriptors}))
	}
	sel := listen(options, *handshake, *clientCertificates)
	go func() {
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			check(json.NewEncoder(os.Stdout).Encode(sel.Stats().Loop.PausedLinks))
		}
		os.Exit(0)
	}()
	for {
		got, err := sel.Poll(context.Background(), time.Minute)
		check(err)
		for _, reply := range slices.Concat(got.Sent, got.FailedSends) {
			check(sel.Unmute(reply.ID))
		}
		for _, request := range got.Receives {
			check(sel.Forward(request.ID, request))
			check(sel.Mute(request.ID))
		}
	}
}

func listen(options selector.Options, handshake time.Duration, clientCertificates bool) *selector.Selector {
	ca, err := certs.NewAuthority("hostile")
	check(err)
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	check(err)
	config := &tls.Config{Certificates: []tls.Certificate{slowkey.Wrap(identity, handshake)}}
	if clientCertificates {
		config.ClientAuth = tls.RequireAnyClientCert
	}
	password := rand.Text()
	sel, err := klink.NewServerSelector(klink.ServerConfig{
		TLS:     config,
		SASL:    []authenticator.ServerMechanism{plain.Server(plain.Users(map[string]string{"alice": password}))},
		Options: options,
	})
	check(err)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(sel.Listen("in", ln))
	check(json.NewEncoder(os.Stdout).Encode(map[string]string{"Addr": ln.Addr().String(), "CA": string(ca.PEM()), "Password": password}))
	return sel
}

// check lets pass a call for a link that ended in the same poll.
func check(err error) {
	if err != nil && !errors.Is(err, selector.ErrUnknownID) {
		log.Fatal(err)
	}
}
