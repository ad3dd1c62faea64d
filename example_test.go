package klink_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/selector"
)

// One selector holds both ends of a SASL_SSL link here, so that the example needs no broker.
func Example() {
	ca, err := certs.NewAuthority("example CA")
	check(err)
	sel, err := klink.NewSelector(klink.Config{
		TLS: &tls.Config{RootCAs: ca.Pool()}, SASL: scram.SHA512("alice", "secret"),
	})
	check(err)
	defer sel.Close()
	check(sel.Connect("client", listen(sel, ca)))
	check(sel.Send("client", []byte("ping"))) // It waits for the login.

	for {
		got, err := sel.Poll(context.Background(), time.Second)
		check(err)
		for _, r := range got.Receives {
			if r.ID == "client" {
				fmt.Printf("the server says %s\n", r.Payload)
				return
			}
			info, _ := sel.Info(r.ID)
			fmt.Printf("%s says %s\n", info.Peer.Principal, r.Payload)
			check(sel.Send(r.ID, []byte("pong")))
		}
		for _, d := range got.Disconnected {
			check(d.Err)
		}
	}
	// Output:
	// alice says ping
	// the server says pong
}

// A group runs the same loop on every core. Other goroutines reach a link by posting to its selector.
func ExampleNewGroup() {
	servers, err := klink.NewServerGroup(klink.ServerConfig{}, 0)
	check(err)
	defer servers.Close()
	clients, err := klink.NewGroup(klink.Config{}, 0)
	check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(servers.Listen("echo", listener))

	type handler = func(*selector.Selector, selector.Receive) error
	loop := func(handle handler) func(context.Context, *selector.Selector) error {
		return func(ctx context.Context, sel *selector.Selector) error {
			for {
				got, err := sel.Poll(ctx, time.Minute)
				if err != nil {
					return err
				}
				for _, r := range got.Receives {
					check(handle(sel, r))
				}
			}
		}
	}
	echo := loop(func(sel *selector.Selector, r selector.Receive) error { return sel.Forward(r.ID, r) })
	go func() { check(servers.Run(context.Background(), echo)) }()

	sel, err := clients.Connect("client", listener.Addr().String())
	check(err)
	check(sel.Post(func() { check(sel.Send("client", []byte("ping"))) }))
	check(clients.Run(context.Background(), loop(func(_ *selector.Selector, r selector.Receive) error {
		fmt.Printf("the echo is %s\n", r.Payload)
		return clients.Close()
	})))
	// Output: the echo is ping
}

// listen adds a SASL_SSL listener that knows alice, and returns its address.
func listen(sel *selector.Selector, ca *certs.Authority) string {
	identity, err := ca.Issue(certs.Leaf{Hosts: []string{"127.0.0.1"}})
	check(err)
	users := scram.Users(scram.HashSHA512, map[string]string{"alice": "secret"})
	server, err := klink.ServerConfig{
		TLS:  &tls.Config{Certificates: []tls.Certificate{identity}},
		SASL: []authenticator.ServerMechanism{scram.Server(scram.HashSHA512, users)},
	}.Builder()
	check(err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	check(sel.Listen("server", listener, selector.WithBuilder(server)))
	return listener.Addr().String()
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
