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

// step is one write of a scripted client, and how to put each of its replies in a word.
type step struct {
	send    func(*talk) []byte
	replies []func(*talk, []byte) string
}

// tokenMaker makes a SASL message, from the password and the server's last challenge.
type tokenMaker func(*talk) string

// together pipelines steps in one write.
func together(steps ...step) (joined step) {
	for _, s := range steps {
		joined.replies = append(joined.replies, s.replies...)
	}
	joined.send = func(t *talk) (frames []byte) {
		for _, s := range steps {
			frames = append(frames, s.send(t)...)
		}
		return frames
	}
	return joined
}

// pause lets time pass on a server whose clock is not ours to set.
func pause(d time.Duration) step {
	return step{send: func(*talk) []byte { time.Sleep(d); return nil }}
}

// claimLength sends the length of a frame, and nothing of it.
func claimLength(n int32) step {
	return step{send: func(*talk) []byte { return binary.BigEndian.AppendUint32(nil, uint32(n)) }}
}

// bare sends a frame without a Kafka header.
func bare(token tokenMaker) step {
	send := func(t *talk) []byte {
		text := token(t)
		return append(binary.BigEndian.AppendUint32(nil, uint32(len(text))), text...)
	}
	return step{send, []func(*talk, []byte) string{(*talk).noteChallenge}}
}

// ask sends a request under an ordinary correlation id, and reads its reply into a new R.
func ask[R kmsg.Response](request func(*talk) kmsg.Request, word func(*talk, R) string) step {
	const id = 7
	send := func(t *talk) []byte { return kmsg.NewRequestFormatter().AppendRequest(nil, request(t), id) }
	read := func(t *talk, frame []byte) string {
		response, headerSize := request(new(talk)).ResponseKind().(R), 4
		if response.GetVersion() > response.MaxVersion() {
			response.SetVersion(0)
		}
		if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
			headerSize++
		}
		if len(frame) < headerSize || binary.BigEndian.Uint32(frame) != id || response.ReadFrom(frame[headerSize:]) != nil {
			return fmt.Sprintf("unreadable:%x", frame)
		}
		return word(t, response)
	}
	return step{send, []func(*talk, []byte) string{read}}
}

func codeWord(code int16, listed int) string {
	if code == 0 {
		return "ok"
	}
	return fmt.Sprintf("%d[%d]", code, listed)
}

func sayVersions(version int16, edits ...func(*kmsg.ApiVersionsRequest)) step {
	request := kmsg.NewPtrApiVersionsRequest()
	request.Version, request.ClientSoftwareName, request.ClientSoftwareVersion = version, "script", "1.0"
	for _, edit := range edits {
		edit(request)
	}
	return ask(func(*talk) kmsg.Request { return request },
		func(_ *talk, r *kmsg.ApiVersionsResponse) string { return codeWord(r.ErrorCode, len(r.ApiKeys)) })
}

func software(name, version string) func(*kmsg.ApiVersionsRequest) {
	return func(r *kmsg.ApiVersionsRequest) { r.ClientSoftwareName, r.ClientSoftwareVersion = name, version }
}

func expecting(cluster *string, node int32) func(*kmsg.ApiVersionsRequest) {
	return func(r *kmsg.ApiVersionsRequest) { r.ClusterID, r.NodeID = cluster, node }
}

func shake(version int16, mechanism string) step {
	return ask(func(*talk) kmsg.Request { return &kmsg.SASLHandshakeRequest{Version: version, Mechanism: mechanism} },
		func(_ *talk, r *kmsg.SASLHandshakeResponse) string {
			return codeWord(r.ErrorCode, len(r.SupportedMechanisms))
		})
}

func wrapped(token tokenMaker) step { return wrappedIn(1, token) }

func wrappedIn(version int16, token tokenMaker) step {
	request := func(t *talk) kmsg.Request {
		return &kmsg.SASLAuthenticateRequest{Version: version, SASLAuthBytes: []byte(token(t))}
	}
	return ask(request, func(t *talk, r *kmsg.SASLAuthenticateResponse) string {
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

// work is an ordinary request, which only a client that has logged in is served.
var work = ask(
	func(*talk) kmsg.Request {
		return &kmsg.MetadataRequest{Version: 1, Topics: []kmsg.MetadataRequestTopic{{Topic: new("absent")}}}
	},
	func(_ *talk, r *kmsg.MetadataResponse) string {
		if len(r.Brokers) == 0 && len(r.Topics) > 0 {
			return strconv.Itoa(int(r.Topics[0].ErrorCode))
		}
		return servedWord
	})

func literal(text string) tokenMaker { return func(*talk) string { return text } }

func plainAs(actAs, user string) tokenMaker {
	return func(t *talk) string { return actAs + "\x00" + user + "\x00" + t.password }
}

// bearer is an unsigned JWT in an OAUTHBEARER message.
func bearer(actAs, subject string, life time.Duration) tokenMaker {
	return func(*talk) string {
		encode := base64.RawURLEncoding.EncodeToString
		claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d}`, subject, time.Now().Add(life).Unix())
		return "n," + actAs + ",\x01auth=Bearer " + encode([]byte(`{"alg":"none"}`)) + "." + encode(claims) + ".\x01\x01"
	}
}

const scramNonce = "clientnonce"

func scramFirst(header, user string) tokenMaker {
	return literal(header + "n=" + user + ",r=" + scramNonce)
}

// scramFinal is the last message of SCRAM-SHA-256, as RFC 5802 has it where the fields are empty.
type scramFinal struct{ user, passwordSuffix, noncePrefix, binding string }

var scramChallenge = regexp.MustCompile(`^r=([^,]+),s=([^,]+),i=(\d+)$`)

func (f scramFinal) token(t *talk) string {
	fields := scramChallenge.FindStringSubmatch(t.challenge)
	if fields == nil {
		return "no challenge came"
	}
	salt, _ := base64.StdEncoding.DecodeString(fields[2]) // Whatever is amiss here spoils the proof.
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
	subtle.XORBytes(proof, proof, sign(stored[:], "n="+cmp.Or(f.user, "alice")+",r="+scramNonce+","+t.challenge+","+final))
	return final + ",p=" + base64.StdEncoding.EncodeToString(proof)
}
