//go:build unix

package integration

import (
	"slices"
	"strings"
	"time"
)

// conversation is what a client sends, and the replies that Kafka gives it. Each reply is written as one word:
//
//	ok          no error, and no token       58          an error code
//	token       no error, and a token        33[3]       one with a list of so many entries
//	+lifetime   a session that ends          served      the answer to an ordinary request
//	close       the end of the link          late-close  the same, after the failure delay
type conversation struct {
	name   string
	script []step
	kafka  string
	// ours is set where our server differs on purpose.
	ours difference
	// where is the kind of listener.
	where listenerKind
}

// difference has a title that heads a row in docs/server.md.
type difference struct{ title, heard string }

func script(steps ...step) []step { return steps }

var (
	askPlain, askRawPlain = handshake(1, "PLAIN"), handshake(0, "PLAIN")
	askSCRAM, askRawSCRAM = handshake(1, "SCRAM-SHA-256"), handshake(0, "SCRAM-SHA-256")
	askOAuth, askRawOAuth = handshake(1, "OAUTHBEARER"), handshake(0, "OAUTHBEARER")

	goodPlain, badPlain   = plainAs("", "alice"), literal("\x00alice\x00wrong")
	goodBearer, badBearer = bearer("", "alice", time.Hour), literal("n,,\x01auth=Bearer nonsense\x01\x01")
	acknowledgement       = literal("\x01")
	aliceFirst            = scramFirst("n,,", "alice")
	goodProof, badProof   = scramFinal{}.token, scramFinal{passwordSuffix: "x"}.token

	// Each of these gets two replies. A PLAIN session never expires, except on the brief listener.
	plainLogin = together(askPlain, wrapped(goodPlain))
	oauthLogin = together(askOAuth, wrapped(goodBearer))

	outlast = pause(briefSession + 100*time.Millisecond)
)

// The slow ones are last: by then the broker has warmed up, so that it keeps to their time limits.
var conversations = slices.Concat(
	openings, tokenExchanges, plainLogins, scramLogins, oauthLogins, afterLogins, renewals,
)

var openings = []conversation{
	{name: "ApiVersions v0", script: script(apiVersions(0), plainLogin, metadataRequest), kafka: "ok ok ok served"},
	{name: "ApiVersions v3", script: script(apiVersions(3), plainLogin, metadataRequest), kafka: "ok ok ok served"},
	{name: "ApiVersions v5", script: script(apiVersions(5), plainLogin, metadataRequest), kafka: "ok ok ok served"},
	{
		name:   "ApiVersions v5 for another cluster",
		script: script(apiVersions(5, expecting(new("other"), 1)), plainLogin, metadataRequest),
		kafka:  "ok ok ok served",
	},
	{
		name: "ApiVersions v99, retried", script: script(apiVersions(99), apiVersions(0), plainLogin, metadataRequest),
		kafka: "35[1] ok ok ok served",
	},
	{
		name:   "a bad software name, retried",
		script: script(apiVersions(3, software("my client", "1")), apiVersions(0), plainLogin, metadataRequest),
		kafka:  "42[0] ok ok ok served",
	},
	{
		name:   "a bad software version",
		script: script(apiVersions(4, software("client", "1.")), plainLogin, metadataRequest),
		kafka:  "42[0] ok ok served",
	},
	{
		name:   "a cluster without a node",
		script: script(apiVersions(5, expecting(new("other"), -1)), plainLogin, metadataRequest),
		kafka:  "42[0] ok ok served",
	},
	{
		name:   "a node without a cluster",
		script: script(apiVersions(5, expecting(nil, 1)), plainLogin, metadataRequest), kafka: "42[0] ok ok served",
	},
	{
		name:   "a long software name",
		script: script(apiVersions(3, software(strings.Repeat("a", 256), "1")), plainLogin, metadataRequest),
		kafka:  "ok ok ok served",
		ours:   difference{"A software name or version of over 255 characters", "42[0] ok ok served"},
	},
	{
		name:   "33 frames",
		script: append(slices.Repeat(script(apiVersions(99)), 31), askPlain, wrapped(goodPlain), metadataRequest),
		kafka:  strings.Repeat("35[1] ", 31) + "ok ok served",
		ours:   difference{"Over 32 frames in one login", strings.Repeat("35[1] ", 31) + "ok close"},
	},
	{name: "ApiVersions twice", script: script(apiVersions(3), apiVersions(3)), kafka: "ok close"},
	{name: "SaslHandshake v2", script: script(handshake(2, "PLAIN")), kafka: "close"},
	{name: "a mechanism not on offer", script: script(handshake(1, "SCRAM-SHA-512")), kafka: "33[3] late-close"},
	{name: "a mechanism not on offer, raw", script: script(handshake(0, "GSSAPI")), kafka: "33[3] late-close"},
	{name: "a mechanism in lower case", script: script(handshake(1, "plain")), kafka: "33[3] late-close"},
	{
		name: "another mechanism after a refusal", script: script(handshake(1, "GSSAPI"), askPlain),
		kafka: "33[3] late-close",
	},
	{name: "a request first", script: script(metadataRequest), kafka: "close"},
	{name: "a request after ApiVersions", script: script(apiVersions(3), metadataRequest), kafka: "ok close"},
	{name: "a wrapped token first", script: script(wrapped(goodPlain)), kafka: "close"},
	{name: "a raw token first", script: script(rawToken(goodPlain)), kafka: "close"},
	{
		name:   "a GSSAPI token first",
		script: script(rawToken(literal("\x60\x0d\x06\x09\x2a\x86\x48\x86\xf7\x12\x01\x02\x02\x01\x00"))),
		kafka:  "close",
	},
	{name: "an empty frame", script: script(rawToken(literal(""))), kafka: "close"},
	{
		name:   "a handshake without its body",
		script: script(rawToken(literal("\x00\x11\x00\x01\x00\x00\x00\x07\xff\xff"))), kafka: "close",
	},
	{
		name: "a negative length", script: script(claimLength(-1)),
		kafka: "late-close", ours: difference{badLength, "close"},
	},
	{
		name: "a length over 512 KiB", script: script(claimLength(512<<10 + 1)),
		kafka: "late-close", ours: difference{badLength, "close"},
	},
}

const (
	badLength    = "A length that is negative or over 512 KiB"
	strayRequest = "An ordinary request between the handshake and the last token"
	unknownUser  = "An unknown SCRAM user"
)

var tokenExchanges = []conversation{
	{
		name: "SaslAuthenticate v0", script: script(askPlain, wrappedIn(0, goodPlain), metadataRequest),
		kafka: "ok ok served",
	},
	{
		name: "SaslAuthenticate v2", script: script(askPlain, wrappedIn(2, goodPlain), metadataRequest),
		kafka: "ok ok served",
	},
	{name: "SaslAuthenticate v3", script: script(askPlain, wrappedIn(3, goodPlain)), kafka: "ok close"},
	{name: "a second handshake", script: script(askPlain, askPlain), kafka: "ok 34[0] late-close"},
	{name: "a second handshake, in v2", script: script(askPlain, handshake(2, "PLAIN")), kafka: "ok close"},
	{name: "ApiVersions in a login", script: script(askPlain, apiVersions(3)), kafka: "ok 34[0] late-close"},
	{name: "ApiVersions v99 in a login", script: script(askPlain, apiVersions(99)), kafka: "ok 34[0] late-close"},
	{
		name: "a request in a login", script: script(askPlain, metadataRequest),
		kafka: "ok 34 late-close", ours: difference{strayRequest, "ok late-close"},
	},
	{name: "a raw token after handshake v1", script: script(askPlain, rawToken(goodPlain)), kafka: "ok close"},
	{
		name: "a wrapped token after handshake v0", script: script(askRawPlain, wrapped(goodPlain)),
		kafka: "ok late-close",
	},
	{name: "an empty frame in a login", script: script(askPlain, rawToken(literal(""))), kafka: "ok close"},
	{
		name:   "a pipelined login",
		script: script(together(apiVersions(3), plainLogin, metadataRequest, metadataRequest)),
		kafka:  "ok ok ok served served",
	},
	{
		name: "a pipelined raw login", script: script(together(askRawPlain, rawToken(goodPlain), metadataRequest)),
		kafka: "ok ok served",
	},
	{
		name:   "a pipelined second guess",
		script: script(together(askPlain, wrapped(badPlain), wrapped(goodPlain), metadataRequest)),
		kafka:  "ok 58 late-close",
	},
}

var plainLogins = []conversation{
	{name: "PLAIN", script: script(askPlain, wrapped(goodPlain), metadataRequest), kafka: "ok ok served"},
	{name: "PLAIN, raw", script: script(askRawPlain, rawToken(goodPlain), metadataRequest), kafka: "ok ok served"},
	{
		name: "PLAIN as oneself", script: script(askPlain, wrapped(plainAs("alice", "alice")), metadataRequest),
		kafka: "ok ok served",
	},
	{name: "PLAIN as another", script: script(askPlain, wrapped(plainAs("bob", "alice"))), kafka: "ok 58 late-close"},
	{name: "PLAIN, a wrong password", script: script(askPlain, wrapped(badPlain)), kafka: "ok 58 late-close"},
	{name: "PLAIN, a wrong password, raw", script: script(askRawPlain, rawToken(badPlain)), kafka: "ok late-close"},
	{
		name: "PLAIN, an unknown user", script: script(askPlain, wrapped(plainAs("", "nobody"))),
		kafka: "ok 58 late-close",
	},
	{name: "PLAIN, no user", script: script(askPlain, wrapped(plainAs("", ""))), kafka: "ok 58 late-close"},
	{
		name: "PLAIN, no password", script: script(askPlain, wrapped(literal("\x00alice\x00"))),
		kafka: "ok 58 late-close",
	},
	{name: "PLAIN, an empty token", script: script(askPlain, wrapped(literal(""))), kafka: "ok 58 late-close"},
	{
		name: "PLAIN without an opt-in", where: guarded, script: script(askPlain, wrapped(goodPlain), metadataRequest),
		kafka: "ok ok served",
		ours:  difference{"PLAIN or OAUTHBEARER without TLS or `AllowCleartext`", "33[1] late-close"},
	},
}

var scramLogins = []conversation{
	{
		name: "SCRAM", script: script(askSCRAM, wrapped(aliceFirst), wrapped(goodProof), metadataRequest),
		kafka: "ok token token served",
	},
	{
		name: "SCRAM, raw", script: script(askRawSCRAM, rawToken(aliceFirst), rawToken(goodProof), metadataRequest),
		kafka: "ok token token served",
	},
	{
		name:   "SCRAM as oneself, with c=biws",
		script: script(askSCRAM, wrapped(scramFirst("n,a=alice,", "alice")), wrapped(goodProof), metadataRequest),
		kafka:  "ok token token served",
	},
	{
		name: "SCRAM as another", script: script(askSCRAM, wrapped(scramFirst("n,a=bob,", "alice"))),
		kafka: "ok 58 late-close",
	},
	{
		name: "SCRAM, a wrong password", script: script(askSCRAM, wrapped(aliceFirst), wrapped(badProof)),
		kafka: "ok token 58 late-close",
	},
	{
		name:   "SCRAM, a wrong nonce",
		script: script(askSCRAM, wrapped(aliceFirst), wrapped(scramFinal{noncePrefix: "x"}.token)),
		kafka:  "ok token 58 late-close",
	},
	{
		name: "SCRAM with channel binding", script: script(askSCRAM, wrapped(scramFirst("p=tls-unique,,", "alice"))),
		kafka: "ok 58 late-close",
	},
	{
		name: "SCRAM with the flag y", script: script(askSCRAM, wrapped(scramFirst("y,,", "alice"))),
		kafka: "ok 58 late-close",
	},
	{name: "SCRAM, malformed", script: script(askSCRAM, wrapped(literal("nonsense"))), kafka: "ok 58 late-close"},
	{
		name: "SCRAM, a wrong password, raw", script: script(askRawSCRAM, rawToken(aliceFirst), rawToken(badProof)),
		kafka: "ok token close", ours: difference{"A wrong SCRAM password in raw tokens", "ok token late-close"},
	},
	{
		name:   "SCRAM, an unknown user",
		script: script(askSCRAM, wrapped(scramFirst("n,,", "nobody")), wrapped(scramFinal{user: "nobody"}.token)),
		kafka:  "ok 58 late-close", ours: difference{unknownUser, "ok token 58 late-close"},
	},
	{
		name:   "SCRAM, an unknown user, raw",
		script: script(askRawSCRAM, rawToken(scramFirst("n,,", "nobody")), rawToken(scramFinal{user: "nobody"}.token)),
		kafka:  "ok close", ours: difference{unknownUser, "ok token late-close"},
	},
	{
		name: "SCRAM, old librdkafka's nonce",
		script: script(askSCRAM, wrapped(aliceFirst), wrapped(scramFinal{noncePrefix: scramNonce}.token),
			metadataRequest),
		kafka: "ok token 58 late-close",
		ours:  difference{"The SCRAM nonce of librdkafka before 2.6.1", "ok token token served"},
	},
	{
		name:   "SCRAM, another header in c=",
		script: script(askSCRAM, wrapped(aliceFirst), wrapped(scramFinal{binding: "eSws"}.token), metadataRequest),
		kafka:  "ok token token served",
		ours:   difference{"A SCRAM `c=` that does not repeat the header", "ok token 58 late-close"},
	},
}

var oauthLogins = []conversation{
	{
		name: "OAUTHBEARER", script: script(askOAuth, wrapped(goodBearer), metadataRequest),
		kafka: "ok ok+lifetime served",
	},
	{
		name: "OAUTHBEARER, raw", script: script(askRawOAuth, rawToken(goodBearer), metadataRequest),
		kafka: "ok ok served",
	},
	{
		name: "OAUTHBEARER as another", script: script(askOAuth, wrapped(bearer("a=bob", "alice", time.Hour))),
		kafka: "ok 58 late-close",
	},
	{
		name: "OAUTHBEARER, a bad token", script: script(askOAuth, wrapped(badBearer), wrapped(acknowledgement)),
		kafka: "ok token 58 late-close",
	},
	{
		name:   "OAUTHBEARER, a bad token, raw",
		script: script(askRawOAuth, rawToken(badBearer), rawToken(acknowledgement)), kafka: "ok token late-close",
	},
	{
		name:   "OAUTHBEARER, sarama's acknowledgement",
		script: script(askOAuth, wrapped(badBearer), wrapped(literal(`\x01`))), kafka: "ok token 58 late-close",
	},
	{
		name:   "OAUTHBEARER, no subject",
		script: script(askOAuth, wrapped(bearer("", "", time.Hour)), wrapped(acknowledgement)),
		kafka:  "ok token 58 late-close",
	},
	{
		name:   "OAUTHBEARER, long expired",
		script: script(askOAuth, wrapped(bearer("", "alice", -2*clockSkew)), wrapped(acknowledgement)),
		kafka:  "ok token 58 late-close",
	},
	{name: "OAUTHBEARER, malformed", script: script(askOAuth, wrapped(literal("nonsense"))), kafka: "ok 58 late-close"},
	{
		name:   "OAUTHBEARER, just expired",
		script: script(askOAuth, wrapped(bearer("", "alice", -time.Second)), wrapped(acknowledgement)),
		kafka:  "ok ok close",
		ours: difference{
			"A credential that has expired, within the validator's clock skew", "ok token 58 late-close",
		},
	},
	{
		name:   "OAUTHBEARER, a second token",
		script: script(askOAuth, wrapped(badBearer), wrapped(goodBearer), metadataRequest),
		kafka:  "ok token ok+lifetime served",
		ours:   difference{"A second bearer token after a refused one", "ok token 58 late-close"},
	},
	{
		name:   "OAUTHBEARER, another scheme",
		script: script(askOAuth, wrapped(literal("n,,\x01auth=Basic abc\x01\x01"))),
		kafka:  "ok close", ours: difference{"An OAUTHBEARER scheme other than `Bearer`", "ok 58 late-close"},
	},
}

var afterLogins = []conversation{
	{
		name:   "ApiVersions after a login",
		script: script(plainLogin, apiVersions(99), apiVersions(3, software("", "")), apiVersions(5), metadataRequest),
		kafka:  "ok ok 35[1] 42[0] ok served",
	},
	{
		name:   "another cluster after a login",
		script: script(plainLogin, apiVersions(5, expecting(new("other"), 1)), metadataRequest),
		kafka:  "ok ok 129[0] served",
	},
	{
		name: "a token after a login", script: script(plainLogin, wrapped(goodPlain), metadataRequest),
		kafka: "ok ok 34 served",
	},
	{
		name: "a token in a session that ends", script: script(oauthLogin, wrapped(goodBearer), metadataRequest),
		kafka: "ok ok+lifetime 34 served",
	},
	{
		name: "a handshake in a session without an end", script: script(plainLogin, askPlain, metadataRequest),
		kafka: "ok ok 34[0] served",
	},
}

const (
	timedLogin     = "ok ok+lifetime "
	otherMechanism = "A renewal by another mechanism"
)

var renewals = []conversation{
	{
		name: "a renewal", script: script(oauthLogin, askOAuth, wrapped(goodBearer), metadataRequest),
		kafka: timedLogin + timedLogin + "served",
	},
	{
		name: "a pipelined renewal", script: script(together(oauthLogin, metadataRequest, oauthLogin, metadataRequest)),
		kafka: timedLogin + "served " + timedLogin + "served",
	},
	{
		name: "a renewal as another", script: script(oauthLogin, askOAuth, wrapped(bearer("", "bob", time.Hour))),
		kafka: timedLogin + "ok 58 late-close",
	},
	{
		name: "a renewal with a wrong password", where: brief, script: script(plainLogin, askPlain, wrapped(badPlain)),
		kafka: timedLogin + "ok 58 late-close",
	},
	{
		name: "a request in a renewal", script: script(oauthLogin, askOAuth, metadataRequest),
		kafka: timedLogin + "ok 34 late-close", ours: difference{strayRequest, timedLogin + "ok late-close"},
	},
	{
		name: "a renewal by another mechanism", script: script(oauthLogin, askPlain, wrapped(goodPlain)),
		kafka: timedLogin + "ok late-close", ours: difference{otherMechanism, timedLogin + "late-close"},
	},
	{
		name: "a renewal by a mechanism not on offer", script: script(oauthLogin, handshake(1, "GSSAPI")),
		kafka: timedLogin + "close", ours: difference{otherMechanism, timedLogin + "late-close"},
	},
	{
		name: "a renewal in raw tokens", script: script(oauthLogin, askRawOAuth, rawToken(goodBearer), metadataRequest),
		kafka: timedLogin + "ok ok served", ours: difference{"A renewal in raw tokens", timedLogin + "late-close"},
	},
	{
		name: "a renewal within a second of the last",
		script: script(oauthLogin, together(oauthLogin, askOAuth), metadataRequest, pause(time.Second), oauthLogin,
			metadataRequest),
		kafka: timedLogin + timedLogin + "34[0] served " + timedLogin + "served",
	},
	{
		name: "a request after expiry", where: brief, script: script(plainLogin, outlast, metadataRequest),
		kafka: timedLogin + "close",
	},
	{
		name: "a request after expiry, raw", where: brief,
		script: script(askRawPlain, rawToken(goodPlain), outlast, metadataRequest), kafka: "ok ok close",
	},
	{
		name: "a SCRAM renewal after expiry", where: brief,
		script: script(askSCRAM, wrapped(aliceFirst), wrapped(goodProof), outlast, askSCRAM, wrapped(aliceFirst),
			together(wrapped(goodProof), metadataRequest)),
		kafka: "ok token token+lifetime ok token token+lifetime served",
	},
}
