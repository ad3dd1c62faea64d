// Authenticator logs in with a custom SASL mechanism: an HMAC challenge in which each end authenticates the other. The
// client's half and the server's half are in mechanism.go.
//
//	go run ./examples/authenticator
package main

import (
	"context"
	"fmt"
	"log"
	"net"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/selector"
)

func main() {
	key := randomBytes()
	principal, err := logIn(context.Background(),
		client{user: "alice", key: func(context.Context) ([]byte, error) { return key, nil }},
		server{keyOf: func(user string) ([]byte, bool) { return key, user == "alice" }},
	)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s and the server proved themselves to each other with %s\n", principal, mechanismName)
}

// logIn runs both ends of a link on one selector, and returns the principal that the server authenticated.
// It leaves TLS out for brevity. A real link needs it: SASL protects only the login.
func logIn(
	ctx context.Context, clientHalf authenticator.Mechanism, serverHalf authenticator.ServerMechanism,
) (principal string, err error) {
	sel, err := klink.NewSelector(klink.Config{SASL: clientHalf})
	if err != nil {
		return "", err
	}
	defer sel.Close()
	addr, err := listen(sel, serverHalf)
	if err != nil {
		return "", err
	}
	if err := sel.Connect("client", addr); err != nil {
		return "", err
	}

	for readyEnds := 0; readyEnds < 2; {
		got, err := sel.Poll(ctx, time.Second)
		if err != nil {
			return "", err
		}
		for _, r := range got.Ready {
			readyEnds++
			if info, _ := sel.Info(r.ID); r.ID != "client" {
				principal = info.Peer.Principal
			}
		}
		for _, d := range got.Disconnected {
			if d.ID == "client" {
				return "", d.Err
			}
		}
	}
	return principal, nil
}

func listen(sel *selector.Selector, mechanism authenticator.ServerMechanism) (addr string, err error) {
	builder, err := klink.ServerConfig{SASL: []authenticator.ServerMechanism{mechanism}}.Builder()
	if err != nil {
		return "", err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	defer listener.Close() // The selector keeps the port open with a descriptor of its own.
	return listener.Addr().String(), sel.Listen("server", listener, selector.WithBuilder(builder))
}
