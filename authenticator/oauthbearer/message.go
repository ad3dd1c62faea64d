package oauthbearer

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

const (
	separator = "\x01"
	authKey   = "auth"

	// maxTokenSize is several times the largest JWTs in use, which list a few hundred groups.
	maxTokenSize = 64 << 10
	// maxExtensions is far above the two or three that services ask for.
	maxExtensions = 100
)

// The grammar of RFC 7628, section 3.1, and of RFC 6750, section 2.1. Kafka also refuses an empty value.
var (
	validToken = regexp.MustCompile(`^[A-Za-z0-9._~+/-]+=*$`)
	validKey   = regexp.MustCompile(`^[A-Za-z]+$`)
	validValue = regexp.MustCompile(`^[ -~\t\r\n]+$`)
	gs2Header  = regexp.MustCompile(`^[ny],(?:a=([^,]+))?,$`)

	unescapeName = strings.NewReplacer("=2C", ",", "=3D", "=")
)

// message is the client's first message. In this grammar, ^A is the separator:
//
//	n,[a=<actAs>],^Aauth=Bearer <token>^A{<key>=<value>^A}^A
type message struct {
	actAs      string
	bearer     string
	extensions map[string]string
}

// encodeMessage puts the token first, where Kafka wants it.
func encodeMessage(bearer string, extensions map[string]string) []byte {
	encoded := []byte("n,," + separator + authKey + "=Bearer " + bearer + separator)
	for _, key := range slices.Sorted(maps.Keys(extensions)) {
		encoded = append(encoded, key+"="+extensions[key]+separator...)
	}
	return append(encoded, separator...)
}

// parseMessage quotes nothing in its errors: any part of a broken message may be the token.
func parseMessage(text string) (message, error) {
	text, ended := strings.CutSuffix(text, separator+separator)
	header, text, _ := strings.Cut(text, separator)
	names := gs2Header.FindStringSubmatch(header)
	if !ended || names == nil {
		return message{}, errors.New("the message is not one of OAUTHBEARER")
	}
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(text, separator) {
		key, value, _ := strings.Cut(pair, "=")
		switch {
		case !validKey.MatchString(key) || !validValue.MatchString(value):
			return message{}, errors.New("the message has a field that is not key=value")
		case pairs[key] != "":
			return message{}, errors.New("the message repeats a key")
		case len(pairs) > maxExtensions:
			return message{}, fmt.Errorf("the message has more than %d extensions", maxExtensions)
		}
		pairs[key] = value
	}
	scheme, bearer, _ := strings.Cut(pairs[authKey], " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return message{}, errors.New("the message has no bearer token")
	}
	delete(pairs, authKey)
	bearer = strings.TrimLeft(bearer, " ")
	return message{unescapeName.Replace(names[1]), bearer, pairs}, checkToken(bearer)
}

func checkToken(bearer string) error {
	switch {
	case bearer == "":
		return errors.New("the token is empty")
	case len(bearer) > maxTokenSize:
		return fmt.Errorf("the token is longer than %d KiB", maxTokenSize>>10)
	case !validToken.MatchString(bearer):
		return errors.New("the token has a character that no bearer token has: " +
			`give it alone, without "Bearer", quotes, JSON or line breaks`)
	}
	return nil
}

func checkExtensions(extensions map[string]string) error {
	if len(extensions) > maxExtensions {
		return fmt.Errorf("there are more than %d extensions", maxExtensions)
	}
	for _, key := range slices.Sorted(maps.Keys(extensions)) {
		switch {
		case key == authKey || !validKey.MatchString(key):
			return fmt.Errorf("%.40q cannot name an extension: a name has only ASCII letters, and is not %q",
				key, authKey)
		case !validValue.MatchString(extensions[key]):
			return fmt.Errorf("the extension %s must have a value, in printable ASCII", key)
		}
	}
	return nil
}

func withoutToken(text, bearer string) string { return strings.ReplaceAll(text, bearer, "<token>") }
