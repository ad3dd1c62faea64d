package cloudtest

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/klinktest"
)

// Broker is the MSK host name that [LogIn] passes to the mechanism. Nothing dials it.
const Broker = "b-1.demo.abc123.c2.kafka.us-east-1.amazonaws.com"

// LogIn runs one login in memory. It returns the principal that the server has admitted, or the client's error.
func LogIn(t *testing.T, mechanism authenticator.Mechanism, half authenticator.ServerMechanism) (string, error) {
	link := authenticator.Link{Addr: Broker + ":9098", Host: Broker, Encrypted: true}
	client := saslsession.NewClient(mechanism, "", link)
	server := saslsession.NewListener([]authenticator.ServerMechanism{half}, nil).NewServer(link)
	var reply saslsession.Action
	action := client.Begin()
	for action.Err == nil && !action.Done {
		reply = server.Receive(t.Context(), action.Send[framing.HeaderSize:], time.Now())
		action = client.Receive(t.Context(), reply.Send[framing.HeaderSize:], time.Now())
	}
	return reply.Principal, action.Err
}

// Link is a real link to a klinktest endpoint.
type Link struct {
	conn net.Conn
}

// Dial starts an endpoint with one mechanism, and logs in to it. The session lasts as long as the credentials, or
// for lifetime if that is positive.
func Dial(
	t *testing.T,
	mechanism authenticator.Mechanism,
	half authenticator.ServerMechanism,
	lifetime time.Duration,
) Link {
	server, err := klinktest.Start(klinktest.Options{
		OwnMechanisms: []authenticator.ServerMechanism{half}, SessionLifetime: lifetime,
		Handler: func(_ context.Context, request klinktest.Request) ([]byte, error) {
			return append(request.Payload[4:8:8], request.Peer.Principal...), nil
		},
	})
	require.NoError(t, err)
	t.Cleanup(func() { server.Close() })
	config := server.Config()
	config.SASL = mechanism
	return Connect(t, config, server.Addr())
}

// Principal asks the endpoint for the link's principal. The request renews the session first, if that is due.
func (l Link) Principal() (string, error) {
	// It is the header of a Fetch v0 with the correlation id 7, and no client id.
	if _, err := l.conn.Write([]byte{0, 0, 0, 10, 0, 1, 0, 0, 0, 0, 0, 7, 0xff, 0xff}); err != nil {
		return "", err
	}
	var size uint32
	if err := binary.Read(l.conn, binary.BigEndian, &size); err != nil {
		return "", err
	}
	reply := make([]byte, size)
	_, err := io.ReadFull(l.conn, reply)
	return string(reply[4:]), err
}

// AskUntil makes a request every 50 ms until done. It returns the first error, and fails if the principal is wrong.
// The link's deadline bounds it.
func (l Link) AskUntil(t *testing.T, want string, done func() bool) error {
	pace := time.NewTicker(50 * time.Millisecond)
	defer pace.Stop()
	for {
		isLast := done()
		got, err := l.Principal()
		if err != nil {
			return err
		}
		if require.Equal(t, want, got); isLast {
			return nil
		}
		<-pace.C
	}
}
