package authenticatortest

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	"github.com/klink/klink/linkerr"
)

// encodingsOf returns the secret in each form that fmt gives a string or a []byte. It also returns the secret in
// base64, at each of the three alignments that it can have inside a longer text.
func encodingsOf(secret string) []string {
	raw := []byte(secret)
	encodings := []string{
		secret,
		strings.Trim(fmt.Sprintf("%q", raw), `"`),
		fmt.Sprintf("%x", raw),
		fmt.Sprintf("%X", raw),
		strings.Trim(fmt.Sprintf("%d", raw), "[]"),
		strings.TrimSuffix(strings.TrimPrefix(fmt.Sprintf("%#v", raw), "[]byte{"), "}"),
	}
	for skipped := range 3 {
		whole := raw[skipped:]
		whole = whole[:len(whole)/3*3]
		if len(whole) >= 6 { // A shorter text could match by chance.
			encodings = append(encodings,
				base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
		}
	}
	return encodings
}

func (r *rig) showsSecret(text string) bool {
	return slices.ContainsFunc(r.encodings, func(encoding string) bool { return strings.Contains(text, encoding) })
}

func (r *rig) requireNoSecret(what string, value any) {
	for _, verb := range []string{"%v", "%+v", "%#v"} {
		if text := fmt.Sprintf(verb, value); r.showsSecret(text) {
			r.Failf(noSecret, "%s shows the secret under %s: %.300q", what, verb, text)
		}
	}
}

// requireNothingPrintable checks that fmt prints no secret. It runs after each step, because a half may hold the secret
// for only a part of the login.
func (l *login) requireNothingPrintable() {
	l.requireNoSecret("the client's half", l.client.Mechanism)
	l.requireNoSecret("the client's exchange", l.exchange)
	if !l.scripted() {
		l.requireNoSecret("the server's half", l.server)
		l.requireNoSecret("the server's exchange", l.check)
	}
}

func (l *login) sentSecret() bool {
	return slices.ContainsFunc(l.messages, func(message []byte) bool { return l.showsSecret(string(message)) })
}

func checkCleartext(r *rig) {
	r.Scene("logging in with the right secret")
	exposes := r.logIn(r.client).sentSecret()

	r.Scene("logging in without TLS, with AllowCleartext")
	r.links = r.links.withoutTLS(true)
	if l := r.logIn(r.client); !r.config.NeedsTLS {
		l.requireSuccess(cleartext)
	} else if l.err == nil {
		r.Failf(bound, "the mechanism is said to need TLS, and the login %s", l.outcome())
	}

	r.Scene("logging in without TLS or AllowCleartext")
	r.links = r.links.withoutTLS(false)
	if !exposes {
		// A half may require TLS although it does not send the secret. Its error must then have the cause config.
		if l := r.logIn(r.client); !r.config.NeedsTLS && (l.err == nil || l.err.Cause != linkerr.Config) {
			l.requireSuccess(cleartext)
		}
		return
	}
	requireRefusal := func(half string, start func() error) {
		var err error
		if r.Call(half, "Start", func() { err = start() }); linkerr.From(err, linkerr.Closed).Cause != linkerr.Config {
			r.Failf(cleartext,
				"the secret crosses the link, and Start of %s returned %v, not an error with the cause config",
				half, err)
		}
	}
	requireRefusal("the client's half", func() error {
		_, err := r.client.Start(r.ctx, r.links.client)
		return err
	})
	if !r.scripted() {
		requireRefusal("the server's half", func() error {
			_, err := r.server.Start(r.ctx, r.links.server)
			return err
		})
	}
}
