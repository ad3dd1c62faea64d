// Package redact removes our own secrets from the text that a peer sends back.
package redact

import (
	"context"
	"crypto/tls"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	// fragmentLength is the length from which a part of a secret is treated as the secret itself.
	fragmentLength = 8
	// minTokenLength is the length from which a secret cannot be guessed from the words around its placeholder.
	minTokenLength = 16
	// maxText is more than an error shows of a peer's text. It limits the work on one text.
	maxText = 4096
)

// standardRefusal matches the fixed texts with which Kafka and klink refuse any client. These are always shown.
// Otherwise a password such as "password" would hide the text, and so give itself away.
var standardRefusal = regexp.MustCompile(`^(?:\{"status":"invalid_token"\}|Authentication failed(?:` +
	`: Invalid username or password|: invalid user name or password|: credentials for user could not be verified|` +
	`(?::| during (?:re-)?authentication due to) invalid credentials with SASL mechanism ` +
	`(?:PLAIN|SCRAM-SHA-256|SCRAM-SHA-512|OAUTHBEARER))?)$`)

// Filter returns the part of a peer's text that may be shown, which may be empty.
type Filter func(text string) string

// Password returns a filter that drops the whole text if it contains the password or a fragment of it, plain or
// encoded. It does not just mask the password, because the words around a gap can reveal the missing word.
func Password(password string) Filter {
	return func(text string) string {
		if len(text) > maxText {
			text = text[:maxText]
		}
		if !standardRefusal.MatchString(text) && hasFragment(text, password) {
			return ""
		}
		return text
	}
}

// Token returns a filter for a random secret. It replaces each complete copy of the token with a placeholder. It treats
// fragments and short tokens as [Password] does.
func Token(token string) Filter {
	return func(text string) string { return Password(token)(mask(text, token, "<token>")) }
}

// Message returns a filter for a SASL message of an unknown format. It replaces each complete copy of the message with
// a placeholder. Fragments stay, because they may be a user name or a host. A short message is treated as a password.
func Message(message string) Filter {
	if len(message) < minTokenLength {
		return Password(message)
	}
	return func(text string) string { return mask(text, message, "<message>") }
}

func mask(text, secret, placeholder string) string {
	if len(secret) < minTokenLength {
		return text
	}
	for _, form := range encodings(secret) {
		text = strings.ReplaceAll(text, form, placeholder)
	}
	return text
}

func hasFragment(text, secret string) bool {
	text = strings.ToLower(text)
	fragments := map[string]bool{}
	for i := 0; i+fragmentLength <= len(text); i++ {
		fragments[text[i:i+fragmentLength]] = true
	}
	for _, form := range encodings(secret) {
		form = strings.ToLower(form)
		if strings.Contains(text, form) {
			return true
		}
		for i := 0; i+fragmentLength <= len(form); i++ {
			if fragments[form[i:i+fragmentLength]] {
				return true
			}
		}
	}
	return false
}

// encodings returns the forms in which a server is likely to print secret. None is empty.
func encodings(secret string) []string {
	if secret == "" {
		return nil
	}
	asJSON, _ := json.Marshal(secret) // A string cannot fail.
	forms := []string{secret, url.QueryEscape(secret), hex.EncodeToString([]byte(secret))}
	for _, quoted := range []string{strconv.QuoteToASCII(secret), string(asJSON)} {
		forms = append(forms, quoted[1:len(quoted)-1])
	}
	// Base64 encodes groups of three bytes. Inside a longer message, the secret may start anywhere in a group.
	for skipped := 0; skipped < 3 && skipped+3 <= len(secret); skipped++ {
		rest := secret[skipped:]
		forms = append(forms, base64.StdEncoding.EncodeToString([]byte(rest[:len(rest)/3*3])))
	}
	return forms
}

// NetworkCause returns the part of a failed HTTP request's error that says why no server was reached, or nil. The
// rest is left out, since it may quote the URL or the reply.
func NetworkCause(err error) error {
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure
	}
	if failure, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return failure
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return context.DeadlineExceeded
	}
	return nil
}
