package sasl_test

import (
	"cmp"
	"fmt"
	"io"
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

const kafkasDelay = 100 * time.Millisecond

var (
	plainServer = plain.Server(plain.Users(map[string]string{"alice": password}))
	loginAPIs   = []string{api(17, 0, 1), api(18, 0, 5), api(36, 0, 2)}
	askPlain    = handshakeRequest(1, 1, "PLAIN")
	askRawPlain = handshakeRequest(0, 1, "PLAIN")
)

// newServer offers PLAIN, unless config has mechanisms.
func newServer(t *testing.T, config sasl.ServerConfig) *end {
	if config.Mechanisms == nil {
		config.Mechanisms = []authenticator.ServerMechanism{plainServer}
	}
	return newEnd(t, sasl.Server(config))
}

// labelled is ApiVersions v3 or later; ids are the two fields that v5 adds.
func labelled(version int, name, release, ids string) string {
	return request(18, version, 9, noTags, compact(name), compact(release), ids, noTags)
}

func TestServerAnswersEachVersionOfApiVersions(t *testing.T) {
	leaktest.Check(t)
	throttle := i32(0)
	classic := i32(9) + i16(0) + i32(3) + strings.Join(loginAPIs, "")
	flexible := frame(i32(9), i16(0), "\x04", strings.Join(loginAPIs, noTags), noTags, throttle, noTags)
	for name, test := range map[string]struct{ request, reply, software string }{
		"v0":            {request(18, 0, 9), frame(classic), " "},
		"v0, no client": {frame(i16(18), i16(0), i32(9), i16(-1)), frame(classic), " "},
		"v2":            {request(18, 2, 9), frame(classic, throttle), " "},
		"v3":            {labelled(3, "librdkafka", "2.6.1", ""), flexible, "librdkafka 2.6.1"},
		"v4":            {labelled(4, "kgo", "1", ""), flexible, "kgo 1"},
		"v5, no ids":    {labelled(5, "a-b", "1", "\x00"+i32(-1)), flexible, "a-b 1"},
		"v5, both ids":  {labelled(5, "a-b", "1", compact("cluster")+i32(1)), flexible, "a-b 1"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newServer(t, sasl.ServerConfig{})
			assert.Equal(t, test.reply, e.feed(test.request))
			e.feed(askPlain, tokenRequest(2, plainToken))
			e.requireReady()
			login := e.channel.Peer().SASL
			assert.Equal(t, test.software, login.SoftwareName+" "+login.SoftwareVersion)
		})
	}
}

func TestServerAddsTheLoginsRequestsToItsListOrCapsTheirVersions(t *testing.T) {
	leaktest.Check(t)
	e := newServer(t, sasl.ServerConfig{
		APIVersions: []transport.APIVersion{{Key: 36, Max: 1}, {Key: 17, Max: 9}, {Key: 0, Min: 3, Max: 12}},
	})
	assert.Equal(t, versionsReply(9, 0, api(0, 3, 12), api(17, 0, 1), api(18, 0, 5), api(36, 0, 1)),
		e.feed(request(18, 0, 9)))
}

func TestServerLetsAClientRetryApiVersions(t *testing.T) {
	leaktest.Check(t)
	invalid := frame(i32(9), i16(42), "\x01", i32(0), noTags)
	for name, test := range map[string]struct{ request, reply string }{
		"an unknown version": {request(18, 6, 9, "unreadable"), versionsReply(9, 35, api(18, 0, 5))},
		"a bad name":         {labelled(3, "my client", "1", ""), invalid},
		"a bad release":      {labelled(3, "client", "1.", ""), invalid},
		"an empty name":      {labelled(4, "", "1", ""), invalid},
		"a cluster alone":    {labelled(5, "client", "1", compact("cluster")+i32(-1)), invalid},
		"a node alone":       {labelled(5, "client", "1", "\x00"+i32(1)), invalid},
	} {
		t.Run(name, func(t *testing.T) {
			e := newServer(t, sasl.ServerConfig{})
			assert.Equal(t, test.reply, e.feed(test.request))
			assert.Equal(t, versionsReply(10, 0, loginAPIs...), e.feed(request(18, 0, 10)))
		})
	}
}

func TestServerTakesEachVersionOfSaslAuthenticate(t *testing.T) {
	leaktest.Check(t)
	for version, exchange := range plainExchanges(2) {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			e := newServer(t, sasl.ServerConfig{})
			assert.Equal(t, handshakeReply(1, 0, "PLAIN"), e.feed(askPlain))
			assert.Equal(t, exchange.reply, e.feed(exchange.request))
			e.requireReady()
			assert.Equal(t, "alice", e.channel.Peer().Principal)
		})
	}
}

func TestServerAcceptsRawPlainWithFourZeroBytes(t *testing.T) {
	leaktest.Check(t)
	e := newServer(t, sasl.ServerConfig{})
	e.feed(askRawPlain)
	assert.Equal(t, "\x00\x00\x00\x00", e.feed(frame(plainToken)))
	e.requireReady()
}

func TestServerClosesAtOnceAndWithoutAReply(t *testing.T) {
	leaktest.Check(t)
	for name, test := range map[string]struct {
		before, input string
		cause         linkerr.Cause
	}{
		"ApiVersions twice": {request(18, 0, 9), request(18, 0, 10), linkerr.Protocol},
		"SaslHandshake v2":  {"", handshakeRequest(2, 1, "PLAIN"), linkerr.Protocol},
		"SaslHandshake v-1": {"", handshakeRequest(-1, 1, "PLAIN"), linkerr.Protocol},
		"SaslAuthenticate v3": {
			askPlain, request(36, 3, 2, noTags, compact(plainToken), noTags), linkerr.Protocol,
		},
		"SaslAuthenticate first":       {"", tokenRequest(1, plainToken), linkerr.Protocol},
		"Metadata first":               {"", request(3, 0, 1, i32(0)), linkerr.PeerWithoutSASL},
		"Metadata after ApiVersions":   {request(18, 0, 9), request(3, 0, 1, i32(0)), linkerr.PeerWithoutSASL},
		"an empty frame":               {"", frame(), linkerr.Protocol},
		"a raw token first":            {"", frame(plainToken), linkerr.Protocol},
		"a handshake without its body": {"", request(17, 1, 1), linkerr.Protocol},
		"a token without its body":     {askPlain, request(36, 1, 2), linkerr.Protocol},
		"endless tags in the header":   {"", request(18, 3, 9, endlessTags), linkerr.Protocol},
		"endless tags in the body": {
			"", request(18, 3, 9, noTags, compact("a"), compact("1"), endlessTags), linkerr.Protocol,
		},
		"33 frames without a real login": {strings.Repeat(request(18, 6, 9), 32), askPlain, linkerr.Protocol},
	} {
		t.Run(name, func(t *testing.T) {
			e := newServer(t, sasl.ServerConfig{})
			e.feed(test.before)
			e.requireWaiting()
			assert.Empty(t, e.feed(test.input))
			assert.Equal(t, linkerr.StageSASL, e.requireFailed(test.cause).Stage)
		})
	}
}

func TestServerClosesAtOnceOnALengthThatNoLoginHas(t *testing.T) {
	leaktest.Check(t)
	for length, cause := range map[string]linkerr.Cause{
		i32(512<<10 + 1):   linkerr.FrameTooLarge,
		i32(-1):            linkerr.PeerNotKafka,
		"\x16\x03\x01\x05": linkerr.PeerSpeaksTLS,
	} {
		e := newServer(t, sasl.ServerConfig{})
		assert.Empty(t, e.feed(length))
		assert.False(t, e.requireFailed(cause).Retriable)
	}
}

func TestServerDelaysARefusal(t *testing.T) {
	leaktest.Check(t)
	wrong := errorReply(2, 58, "Authentication failed: invalid user name or password")
	for name, test := range map[string]struct {
		before, input, reply string
		cause                linkerr.Cause
	}{
		"another mechanism": {
			"", handshakeRequest(1, 1, "GSSAPI"), handshakeReply(1, 33, "PLAIN"), linkerr.MechanismUnsupported,
		},
		"a mechanism in lower": {
			"", handshakeRequest(1, 1, "plain"), handshakeReply(1, 33, "PLAIN"), linkerr.MechanismUnsupported,
		},
		"a second handshake":     {askPlain, handshakeRequest(1, 2, "PLAIN"), handshakeReply(2, 34), linkerr.Protocol},
		"ApiVersions in a login": {askPlain, request(18, 0, 2), versionsReply(2, 34), linkerr.Protocol},
		"Metadata in a login":    {askPlain, request(3, 0, 2, i32(0)), "", linkerr.Protocol},
		"a wrong password":       {askPlain, tokenRequest(2, plainToken+"x"), wrong, linkerr.BadCredentials},
		"an unknown user": {
			askPlain, tokenRequest(2, "\x00mallory\x00"+password), wrong, linkerr.BadCredentials,
		},
		"a wrong, then the right": {
			askPlain, tokenRequest(2, plainToken+"x") + tokenRequest(3, plainToken), wrong, linkerr.BadCredentials,
		},
		"a wrong raw password": {askRawPlain, frame(plainToken + "x"), "", linkerr.BadCredentials},
	} {
		t.Run(name, func(t *testing.T) {
			for _, setting := range []time.Duration{0, time.Hour} {
				e, delay := newServer(t, sasl.ServerConfig{FailureDelay: setting}), cmp.Or(setting, kafkasDelay)
				e.feed(test.before)
				e.after(time.Second)
				assert.Empty(t, e.feed(test.input))
				assert.Equal(t, transport.Status{Deadline: e.now.Add(delay)}, e.status())
				assert.Empty(t, e.after(delay-1))
				e.requireWaiting()
				assert.Equal(t, test.reply, e.after(1))
				assert.False(t, e.requireFailed(test.cause).Retriable)
				assert.Empty(t, e.channel.Peer().Principal)
			}
		})
	}
}

func TestServerDoesNotWaitForARefusedClientToRead(t *testing.T) {
	leaktest.Check(t)
	e := newServer(t, sasl.ServerConfig{FailureDelay: -1})
	e.feed(askPlain)
	e.wire.writeErr = transport.ErrWouldBlock
	e.feed(tokenRequest(2, plainToken+"x"))
	assert.ErrorContains(t, e.requireFailed(linkerr.BadCredentials), "invalid user name or password")
}

func TestServerReportsAClientThatLeaves(t *testing.T) {
	leaktest.Check(t)
	e := newServer(t, sasl.ServerConfig{})
	e.wire.readErr = io.EOF
	e.feed(askPlain, tokenRequest(2, plainToken)[:20])
	assert.ErrorContains(t, e.requireFailed(linkerr.Closed), "before it had logged in")
}

func TestNoApplicationByteMovesUntilTheLastReplyIsOut(t *testing.T) {
	leaktest.Check(t)
	e := newServer(t, sasl.ServerConfig{})
	e.feed(askPlain)
	e.wire.writeErr = transport.ErrWouldBlock
	e.feed(tokenRequest(2, plainToken), frame("first"), frame("second"))
	e.requireWaiting()
	assert.Empty(t, e.channel.Peer().Principal)

	e.wire.writeErr = nil
	_, err := e.read()
	require.ErrorIs(t, err, transport.ErrWouldBlock)
	_, err = e.layer.Write([]byte("early"))
	require.ErrorIs(t, err, transport.ErrWouldBlock)

	assert.Equal(t, tokenReply(2, "", 0), e.feed())
	e.requireReady()
	got, err := e.read()
	require.NoError(t, err)
	assert.Equal(t, frame("first")+frame("second"), got)
}

func TestServerAcceptsPlainWithoutTLSOnlyByOptIn(t *testing.T) {
	leaktest.Check(t)
	mechanisms := []authenticator.ServerMechanism{plainServer, granting(authenticator.Identity{Principal: "bob"})}
	askWithoutTLS := func(allow bool) (*end, string) {
		e := newServer(t, sasl.ServerConfig{Mechanisms: mechanisms, AllowCleartext: allow, FailureDelay: -1})
		e.wire.cleartext = true
		return e, e.feed(askPlain)
	}

	e, reply := askWithoutTLS(false)
	assert.Equal(t, handshakeReply(1, 33, "TEST"), reply)
	assert.Contains(t, e.requireFailed(linkerr.Config).Hint, "AllowCleartext")

	e, reply = askWithoutTLS(true)
	assert.Equal(t, handshakeReply(1, 0, "PLAIN", "TEST"), reply)
	e.feed(tokenRequest(2, plainToken))
	e.requireReady()
}
