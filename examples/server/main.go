// Server is the smallest klink server. It accepts clients with the TLS and SASL settings in a file. It answers each
// frame with the name of the principal who sent it.
//
//	go run ./examples/server server.properties localhost:9093
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"time"

	"github.com/klink/klink"
	"github.com/klink/klink/config"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: server FILE HOST:PORT")
	}
	listener, err := net.Listen("tcp", os.Args[2])
	if err == nil {
		err = serve(context.Background(), os.Args[1], listener)
	}
	log.Fatal(err)
}

func serve(ctx context.Context, settingsFile string, listener net.Listener) (err error) {
	settings, err := config.LoadServer(settingsFile)
	if err != nil {
		return err
	}
	settings.OneFramePerPoll = true
	sel, err := klink.NewServerSelector(settings)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, sel.Close()) }()
	if err := sel.Listen("client", listener); err != nil {
		return err
	}
	for {
		got, err := sel.Poll(ctx, time.Minute)
		if err != nil {
			return err
		}
		// As in Kafka, a client is muted from its request until the reply has been sent or has failed.
		// Mute, Unmute and Send fail only for a link that has ended, which Disconnected reports.
		for _, sent := range got.Sent {
			_ = sel.Unmute(sent.ID)
		}
		for _, request := range got.Receives {
			info, _ := sel.Info(request.ID)
			_ = sel.Mute(request.ID)
			_ = sel.Send(request.ID, []byte(info.Peer.Principal))
		}
		for _, failed := range got.FailedSends {
			_ = sel.Unmute(failed.ID)
		}
		for _, ended := range got.Disconnected {
			log.Print(ended.Err)
		}
	}
}
