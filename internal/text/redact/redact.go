// Package redact keeps our own secrets out of the text that a peer sends back.
package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const (
	// fragmentLength is the shortest part of a longer secret that counts as the secret.
	fragmentLength = 8
	// minTokenLength is the shortest token that cannot be guessed from the words around it.
	minTokenLength = 16
	// maxText is more than an error shows of a peer's text. It limits the work on one.
	maxText = 4096
)

// stockRefusal matches what Kafka and klink say to every client. Such a text is shown whatever the secret is,
// so that a password such as "password" makes no difference to it.
var stockRefusal = regexp.MustCompile(`^(?:\{"status":"invalid_token"\}|Authentication failed(?:` +
	`: Invalid username or password|: invalid user name or password|: credentials for user could not be verified|` +
	`(?::| during (?:re-)?authentication due to) invalid credentials with SASL mechanism (?:PLAIN|SCRAM-SHA-256|SCRAM-SHA-512|OAUTHBEARER))?)$`)

// Filter returns the part of a peer's text that may be shown. That may be nothing.
type Filter func(text string) string

// Password drops a text that has the password or a fragment of it, plain or encoded. It does not blank the
// password alone, because the words around a gap can show which word is missing.
func Password(password string) Filter {
	return func(text string) string {
		if len(text) > maxText {
			text = text[:maxText]
		}
		if !stockRefusal.MatchString(text) && hasFragment(text, password) {
			return ""
		}
		return text
	}
}

// Token blanks a random secret wherever it is quoted whole. It treats fragments and short tokens as [Password] does.
func Token(token string) Filter {
	return func(text string) string { return Password(token)(blank(text, token, "<token>")) }
}

// Message blanks a whole SASL message of an unknown form. Fragments stay, since they may be a user or a host.
// A short message is treated as a password.
func Message(message string) Filter {
	if len(message) < minTokenLength {
		return Password(message)
	}
	return func(text string) string { return blank(text, message, "<message>") }
}

func blank(text, secret, placeholder string) string {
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
