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

// security holds the flags for TLS and SASL.
type security struct {
	handshake, session time.Duration
	clientCertificates bool
}

func main() {
	options := selector.Options{OneFramePerPoll: true}
	flag.IntVar(&options.MemoryBudget, "budget", 0, "MemoryBudget")
	flag.DurationVar(&options.FrameTimeout, "frame-timeout", 0, "FrameTimeout")
	descriptors := flag.Uint64("descriptors", 0, "RLIMIT_NOFILE")
	var security security
	flag.DurationVar(&security.session, "session", 0, "SessionLifetime")
	flag.DurationVar(&security.handshake, "handshake", 0, "the processor time of a signature")
	flag.BoolVar(&security.clientCertificates, "client-certificates", false,
		"ask for a client certificate, and accept any")
	flag.Parse()

	if *descriptors > 0 {
		check(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: *descriptors, Max: *descriptors}))
	}
	sel := listen(options, security)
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

func listen(options selector.Options, security security) *selector.Selector {
	ca, err := certs.NewAuthority("hostile")
	check(err)
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	check(err)
	config := &tls.Config{Certificates: []tls.Certificate{slowkey.Wrap(identity, security.handshake)}}
	if security.clientCertificates {
		config.ClientAuth = tls.RequireAnyClientCert
	}
	password := rand.Text()
	sel, err := klink.NewServerSelector(klink.ServerConfig{
		TLS:     config,
		SASL:    []authenticator.ServerMechanism{plain.Server(plain.Users(map[string]string{"alice": password}))},
		Options: options, SessionLifetime: security.session,
	})
	check(err)
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(sel.Listen("in", ln))
	details := map[string]string{"Addr": ln.Addr().String(), "CA": string(ca.PEM()), "Password": password}
	check(json.NewEncoder(os.Stdout).Encode(details))
	return sel
}

// check exits on an error. It ignores ErrUnknownID, because a link may have ended in the same poll.
func check(err error) {
	if err != nil && !errors.Is(err, selector.ErrUnknownID) {
		log.Fatal(err)
	}
}
