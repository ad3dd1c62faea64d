package saslsession

import (
	"regexp"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/text/redact"
)

// bearerAcknowledgement answers the refusal of a token (RFC 7628, section 3.2.3). It has no secret.
const bearerAcknowledgement = "\x01"

// These patterns find the secret in a SASL message, even if a third party's mechanism wrote it.
var (
	// bearerField is from RFC 7628, section 3.1. The padding is left out, since JSON may escape it.
	bearerField = regexp.MustCompile(`\x01auth=(?i:bearer) +([^\x01=]+)`)
	// passwordField is the last of PLAIN's three fields (RFC 4616).
	passwordField = regexp.MustCompile(`^[^\x00]*\x00[^\x00]+\x00([^\x00]+)$`)
	// proofField ends SCRAM's last message (RFC 5802). With the proof, guesses at the password can be tested.
	proofField = regexp.MustCompile(`^c=.*,p=([^,=]+)=*$`)
)

// filterFor returns the filter that keeps the secret of a message out of the server's text.
func filterFor(message []byte) redact.Filter {
	if string(message) == bearerAcknowledgement {
		return func(text string) string { return text }
	}
	if field := passwordField.FindSubmatch(message); field != nil {
		return redact.Password(string(field[1]))
	}
	for _, pattern := range []*regexp.Regexp{bearerField, proofField} {
		if field := pattern.FindSubmatch(message); field != nil {
			return redact.Token(string(field[1]))
		}
	}
	return redact.Message(string(message))
}

// withoutSecrets returns the server's text without the secrets of this login. The result may be empty.
func (c *Client) withoutSecrets(text string) string {
	for _, filter := range c.filters {
		text = filter(text)
	}
	if exchange, ok := c.exchange.(authenticator.Redactor); ok {
		text = exchange.Redact(text)
	}
	return text
}
