package saslsession_test

// The conversation's rules are tested through transport/sasl, byte for byte. These tests damage it.

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/framing"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
)

// loginFrames is the length of a PLAIN login: three requests and their replies.
const loginFrames = 6

// playUpTo runs a PLAIN login, and returns the frame of the given index with the end that awaits it.
func playUpTo(t *testing.T, index int, password string) (receiver saslsession.Session, frame []byte) {
	link := authenticator.Link{Encrypted: true}
	mechanisms := []authenticator.ServerMechanism{plain.Server(plain.Users(map[string]string{"alice": "secret"}))}
	var sender saslsession.Session = saslsession.NewClient(plain.New("alice", password), "c", link)
	receiver = saslsession.NewListener(mechanisms, nil).NewServer(link)
	action := sender.Begin()
	for range index {
		action = receiver.Receive(t.Context(), action.Send[framing.HeaderSize:], time.Time{})
		require.NoError(t, action.Err)
		sender, receiver = receiver, sender
	}
	return receiver, action.Send[framing.HeaderSize:]
}

func TestAFrameCutShortAnywhereEndsTheLogin(t *testing.T) {
	leaktest.Check(t)
	for index := range loginFrames {
		receiver, whole := playUpTo(t, index, "secret")
		require.NoError(t, receiver.Receive(t.Context(), whole, time.Time{}).Err)
		for length := range whole {
			receiver, _ := playUpTo(t, index, "secret")
			action := receiver.Receive(t.Context(), whole[:length], time.Time{})
			require.Error(t, action.Err, "frame %d, cut to %d bytes", index, length)
			require.NotContains(t, action.Err.Error(), "panicked")
			require.False(t, action.Done)
		}
	}
}

func TestACorruptedTokenWithAWrongPasswordNeverLogsIn(t *testing.T) {
	leaktest.Check(t)
	const tokenIndex = 4
	_, whole := playUpTo(t, tokenIndex, "guess")
	for i := range whole {
		for _, value := range []byte{0, 1, 0x7f, 0x80, 0xff} {
			damaged := slices.Clone(whole)
			damaged[i] = value
			server, _ := playUpTo(t, tokenIndex, "guess")
			action := server.Receive(t.Context(), damaged, time.Time{})
			require.ErrorAs(t, action.Err, new(*linkerr.Error), "byte %d as %#x", i, value)
			require.False(t, action.Done)
		}
	}
}
