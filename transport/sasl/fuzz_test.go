package sasl_test

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport/sasl"
)

// FuzzServer is a client that sends some bytes, waits, and sends more. The client's end has its target in saslsession.
func FuzzServer(f *testing.F) {
	bearerLogin := func(token string) string {
		return handshakeRequest(1, 1, "OAUTHBEARER") + tokenRequest(2, "n,,\x01auth=Bearer "+token+"\x01\x01")
	}
	for _, login := range []string{
		labelled(3, "kgo", "1", "") + plainLogin,
		labelled(5, "a-b", "1", compact("cluster")+i32(1)) + askPlain + plainExchanges(2)[2].request,
		request(18, 6, 9) + request(18, 0, 9) + askRawPlain + frame(plainToken),
		askPlain + request(36, 2, 2, endlessTags),
		askPlain + tokenRequest(2, "\x00bob\x00"+password),
		bearerLogin(password),
		bearerLogin("wrong") + tokenRequest(3, "\x01"),
	} {
		f.Add(login+work(3), uint8(0), plainLogin+askPlain+work(4), uint8(0))
		f.Add(plainLogin+work(3)[:9], uint8(200), work(3)[9:]+login+work(4), uint8(6))
	}
	f.Fuzz(func(t *testing.T, before string, seconds uint8, after string, step uint8) {
		lent := leaktest.Buffers()
		t.Cleanup(func() { require.Equal(t, lent, leaktest.Buffers()) })
		client := script{before, time.Duration(seconds) * time.Second, after}

		whole := client.play(t, password, len(before+after)+1)
		require.Equal(t, whole, client.play(t, password, int(step)+1), "the result depends on how the input is split")
		if whole.principal != "" {
			require.Contains(t, before+after, proofs[whole.principal]+password)
		}
		require.Empty(t, client.play(t, "a-secret-that-no-seed-has", len(before+after)+1).principal)
	})
}

// proofs has what comes before the secret in each user's login.
var proofs = map[string]string{"alice": "\x00alice\x00", "bob": "\x00bob\x00", "carol": " "}

type script struct {
	before string
	pause  time.Duration
	after  string
}

// outcome is all that the client and the application see.
type outcome struct {
	written, received, principal, failure string
}

func (s script) play(t *testing.T, secret string, step int) (seen outcome) {
	a := &app{end: newServer(t, sasl.ServerConfig{
		Mechanisms: admitting(secret), SessionLifetime: lifetime, FailureDelay: -1,
	})}
	deliver := func(input string) {
		for piece := range slices.Chunk([]byte(input), step) {
			if a.err != nil {
				return
			}
			seen.written += a.deliver(string(piece))
			principal := a.channel.Peer().Principal
			if seen.principal != "" && principal != seen.principal || principal == "" && a.received != "" {
				t.Fatalf("the principal went from %q to %q, with %d bytes received", seen.principal, principal,
					len(a.received))
			}
			seen.principal = principal
		}
	}
	a.prepare() // A channel shows its SASL layer only after a visit, and s.before may be empty.
	deliver(s.before)
	early, loggedIn, renewals := len(a.received), seen.principal != "", a.channel.Peer().SASL.Renewals
	a.now = a.now.Add(s.pause)
	deliver(s.after)

	expired := loggedIn && s.pause >= lifetime && a.channel.Peer().SASL.Renewals == renewals
	for at := 0; at+6 <= len(a.received); {
		size := int(binary.BigEndian.Uint32([]byte(a.received[at:])))
		require.False(t, expired && at >= early, "a request began after the end of the session")
		require.False(t, size >= 2 && strings.HasPrefix(a.received[at+4:], i16(17)),
			"a renewal reached the application")
		at += 4 + size
	}
	if seen.received = a.received; a.err != nil {
		seen.failure = a.err.Error()
		require.ErrorAs(t, a.err, new(*linkerr.Error))
		require.NotContains(t, seen.failure, "panicked: ")
	}
	return seen
}

// admitting offers PLAIN to alice and bob, and OAUTHBEARER, whose refusal takes a second round, to carol.
func admitting(secret string) []authenticator.ServerMechanism {
	return []authenticator.ServerMechanism{
		plain.Server(plain.Users(map[string]string{"alice": secret, "bob": secret})),
		oauthbearer.Server(func(_ context.Context, token string, _ map[string]string) (authenticator.Identity, error) {
			if token != secret {
				return authenticator.Identity{}, errors.New("unknown")
			}
			return authenticator.Identity{Principal: "carol"}, nil
		}),
	}
}
