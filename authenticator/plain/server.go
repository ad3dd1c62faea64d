package plain

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"fmt"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/internal/saslsession/backend"
	"github.com/klink/klink/linkerr"
)

// Server returns the server's half of PLAIN. The principal of a login is its user name.
//
// verify reports whether the password is correct for the user. [Users] returns such a function. For an unknown
// user, verify should return false and no error, and take as long as for a wrong password. Many links may call
// it at the same time.
//
// An error from verify means that the password could not be checked. The cause is credentials-unavailable, and the
// client is told to try again. The client does not see the error's text. To choose another cause, return a
// [*linkerr.Error]. To refuse the login with a text that the client sees, return an [*authenticator.Refusal].
//
// verify can get the link from [authenticator.LinkFrom], for example to bind a user to a client certificate.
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

// verifierFailure converts an error from verify. If the error refuses the login and is not a Refusal, the client sees
// the same message as for a wrong password. The result wraps err for the server's log.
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

// Users returns a verify function for [Server] over a fixed set of passwords, keyed by user name. It does the
// same work for an unknown user as for a wrong password. A user with an empty password cannot log in.
// Later changes to the map have no effect.
func Users(passwords map[string]string) func(ctx context.Context, user, password string) (bool, error) {
	// All digests have the same length, so the time of a comparison does not reveal a password's length.
	digests := make(map[string][sha256.Size]byte, len(passwords))
	for user, password := range passwords {
		if password != "" {
			digests[user] = sha256.Sum256([]byte(password))
		}
	}
	return func(_ context.Context, user, password string) (bool, error) {
		want, known := digests[user]
		got := sha256.Sum256([]byte(password))
		return subtle.ConstantTimeCompare(got[:], want[:]) == 1 && known, nil
	}
}
