package scram

import (
	"context"
	"crypto/hmac"
	"strings"

	xdg "github.com/xdg-go/scram"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/internal/text/redact"
	"github.com/klink/klink/linkerr"
)

// SHA256 returns the mechanism that logs in as user with SCRAM-SHA-256. If the user or the password is
// empty, or the user holds a NUL, each login fails with the cause config.
func SHA256(user, password string) authenticator.Mechanism {
	return newFixedClient(HashSHA256, byPassword, user, password)
}

// SHA512 is like [SHA256], for SCRAM-SHA-512.
func SHA512(user, password string) authenticator.Mechanism {
	return newFixedClient(HashSHA512, byPassword, user, password)
}

// From is like [SHA256] and [SHA512], but calls credentials at each login. Many links may call it at the same time. The
// mechanism is an [authenticator.Rotating], so it also calls credentials while links wait to reconnect after a refusal.
func From(hash Hash, credentials func(ctx context.Context) (user, password string, err error)) authenticator.Mechanism {
	return rotatingClient{newClient(hash, byPassword, credentials)}
}

type rotatingClient struct{ client }

func (c rotatingClient) Revision(ctx context.Context) uint64 {
	return rotation.PasswordRevision(ctx, c.credentials)
}

func newFixedClient(hash Hash, kind credentialKind, user, password string) client {
	c := newClient(hash, kind, func(context.Context) (string, string, error) { return user, password, nil })
	c.quick = len(user)+len(password) <= offload.QuickSize
	return c
}

// credentialKind holds the differences between a login by password and a login by delegation token.
type credentialKind struct {
	// name and secret are what errors call the two credentials.
	name, secret string
	// extensions are appended to the client's first message.
	extensions string
	advice     string
}

var byPassword = credentialKind{name: "user name", secret: "password"}

// client keeps its secrets in closures, so that fmt cannot print them.
type client struct {
	hash        Hash
	kind        credentialKind
	credentials func(context.Context) (user, password string, err error)
	keyring     func(newHash hashFunc, user, password string) *keyring
	quick       offload.Quick
}

func newClient(hash Hash, kind credentialKind, credentials func(context.Context) (string, string, error)) client {
	return client{hash: hash, kind: kind, credentials: credentials, keyring: new(keyCache).get}
}

func (c client) Name() string { return string(c.hash) }

// StartIsQuick lets a login with fixed credentials start on the polling goroutine.
func (c client) StartIsQuick() offload.Quick { return c.quick }

func (c client) Advice() string { return c.kind.advice }

func (c client) Start(ctx context.Context, _ authenticator.Link) (authenticator.Exchange, error) {
	newHash, err := c.hash.generator()
	if err != nil {
		return nil, err
	}
	if c.credentials == nil {
		return nil, linkerr.Errorf(linkerr.Config, "%s has no source of credentials", c.hash)
	}
	user, password, err := c.credentials(ctx)
	switch {
	case err != nil:
		return nil, linkerr.From(err, linkerr.CredentialsUnavailable)
	case user == "":
		return nil, linkerr.Errorf(linkerr.Config, "the %s %s is empty", c.hash, c.kind.name)
	case strings.Contains(user, "\x00"):
		return nil, linkerr.Errorf(linkerr.Config, "the %s %s holds a NUL, which SCRAM cannot carry",
			c.hash, c.kind.name)
	case password == "":
		return nil, linkerr.Errorf(linkerr.Config, "the %s %s is empty", c.hash, c.kind.secret)
	}
	ring := c.keyring(newHash, user, password)
	login := &clientLogin{extensions: c.kind.extensions, ring: ring, conversation: ring.library.NewConversation()}
	login.next = login.open
	return clientExchange{func() *clientLogin { return login }, redact.Password(password)}, nil
}

type clientExchange struct {
	// login is a function, so that fmt cannot print the keys in it.
	login  func() *clientLogin
	filter redact.Filter
}

func (e clientExchange) Step(ctx context.Context, challenge []byte) ([]byte, bool, error) {
	return e.login().step(ctx, challenge)
}

// StepIsQuick lets a step run on the polling goroutine, unless it must derive a key or wait for one.
func (e clientExchange) StepIsQuick(challenge []byte) offload.Quick {
	login := e.login()
	if login.proofSent {
		return true
	}
	first, err := parseServerFirst(string(challenge))
	return offload.Quick(err == nil && login.ring.hasKeys(first.keyFactors()))
}

// Redact removes the secret from a server's text. SCRAM does not send the secret, but a broker knows the HMAC of a
// delegation token that it issued.
func (e clientExchange) Redact(text string) string { return e.filter(text) }

// clientLogin wraps the library's conversation. It adds the checks that the library lacks, and gives each failure a
// cause. The library's errors quote the server's message, so they are never passed on.
type clientLogin struct {
	ring         *keyring
	conversation *xdg.ClientConversation
	extensions   string
	// opening is the library's first message. wantFinal is the final message that the server must send. It is set only
	// if there are extensions, since the library checks that message otherwise.
	opening, nonce, wantFinal string
	// proofSent is set once only the server's signature is left to check.
	proofSent bool
	// next handles the next challenge. It is nil once the login has succeeded or failed.
	next func(ctx context.Context, challenge string) (response string, err error)
}

func (l *clientLogin) step(ctx context.Context, challenge []byte) ([]byte, bool, error) {
	current := l.next
	if current == nil {
		return nil, false, linkerr.Errorf(linkerr.Protocol, "a SCRAM message came after the login had ended")
	}
	l.next = nil
	// This is how RFC 5802 refuses credentials. Kafka uses an error code instead, but a proxy may not.
	if text := string(challenge); text == "e=invalid-proof" || text == "e=unknown-user" {
		return nil, false, linkerr.Errorf(linkerr.BadCredentials, "the server refused the SCRAM login with %s", text)
	}
	response, err := current(ctx, string(challenge))
	switch {
	case err != nil:
		return nil, false, err
	case l.next == nil:
		return nil, true, nil
	}
	return []byte(response), false, nil
}

func (l *clientLogin) open(context.Context, string) (string, error) {
	l.opening, _ = l.conversation.Step("") // The first step cannot fail.
	_, l.nonce, _ = strings.Cut(l.opening, ",r=")
	l.next = l.prove
	return l.opening + l.extensions, nil
}

// prove answers the server's first message. It checks the message before it derives a key, so that an invalid message
// costs no CPU and no cache entry.
func (l *clientLogin) prove(ctx context.Context, challenge string) (string, error) {
	first, err := parseServerFirst(challenge)
	if err != nil {
		return "", linkerr.New(linkerr.ServerUnverified, err)
	}
	if added, ok := strings.CutPrefix(first.nonce, l.nonce); !ok || added == "" {
		return "", linkerr.Errorf(linkerr.ServerUnverified, "the server's SCRAM nonce does not extend the client's")
	}
	if err = checkKeyFactors(len(first.salt), first.iterations); err != nil {
		return "", linkerr.Errorf(linkerr.ServerUnverified, "the server's SCRAM challenge is unsafe: %w", err)
	}
	keys, err := l.ring.keys(ctx, first.keyFactors())
	if err != nil {
		return "", err
	}
	final, err := l.conversation.Step(challenge)
	if err != nil {
		return "", linkerr.New(linkerr.ServerUnverified, errServerFirst)
	}
	if l.extensions != "" {
		final, l.wantFinal = l.signExtensions(keys, challenge, final)
	}
	l.next, l.proofSent = l.verify, true
	return final, nil
}

func (l *clientLogin) verify(_ context.Context, challenge string) (string, error) {
	signature, _, _ := strings.Cut(challenge, ",") // Extensions may follow.
	if !strings.HasPrefix(signature, "v=") {
		return "", linkerr.Errorf(linkerr.ServerUnverified, "the server ended the SCRAM login without its signature")
	}
	if l.extensions == "" {
		if _, err := l.conversation.Step(challenge); err == nil && l.conversation.Valid() {
			return "", nil
		}
	} else if hmac.Equal([]byte(signature), []byte(l.wantFinal)) {
		return "", nil
	}
	return "", linkerr.Errorf(linkerr.ServerUnverified, "the server's SCRAM signature is wrong")
}
