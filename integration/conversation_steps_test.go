//go:build unix

package integration

import (
	"cmp"
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// step is one write of a scripted client. For each expected reply, it has a function that sums the reply up in a
// word.
type step struct {
	send    func(*scriptedClient) []byte
	replies []func(*scriptedClient, []byte) string
}

// tokenMaker makes a SASL message, from the password and the server's last challenge.
type tokenMaker func(*scriptedClient) string

// together pipelines steps in one write.
func together(steps ...step) (joined step) {
	for _, s := range steps {
		joined.replies = append(joined.replies, s.replies...)
	}
	joined.send = func(t *scriptedClient) (frames []byte) {
		for _, s := range steps {
			frames = append(frames, s.send(t)...)
		}
		return frames
	}
	return joined
}

// pause sleeps, because a test cannot set the clock of a real broker.
func pause(d time.Duration) step {
	return step{send: func(*scriptedClient) []byte { time.Sleep(d); return nil }}
}

// claimLength sends the length prefix of a frame, and no body.
func claimLength(n int32) step {
	return step{send: func(*scriptedClient) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }}
}

// rawToken sends a frame without a Kafka header.
func rawToken(token tokenMaker) step {
	send := func(t *scriptedClient) []byte {
		text := token(t)
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
	}
	return step{send, []func(*scriptedClient, []byte) string{(*scriptedClient).noteChallenge}}
}

// ask sends a request under an ordinary correlation id, and reads its reply into a new R.
func ask[R kmsg.Response](request func(*scriptedClient) kmsg.Request, word func(*scriptedClient, R) string) step {
	const id = 7
	send := func(t *scriptedClient) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, request(t), id) }
	read := func(t *scriptedClient, frame []byte) string {
		response, headerSize := request(new(scriptedClient)).ResponseKind().(R), 4
		if response.GetVersion() > response.MaxVersion() {
			response.SetVersion(0)
		}
		if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
			headerSize++
		}
		if len(frame) < headerSize || binary.BigEndian.Uint32(frame) != id ||
			response.ReadFrom(frame[headerSize:]) != nil {
			return fmt.Sprintf("unreadable:%x", frame)
		}
		return word(t, response)
	}
	return step{send, []func(*scriptedClient, []byte) string{read}}
}

func codeWord(code int16, listed int) string {
	if code == 0 {
		return "ok"
	}
	return fmt.Sprintf("%d[%d]", code, listed)
}

func apiVersions(version int16, edits ...func(*kmsg.ApiVersionsRequest)) step {
	request := kmsg.NewPtrApiVersionsRequest()
	request.Version, request.ClientSoftwareName, request.ClientSoftwareVersion = version, "script", "1.0"
	for _, edit := range edits {
		edit(request)
	}
	return ask(func(*scriptedClient) kmsg.Request { return request },
		func(_ *scriptedClient, r *kmsg.ApiVersionsResponse) string {
			return codeWord(r.ErrorCode, len(r.ApiKeys))
		})
}

func software(name, version string) func(*kmsg.ApiVersionsRequest) {
	return func(r *kmsg.ApiVersionsRequest) { r.ClientSoftwareName, r.ClientSoftwareVersion = name, version }
}

func expecting(cluster *string, node int32) func(*kmsg.ApiVersionsRequest) {
	return func(r *kmsg.ApiVersionsRequest) { r.ClusterID, r.NodeID = cluster, node }
}

func handshake(version int16, mechanism string) step {
	return ask(func(*scriptedClient) kmsg.Request {
		return &kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism}
	},
		func(_ *scriptedClient, r *kmsg.SASLHandshakeResponse) string {
			return codeWord(r.ErrorCode, len(r.SupportedMechanisms))
		})
}

func wrapped(token tokenMaker) step { return wrappedIn(1, token) }

func wrappedIn(version int16, token tokenMaker) step {
	request := func(t *scriptedClient) kmsg.Request {
		return &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: []byte(token(t))}
	}
	return ask(request, func(t *scriptedClient, r *kmsg.SASLAuthenticateResponse) string {
		switch {
		case r.ErrorCode != 0:
			return strconv.Itoa(int(r.ErrorCode))
		case r.SessionLifetimeMillis > 0:
			return t.noteChallenge(r.SASLAuthBytes) + "+lifetime"
		default:
			return t.noteChallenge(r.SASLAuthBytes)
		}
	})
}

// metadataRequest is an ordinary request, which a server answers only after a login.
var metadataRequest = ask(
	func(*scriptedClient) kmsg.Request {
		return &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("absent")}}}
	},
	func(_ *scriptedClient, r *kmsg.MetadataResponse) string {
		if len(r.Brokers) == 0 && len(r.Topics) > 0 {
			return strconv.Itoa(int(r.Topics[0].ErrorCode))
		}
		return servedWord
	})

func literal(text string) tokenMaker { return func(*scriptedClient) string { return text } }

func plainAs(actAs, user string) tokenMaker {
	return func(t *scriptedClient) string { return actAs + "\x00" + user + "\x00" + t.password }
}

// bearer is an unsigned JWT in an OAUTHBEARER message.
func bearer(actAs, subject string, life time.Duration) tokenMaker {
	return func(*scriptedClient) string {
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, subject, time.Now().Add(life).Unix())
		jwt := encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + "."
		return "n," + actAs + ",\x01auth=Bearer " + jwt + "\x01\x01"
	}
}

const scramNonce = "clientnonce"

func scramFirst(header, user string) tokenMaker {
	return literal(header + "n=" + user + ",r=" + scramNonce)
}

// scramFinal makes the client's last message of SCRAM-SHA-256. The zero value gives the correct message of RFC 5802.
type scramFinal struct{ user, passwordSuffix, noncePrefix, binding string }

var scramChallenge = regexp.MustCompile(`^r=([^,]+),s=([^,]+),i=(\d+)$`)

func (f scramFinal) token(t *scriptedClient) string {
	fields := scramChallenge.FindStringSubmatch(t.challenge)
	if fields == nil {
		return "no challenge came"
	}
	salt, _ := base64.StdEncoding.DecodeString(fields[2]) // An error here gives a wrong proof, which the test sees.
	iterations, _ := strconv.Atoi(fields[3])
	salted, _ := pbkdf2.Key(sha256.New, t.password+f.passwordSuffix, salt, iterations, sha256.Size)
	sign := func(key []byte, text string) []byte {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(text))
		return mac.Sum(nil)
	}
	final := "c=" + cmp.Or(f.binding, "biws") + ",r=" + f.noncePrefix + fields[1]
	proof := sign(salted, "Client Key")
	stored := sha256.Sum256(proof)
	authMessage := "n=" + cmp.Or(f.user, "alice") + ",r=" + scramNonce + "," + t.challenge + "," + final
	subtle.XORBytes(proof, proof, sign(stored[:], authMessage))
	return final + ",p=" + base64.StdEncoding.EncodeToString(proof)
}
