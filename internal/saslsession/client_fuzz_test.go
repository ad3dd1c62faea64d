package saslsession_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession"
	"github.com/klink/klink/linkerr"
)

const (
	openingID, renewalID      = math.MaxInt32 - 7, 7
	clientSecret, serverProof = "client-secret", "proof"
)

// mutual opens with its secret, and is done once the server has given its proof.
type mutual struct {
	lastWord []byte
	proved   bool
}

func (*mutual) Name() string { return "MUTUAL" }

func (m *mutual) Start(context.Context, authenticator.Link) (authenticator.Exchange, error) {
	m.proved = false
	return authenticator.ExchangeFunc(func(_ context.Context, challenge []byte) ([]byte, bool, error) {
		switch string(challenge) {
		case "":
			return []byte(clientSecret), false, nil
		case serverProof:
			m.proved = true
			return m.lastWord, true, nil
		default:
			return nil, false, errors.New("the proof is wrong")
		}
	}), nil
}

func framed(payload []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(payload))), payload...)
}

// cutFrame returns the payload that stream begins with, if it is whole.
func cutFrame(stream []byte) (payload, rest []byte, ok bool) {
	if len(stream) < 4 || int64(binary.BigEndian.Uint32(stream)) > int64(len(stream)-4) {
		return nil, nil, false
	}
	end := 4 + binary.BigEndian.Uint32(stream)
	return stream[4:end], stream[end:], true
}

func replyFrame(id uint32, response kmsg.Response) []byte {
	header := binary.BigEndian.AppendUint32(nil, id)
	if response.IsFlexible() {
		header = append(header, 0)
	}
	return framed(response.AppendTo(header))
}

func addLogins(f *testing.F) {
	handshake := func(id uint32, code int16) []byte {
		return replyFrame(id, &kmsg.SASLHandshakeResponse{
			ErrorCode: code, SupportedMechanisms: []string{"MUTUAL", "PLAIN"},
		})
	}
	for version := range int16(3) {
		token := func(id uint32, code int16, text string) []byte {
			return replyFrame(id, &kmsg.SASLAuthenticateResponse{
				Version: version, ErrorCode: code, ErrorMessage: new("no"), SASLAuthBytes: []byte(text),
				SessionLifetimeMillis: 5000,
			})
		}
		apis := []kmsg.ApiVersionsResponseApiKey{{ApiKey: 17, MaxVersion: 1}, {ApiKey: 36, MaxVersion: version}}
		login := slices.Concat(replyFrame(openingID, &kmsg.ApiVersionsResponse{ApiKeys: apis}),
			handshake(openingID+1, 0), token(openingID+2, 0, serverProof))
		renewal := slices.Concat(handshake(renewalID, 0), token(renewalID, 0, serverProof))
		refused := slices.Concat(handshake(renewalID, 34), handshake(renewalID, 0), token(renewalID, 58, ""))
		f.Add(slices.Concat(login, renewal, refused), uint16(10), false)
		postponed := slices.Concat(handshake(renewalID, 34), renewal, token(renewalID, 0, ""))
		f.Add(slices.Concat(login, token(openingID+3, 0, ""), postponed), uint16(4500), true)
	}
	versions := replyFrame(openingID, &kmsg.ApiVersionsResponse{})
	f.Add(slices.Concat(versions, handshake(openingID+1, 0), framed(nil), framed([]byte(serverProof))), uint16(0), true)
	f.Add(slices.Concat(versions, handshake(openingID, 0)), uint16(0), false)
	f.Add(slices.Concat(versions, handshake(openingID+1, 33)), uint16(0), false)
}

// FuzzClient is a server whose replies come at a steady pace, to a client that renews each session at once.
// The server's end has its target in transport/sasl.
func FuzzClient(f *testing.F) {
	addLogins(f)
	f.Fuzz(func(t *testing.T, stream []byte, paceMillis uint16, hasLastWord bool) {
		mechanism, now := &mutual{}, time.Unix(1e9, 0)
		if hasLastWord {
			mechanism.lastWord = []byte("bye")
		}
		client := saslsession.NewClient(mechanism, "c", authenticator.Link{})
		action, session, invited := client.Begin(), saslsession.Action{}, false
		for reply, rest, ok := cutFrame(stream); ok; reply, rest, ok = cutFrame(rest) {
			asked := action.Send
			now = now.Add(time.Duration(paceMillis) * time.Millisecond)
			if action = client.Receive(t.Context(), reply, now); action.Err != nil {
				checkFailure(t, action, stream)
				return
			}
			require.True(t, answers(reply, asked), "a reply to another request was taken")
			require.False(t, refusesToken(reply, asked), "a refusal was passed over")
			invited = invited || isHandshake(asked) && reply[4]|reply[5] == 0
			require.True(t, invited || !bytes.Contains(action.Send, []byte(clientSecret)),
				"the secret went out unasked")
			if !action.Done {
				continue
			}
			if action.Renewed || action.Login.Lifetime != session.Login.Lifetime || !session.Done {
				require.True(t, mechanism.proved, "a session began without the server's proof")
			}
			if action.Login.Lifetime == 0 {
				return
			}
			var schedule saslsession.Schedule
			schedule.Begin(now, action.Login.Lifetime, 0)
			require.IsIncreasing(t,
				[]time.Time{now, schedule.Due(), schedule.ReadBy, schedule.FinishBy, schedule.Expiry})
			session, invited = action, false
			exchange, err := client.FetchCredentials(t.Context(), schedule.Expiry)
			require.NoError(t, err)
			action = client.Renew(exchange, renewalID, now)
		}
	})
}

func isHandshake(request []byte) bool { return bytes.HasSuffix(request, []byte("\x00\x06MUTUAL")) }

// answers compares correlation ids, which a raw token lacks.
func answers(reply, request []byte) bool {
	return string(request[4:]) == clientSecret || bytes.HasPrefix(reply, request[8:12])
}

// refusesToken finds the error code of a reply to SaslAuthenticate, which from version 2 comes after the header's tags.
func refusesToken(reply, request []byte) bool {
	switch string(request[4:8]) {
	case "\x00\x24\x00\x00", "\x00\x24\x00\x01":
		return reply[4]|reply[5] != 0
	case "\x00\x24\x00\x02":
		return reply[4] == 0 && reply[5]|reply[6] != 0
	default:
		return false
	}
}

func checkFailure(t *testing.T, action saslsession.Action, stream []byte) {
	require.False(t, action.Done)
	require.Empty(t, action.Send)
	var failure *linkerr.Error
	require.ErrorAs(t, action.Err, &failure)
	require.Equal(t, linkerr.StageSASL, failure.Stage)
	require.NotRegexp(t, `panicked: |[\x00-\x1f]`, failure.Error())
	if !bytes.Contains(stream, []byte(clientSecret)) {
		require.NotContains(t, failure.Error(), clientSecret)
	}
}
