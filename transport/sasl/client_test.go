package sasl_test

import (
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/internal/testkit/leaktest"
	"github.com/klink/klink/linkerr"
	"github.com/klink/klink/transport"
	"github.com/klink/klink/transport/sasl"
)

// tokenID is the correlation id of a client's first token.
const tokenID = firstID + 2

var (
	alice = plain.New("alice", password)
	// Replies to ApiVersions that lead to SaslAuthenticate v1, and to raw tokens.
	wrappedVersions = versionsReply(firstID, 0, api(17, 0, 1), api(36, 0, 1))
	rawVersions     = versionsReply(firstID, 0, api(17, 0, 0))
	handshakeOK     = handshakeReply(firstID+1, 0, "PLAIN", "SCRAM-SHA-256")
)

// newClient returns a client that has sent ApiVersions.
func newClient(t *testing.T, mechanism authenticator.Mechanism) *end {
	e := newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: mechanism, ClientID: "c"}))
	e.feed()
	return e
}

// clientAtToken returns a client that has sent its first token in SaslAuthenticate v1.
func clientAtToken(t *testing.T, mechanism authenticator.Mechanism) *end {
	e := newClient(t, mechanism)
	e.feed(wrappedVersions, handshakeOK)
	return e
}

func TestClientOpensWithApiVersionsV0(t *testing.T) {
	leaktest.Check(t)
	// Some servers reset the link at any later version.
	named := newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: alice, ClientID: "c"}))
	assert.Equal(t, "\x00\x00\x00\x0b"+"\x00\x12"+"\x00\x00"+"\x7f\xff\xff\xf8"+"\x00\x01c", named.feed())
	unnamed := newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: alice}))
	assert.Equal(t, "\x00\x00\x00\x0f"+"\x00\x12"+"\x00\x00"+"\x7f\xff\xff\xf8"+"\x00\x05klink", unnamed.feed())
}

func TestClientUsesTheNewestVersionThatBothEndsHave(t *testing.T) {
	leaktest.Check(t)
	for offered, used := range map[int]int{0: 0, 1: 1, 2: 2, 99: 2} {
		t.Run(fmt.Sprint(offered), func(t *testing.T) {
			e, exchange := newClient(t, alice), plainExchanges(tokenID)[used]
			assert.Equal(t, handshakeRequest(1, firstID+1, "PLAIN"),
				e.feed(versionsReply(firstID, 0, api(17, 0, 99), api(36, 0, offered))))
			assert.Equal(t, exchange.request, e.feed(handshakeOK))
			e.requireWaiting()
			assert.Empty(t, e.feed(exchange.reply))
			e.requireReady()
		})
	}
}

func TestClientSendsRawTokensToAnOldServer(t *testing.T) {
	leaktest.Check(t)
	for name, versions := range map[string]string{
		"handshake v0 only":   versionsReply(firstID, 0, api(17, 0, 0), api(36, 0, 2)),
		"no SaslAuthenticate": versionsReply(firstID, 0, api(17, 0, 1)),
		"no SaslHandshake":    versionsReply(firstID, 0, api(36, 0, 2)),
	} {
		t.Run(name, func(t *testing.T) {
			e := newClient(t, alice)
			assert.Equal(t, handshakeRequest(0, firstID+1, "PLAIN"), e.feed(versions))
			assert.Equal(t, frame(plainToken), e.feed(handshakeOK))
			e.requireWaiting()
			e.feed(frame())
			e.requireReady()
		})
	}
}

func TestClientShowsWhatTheServerSaid(t *testing.T) {
	leaktest.Check(t)
	for millis, lifetime := range map[int64]time.Duration{
		0: 0, -5: 0, 1500: 1500 * time.Millisecond, math.MaxInt64: 100 * 365 * 24 * time.Hour,
	} {
		e := clientAtToken(t, alice)
		e.feed(tokenReply(tokenID, "", millis))
		assert.Equal(t, &transport.Login{
			Mechanism: "PLAIN", Offered: []string{"PLAIN", "SCRAM-SHA-256"}, Lifetime: lifetime,
			APIVersions: []transport.APIVersion{{Key: 17, Max: 1}, {Key: 36, Max: 1}},
		}, e.channel.Peer().SASL)
	}
}

func TestClientWrapsWithinTheReservedIDsAndGivesUpAfter32Rounds(t *testing.T) {
	leaktest.Check(t)
	e := clientAtToken(t, stepping(func(context.Context, []byte) ([]byte, bool, error) {
		return []byte("more"), false, nil
	}))
	id := func(round int) int { return firstID + (round+1)%8 }
	for round := 1; round < 32; round++ {
		require.Equal(t, tokenRequest(id(round+1), "more"), e.feed(tokenReply(id(round), "again", 0)))
	}
	assert.Empty(t, e.feed(tokenReply(id(32), "again", 0)))
	assert.ErrorContains(t, e.requireFailed(linkerr.Protocol), "32 rounds")
}

func TestClientExplainsEachBadReply(t *testing.T) {
	leaktest.Check(t)
	atHandshake, atToken := wrappedVersions, wrappedVersions+handshakeOK
	atFlexibleToken := versionsReply(firstID, 0, api(17, 0, 1), api(36, 0, 2)) + handshakeOK
	for name, test := range map[string]struct {
		replies   string
		cause     linkerr.Cause
		retriable bool
		says      string
	}{
		"a TLS alert":        {"\x15\x03\x03\x00\x02\x02\x50", linkerr.PeerSpeaksTLS, false, "TLS"},
		"an HTTP status":     {"HTTP/1.1 400 Bad Request\r\n", linkerr.PeerNotKafka, false, "HTTP"},
		"a negative length":  {i32(-1), linkerr.PeerNotKafka, false, "ff ff ff ff"},
		"an empty frame":     {frame(), linkerr.PeerNotKafka, false, "ApiVersions"},
		"our own request":    {request(18, 0, firstID), linkerr.PeerNotKafka, false, "correlation id"},
		"versions, wrong id": {versionsReply(7, 0), linkerr.PeerNotKafka, false, "correlation id is 7"},
		"handshake, wrong id": {
			atHandshake + handshakeReply(7, 0, "PLAIN"), linkerr.Protocol, false, "correlation id is 7",
		},
		"handshake 33": {
			atHandshake + handshakeReply(firstID+1, 33, "GSSAPI", "X"), linkerr.MechanismUnsupported, false,
			"GSSAPI, X",
		},
		"handshake 34": {
			atHandshake + handshakeReply(firstID+1, 34), linkerr.PeerWithoutSASL, false, "no mechanism",
		},
		"handshake 34, a list": {
			atHandshake + handshakeReply(firstID+1, 34, "PLAIN"), linkerr.Protocol, false, "error 34",
		},
		"handshake 35":       {atHandshake + handshakeReply(firstID+1, 35), linkerr.Protocol, false, "error 35"},
		"token, wrong id":    {atToken + tokenReply(7, "", 0), linkerr.Protocol, false, "correlation id is 7"},
		"token, reserved id": {atToken + tokenReply(firstID, "", 0), linkerr.Protocol, true, "correlation id"},
		"token 58": {
			atToken + errorReply(tokenID, 58, "no such user"), linkerr.BadCredentials, false, "no such user",
		},
		"token 58, no message": {
			atToken + errorReply(tokenID, 58, ""), linkerr.BadCredentials, false, "offers PLAIN, SCRAM-SHA-256",
		},
		"token 58, escapes": {
			atToken + errorReply(tokenID, 58, "a\n\x1b[2J"), linkerr.BadCredentials, false, `a\n\x1b[2J`,
		},
		"token 33": {
			atToken + errorReply(tokenID, 33, ""), linkerr.MechanismUnsupported, false, "error 33",
		},
		"token 34": {atToken + errorReply(tokenID, 34, ""), linkerr.Protocol, false, "error 34"},
		"token -1": {atToken + errorReply(tokenID, -1, ""), linkerr.Closed, true, "error -1"},
		"token, endless tags": {
			atFlexibleToken + frame(i32(tokenID), endlessTags), linkerr.Protocol, false, "cannot be read",
		},
		"versions refused": {versionsReply(firstID, 35), linkerr.Protocol, false, "ApiVersions v0 with error 35"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newClient(t, alice)
			e.feed(test.replies)
			failure := e.requireFailed(test.cause)
			assert.Equal(t, test.retriable, failure.Retriable)
			assert.ErrorContains(t, failure, test.says)
		})
	}
}

// renamed is a mechanism under another name.
type renamed struct{ authenticator.Mechanism }

func (renamed) Name() string { return "OTHER" }

func TestBytesThatComeWithASuccessAreIgnoredForPLAINAlone(t *testing.T) {
	leaktest.Check(t)
	for _, replies := range []string{
		wrappedVersions + handshakeOK + tokenReply(tokenID, "more", 0), rawVersions + handshakeOK + frame("more"),
	} {
		plain, other := newClient(t, alice), newClient(t, renamed{alice})
		plain.feed(replies)
		plain.requireReady()
		other.feed(replies)
		assert.ErrorContains(t, other.requireFailed(linkerr.Protocol), "after OTHER was done")
	}
}

func TestClientNamesTheReplyThatACloseReplaced(t *testing.T) {
	leaktest.Check(t)
	for _, test := range []struct {
		replies, says string
		cause         linkerr.Cause
	}{
		{"", "ApiVersions", linkerr.Closed},
		{wrappedVersions[:9], "ApiVersions", linkerr.Closed},
		{wrappedVersions, "SaslHandshake", linkerr.Closed},
		{wrappedVersions + handshakeOK, "SaslAuthenticate", linkerr.Closed},
		{rawVersions, "SaslHandshake", linkerr.Closed},
		{rawVersions + handshakeOK, "a guess", linkerr.BadCredentials},
		{wrappedVersions + handshakeReply(firstID+1, 0), "a guess", linkerr.BadCredentials},
	} {
		e := newClient(t, alice)
		e.wire.readErr = io.EOF
		e.feed(test.replies)
		assert.ErrorContains(t, e.requireFailed(test.cause), test.says)
		assert.True(t, linkerr.IsRetriable(e.err))
	}
}

func TestClientPrefersAReadErrorToAFailedWrite(t *testing.T) {
	leaktest.Check(t)
	e := newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: alice}))
	e.wire.writeErr, e.wire.readErr = io.ErrClosedPipe, linkerr.New(linkerr.ClientCertRefused, nil)
	e.feed()
	assert.False(t, e.requireFailed(linkerr.ClientCertRefused).Retriable)
}

func TestClientTakesAFrameOf512KiBAndNoMore(t *testing.T) {
	leaktest.Check(t)
	const limit = 512 << 10
	var got int
	e := newClient(t, stepping(func(_ context.Context, challenge []byte) ([]byte, bool, error) {
		got = len(challenge)
		return nil, false, nil
	}))
	e.feed(rawVersions, handshakeOK, frame(strings.Repeat("x", limit)))
	e.requireWaiting()
	assert.Equal(t, limit, got)
	e.feed(i32(limit + 1))
	assert.NotContains(t, e.requireFailed(linkerr.FrameTooLarge).Hint, "raise", "no setting raises this limit")
}

func TestClientWaitsOnlyForWhatItsLoginNeeds(t *testing.T) {
	leaktest.Check(t)
	e := newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: alice, ClientID: "c"}))
	e.wire.writeErr = transport.ErrWouldBlock
	e.feed()
	assert.Equal(t, transport.Status{Socket: transport.Write}, e.status())
	e.wire.writeErr = nil
	assert.Equal(t, request(18, 0, firstID), e.feed())
	assert.Equal(t, transport.Status{Socket: transport.Read}, e.status())
}

func TestClientLeavesFramesBehindTheLoginToTheApplication(t *testing.T) {
	leaktest.Check(t)
	e := newClient(t, alice)
	e.feed(wrappedVersions, handshakeOK, tokenReply(tokenID, "", 0), frame("first"), frame("second"))
	e.requireReady()
	got, err := e.read()
	require.NoError(t, err)
	assert.Equal(t, frame("first")+frame("second"), got)
}

func TestPlainCrossesALinkWithoutTLSOnlyByOptIn(t *testing.T) {
	leaktest.Check(t)
	logIn := func(allow bool) (*end, string) {
		e := newEnd(t, sasl.Client(sasl.ClientConfig{Mechanism: alice, ClientID: "c", AllowCleartext: allow}))
		e.wire.cleartext = true
		return e, e.feed(wrappedVersions, handshakeOK, tokenReply(tokenID, "", 0))
	}
	opening := request(18, 0, firstID) + handshakeRequest(1, firstID+1, "PLAIN")

	e, written := logIn(false)
	assert.False(t, e.requireFailed(linkerr.Config).Retriable)
	assert.Equal(t, opening, written)

	e, written = logIn(true)
	e.requireReady()
	assert.Equal(t, opening+tokenRequest(tokenID, plainToken), written)
}

func TestClientWithBadSettingsFailsBeforeItSends(t *testing.T) {
	leaktest.Check(t)
	for field, config := range map[string]sasl.ClientConfig{
		"Mechanism": {},
		"ClientID":  {Mechanism: alice, ClientID: strings.Repeat("x", math.MaxInt16+1)},
	} {
		e := newEnd(t, sasl.Client(config))
		assert.Empty(t, e.feed(), field)
		assert.ErrorContains(t, e.requireFailed(linkerr.Config), field)
	}
}
