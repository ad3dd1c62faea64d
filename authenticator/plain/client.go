// Package plain is SASL/PLAIN (RFC 4616). Most users call [New]:
//
//	klink.Config{TLS: tlsConfig, SASL: plain.New("alice", password)}
//
// [From] is for a password that rotates, and [Server] checks logins.
//
// PLAIN sends the password itself. So the client and the server refuse a link without TLS, unless the user
// has set AllowCleartext.
package plain

import (
	"context"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/offload"
	"github.com/klink/klink/internal/rotation"
	"github.com/klink/klink/linkerr"
)

const (
	mechanismName = "PLAIN"
	separator     = "\x00"
)

// New returns the mechanism that logs in as user. If the user or the password is empty or holds a NUL,
// each login fails with the cause config.
func New(user, password string) authenticator.Mechanism {
	credentials := func(context.Context) (string, string, error) { return user, password, nil }
	return client{credentials: credentials, quick: len(user)+len(password) <= offload.QuickSize}
}

// From is like [New], but calls credentials at each login. Many links may call it at the same time. The mechanism is an
// [authenticator.Rotating], so it also calls credentials while links wait to reconnect after a refusal.
func From(credentials func(ctx context.Context) (user, password string, err error)) authenticator.Mechanism {
	return rotatingClient{client{credentials: credentials}}
}

type rotatingClient struct{ client }

func (c rotatingClient) Revision(ctx context.Context) uint64 {
	return rotation.PasswordRevision(ctx, c.credentials)
}

type client struct {
	credentials func(context.Context) (user, password string, err error)
	quick       offload.Quick
}

func (client) Name() string { return mechanismName }

// StartIsQuick lets a login with fixed credentials run on the polling goroutine.
func (c client) StartIsQuick() offload.Quick { return c.quick }

func (c client) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if c.credentials == nil {
		return nil, linkerr.Errorf(linkerr.Config, "PLAIN has no source of credentials")
	}
	if err := link.CheckPrivate(); err != nil {
		return nil, err
	}
	user, password, err := c.credentials(ctx)
	if err != nil {
		return nil, linkerr.From(err, linkerr.CredentialsUnavailable)
	}
	if err := checkField("user name", user); err != nil {
		return nil, err
	}
	if err := checkField("password", password); err != nil {
		return nil, err
	}
	return authenticator.ExchangeFunc(func(context.Context, []byte) ([]byte, bool, error) {
		return []byte(separator + user + separator + password), true, nil
	}), nil
}

func checkField(name, value string) error {
	if value == "" {
		return linkerr.Errorf(linkerr.Config, "the PLAIN %s is empty", name)
	}
	if strings.Contains(value, separator) {
		return linkerr.Errorf(linkerr.Config, "the PLAIN %s holds a NUL, which PLAIN cannot carry", name)
	}
	return nil
}
