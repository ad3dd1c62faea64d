package plain

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

// Server returns the server's half of PLAIN. The principal of a login is its user name.
//
// verify reports whether the password is the user's, and should take as long for an unknown user as for a
// wrong password; [Users] makes one. Many links may call it at the same time. Its error means that it could
// not tell: the cause is credentials-unavailable, and the client is told to try again, without the text. For an
// unknown user, return false and no error. To choose the cause or the text, return a [*linkerr.Error] or an
// [*authenticator.Refusal].
//
// [authenticator.LinkFrom] gives verify the link, so that it can bind a user to a client certificate.
func Server(verify func(ctx context.Context, user, password string) (bool, error)) authenticator.ServerMechanism {
	return server{verify}
}

const invalidPassword = "invalid user name or password"

type server struct {
	verify func(ctx context.Context, user, password string) (bool, error)
}

func (server) Name() string { return mechanismName }

func (s server) Start(_ context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	if s.verify == nil {
		return nil, linkerr.Errorf(linkerr.Config, "the PLAIN server has no function to verify passwords")
	}
	if err := link.CheckPrivate(); err != nil {
		return nil, err
	}
	logIn := func(ctx context.Context, message []byte) ([]byte, *authenticator.Identity, error) {
		return s.logIn(authenticator.WithLink(ctx, link), message)
	}
	return authenticator.ServerExchangeFunc(logIn), nil
}

func (s server) logIn(ctx context.Context, message []byte) ([]byte, *authenticator.Identity, error) {
	user, password, err := parse(string(message))
	if err != nil {
		return nil, nil, err
	}
	valid, err := s.verify(ctx, user, password)
	if err != nil {
		return nil, nil, verifierFailure(err)
	}
	if !valid {
		return nil, nil, refuse(invalidPassword)
	}
	return nil, &authenticator.Identity{Principal: user}, nil
}

func parse(message string) (user, password string, err error) {
	if strings.Count(message, separator) != 2 {
		return "", "", refuse("a PLAIN message must have three fields")
	}
	fields := strings.Split(message, separator)
	actAs, user, password := fields[0], fields[1], fields[2]
	switch {
	case user == "":
		return "", "", refuse("the user name is empty")
	case password == "":
		return "", "", refuse("the password is empty")
	case actAs != "" && actAs != user:
		return "", "", refuse("the authorization id differs from the user name")
	}
	return user, password, nil
}

// verifierFailure keeps err for the server's log, and words a refusal as that of a wrong password.
func verifierFailure(err error) error {
	if _, worded := errors.AsType[*authenticator.Refusal](err); worded {
		return err
	}
	failure := backend.Explain(err, linkerr.CredentialsUnavailable)
	if backend.IsOutage(failure) {
		return failure
	}
	refusal := refuse(invalidPassword)
	if failure.Err != nil {
		refusal = fmt.Errorf("%w: %w", refusal, failure.Err)
	}
	failure.Err = refusal
	return failure
}

func refuse(reason string) error {
	return &authenticator.Refusal{Message: "Authentication failed: " + reason}
}
