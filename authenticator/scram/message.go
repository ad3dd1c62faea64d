package scram

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"

	xdg "github.com/xdg-go/scram"
)

// These errors never quote a message: a confused peer may have put a password in it.
var (
	errClientFirst    = errors.New("the client's first SCRAM message is malformed")
	errServerFirst    = errors.New("the server's first SCRAM message is malformed")
	errClientFinal    = errors.New("the client's final SCRAM message is malformed")
	errChannelBinding = errors.New("the client's SCRAM message does not open with n, the flag for no channel binding")
)

// bareHeader is the GS2 header for no channel binding and no authorization id.
const bareHeader = "n,,"

type clientFirst struct {
	header, signed     string
	actAs, user, nonce string
}

func parseClientFirst(message string) (clientFirst, error) {
	rest, ok := strings.CutPrefix(message, "n,")
	if !ok {
		return clientFirst{}, errChannelBinding
	}
	actAsField, signed, _ := strings.Cut(rest, ",")
	values, ok := leadingValues(signed, "n=", "r=")
	if !ok || !isNonce(values[1]) {
		return clientFirst{}, errClientFirst
	}
	first := clientFirst{header: "n," + actAsField + ",", signed: signed, nonce: values[1]}
	if first.user, ok = unescapeName(values[0]); !ok {
		return clientFirst{}, errClientFirst
	}
	if actAsField != "" {
		escaped, labelled := strings.CutPrefix(actAsField, "a=")
		if first.actAs, ok = unescapeName(escaped); !ok || !labelled {
			return clientFirst{}, errClientFirst
		}
	}
	return first, nil
}

// byToken reports whether the message has the extension with which Kafka marks a delegation token. Kafka reads its
// value without regard to case. A comma in a name is escaped, so a name cannot pass for an extension.
func (m clientFirst) byToken() bool {
	for attribute := range strings.SplitSeq(m.signed, ",") {
		if value, ok := strings.CutPrefix(attribute, "tokenauth="); ok && strings.EqualFold(value, "true") {
			return true
		}
	}
	return false
}

type serverFirst struct {
	nonce      string
	salt       []byte
	iterations int
}

func parseServerFirst(message string) (serverFirst, error) {
	values, ok := leadingValues(message, "r=", "s=", "i=")
	if !ok || !isNonce(values[0]) {
		return serverFirst{}, errServerFirst
	}
	salt, saltErr := base64.StdEncoding.DecodeString(values[1])
	iterations, iterationsErr := strconv.Atoi(values[2])
	if saltErr != nil || iterationsErr != nil {
		return serverFirst{}, errServerFirst
	}
	return serverFirst{nonce: values[0], salt: salt, iterations: iterations}, nil
}

func (m serverFirst) keyFactors() xdg.KeyFactors {
	return xdg.KeyFactors{Salt: string(m.salt), Iters: m.iterations}
}

func (m serverFirst) String() string {
	return "r=" + m.nonce + ",s=" + base64.StdEncoding.EncodeToString(m.salt) + ",i=" + strconv.Itoa(m.iterations)
}

type clientFinal struct {
	header, signed, nonce string
	proof                 []byte
}

func parseClientFinal(message string) (clientFinal, error) {
	signed, encodedProof, hasProof := strings.Cut(message, ",p=")
	values, ok := leadingValues(signed, "c=", "r=")
	if !ok || !hasProof {
		return clientFinal{}, errClientFinal
	}
	header, headerErr := base64.StdEncoding.DecodeString(values[0])
	proof, proofErr := base64.StdEncoding.DecodeString(encodedProof)
	if headerErr != nil || proofErr != nil {
		return clientFinal{}, errClientFinal
	}
	return clientFinal{header: string(header), signed: signed, nonce: values[1], proof: proof}, nil
}

// leadingValues returns the values of the attributes that a message must start with. It ignores the attributes
// after them, which are optional extensions. A mandatory extension (m=) comes first in a message, so it fails here,
// as RFC 5802 requires.
func leadingValues(message string, labels ...string) (values []string, ok bool) {
	values = make([]string, len(labels))
	for i, label := range labels {
		var attribute string
		attribute, message, _ = strings.Cut(message, ",")
		if values[i], ok = strings.CutPrefix(attribute, label); !ok {
			return nil, false
		}
	}
	return values, true
}

var nameUnescaper = strings.NewReplacer("=2C", ",", "=3D", "=")

func unescapeName(escaped string) (name string, ok bool) {
	escapes := strings.Count(escaped, "=2C") + strings.Count(escaped, "=3D")
	if escaped == "" || strings.Contains(escaped, "\x00") || strings.Count(escaped, "=") != escapes {
		return "", false
	}
	return nameUnescaper.Replace(escaped), true
}

func isNonce(value string) bool {
	return value != "" && !strings.ContainsFunc(value, func(r rune) bool { return r < '!' || r > '~' })
}
