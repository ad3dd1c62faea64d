// Gateway ends SASL_SSL in front of one plaintext Kafka broker, whose listener must advertise the gateway's
// address.
//
//	go run ./examples/gateway -listen localhost:9093 -broker localhost:9092 -keystore gateway.pem -users users.txt
//
// It offers PLAIN and both SCRAMs, and logs to standard error, one JSON object a line.
package main

import (
	"context"
	"crypto/tls"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/selector"
)

// idleTimeout is a broker's: a minute above a client's, so that the client is the one to close.
const idleTimeout = 10 * time.Minute

type settings struct {
	listen, broker  string
	keyStore, users string
	session         time.Duration
}

func main() {
	var s settings
	flag.StringVar(&s.listen, "listen", "localhost:9093", "`host:port` to serve SASL_SSL on")
	flag.StringVar(&s.broker, "broker", "localhost:9092", "`host:port` of the broker's PLAINTEXT listener")
	flag.StringVar(&s.keyStore, "keystore", "", "`file` with the key and its chain; any password is read from $KEYSTORE_PASSWORD")
	flag.StringVar(&s.users, "users", "", "`file` with one name=password a line")
	flag.DurationVar(&s.session, "session", time.Hour, "how long a login lasts unless it is renewed; 0 for no end")
	flag.Parse()
	if s.keyStore == "" || s.users == "" || s.session < 0 || flag.NArg() > 0 {
		fmt.Fprintln(os.Stderr, "gateway needs -keystore and -users, and takes only flags, none of them negative:")
		flag.PrintDefaults()
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	if err := serve(ctx, s, log); ctx.Err() == nil {
		log.Error("stopped", "err", err)
		os.Exit(1)
	}
	stop()
}

// serve relays until ctx ends or the selector fails, and says which.
func serve(ctx context.Context, s settings, log *slog.Logger) error {
	server, err := serverConfig(s)
	if err != nil {
		return err
	}
	// The selector's own stack is plaintext, for the broker. The listener brings another.
	sel, err := klink.NewSelector(klink.Config{Options: selector.Options{OneFramePerPoll: true, IdleTimeout: idleTimeout}})
	if err != nil {
		return err
	}
	defer sel.Close()

	if server.APIVersions, err = fetchVersions(ctx, sel, s.broker); err != nil {
		return fmt.Errorf("ask the broker for its API versions: %w", err)
	}
	secure, err := server.Builder()
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := sel.Listen("client", listener, selector.WithBuilder(secure)); err != nil {
		return err
	}
	log.Info("listening", "addr", listener.Addr().String())
	return (&relay{sel: sel, brokerAddr: s.broker, log: log, pairs: map[string]*pair{}}).run(ctx)
}

func serverConfig(s settings) (klink.ServerConfig, error) {
	stores, err := certs.Open(certs.Config{KeyStore: certs.Source{Path: s.keyStore, Password: os.Getenv("KEYSTORE_PASSWORD")}})
	if err != nil {
		return klink.ServerConfig{}, err
	}
	passwords, err := readUsers(s.users)
	if err != nil {
		return klink.ServerConfig{}, err
	}
	return klink.ServerConfig{
		TLS:    &tls.Config{},
		Stores: stores,
		SASL: []authenticator.ServerMechanism{
			plain.Server(plain.Users(passwords)),
			scram.Server(scram.HashSHA256, scram.Users(scram.HashSHA256, passwords)),
			scram.Server(scram.HashSHA512, scram.Users(scram.HashSHA512, passwords)),
		},
		SessionLifetime: s.session,
	}, nil
}
