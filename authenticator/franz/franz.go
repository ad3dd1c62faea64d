// Package franz lets klink log in with any SASL mechanism written for franz-go:
//
//	klink.Config{TLS: tlsConfig, SASL: franz.Adapt(mechanism)}
//
// It does not import franz-go: [Mechanism] and [Session] have the same methods as that module's interfaces.
package franz

import (
	"context"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// Mechanism is franz-go's sasl.Mechanism, where S is its sasl.Session.
type Mechanism[S Session] interface {
	// Name is the name that Kafka knows.
	Name() string
	// Authenticate begins a login to host:port, and returns its first message.
	Authenticate(ctx context.Context, addr string) (session S, first []byte, err error)
}

// Session is franz-go's sasl.Session.
type Session interface {
	// Challenge answers the server. If done is true and response is not empty, response is sent as the last message.
	Challenge(challenge []byte) (done bool, response []byte, err error)
}

// Adapt converts a franz-go mechanism to a klink mechanism. The compiler infers S.
//
// klink cannot know whether the mechanism sends a secret, so every login needs TLS or AllowCleartext.
//
// An error from Authenticate has the cause credentials-unavailable. An error from Challenge has the cause
// server-unverified. A *linkerr.Error keeps its own cause. The error's text is shown unchanged.
//
// klink never closes a mechanism. Close a sasl.ClosingMechanism only after its links are closed, because each renewal
// (re-authentication) uses it again.
func Adapt[S Session](mechanism Mechanism[S]) authenticator.Mechanism {
	if mechanism == nil {
		return adapter{} // Returning nil would turn SASL off.
	}
	authenticate := func(ctx context.Context, addr string) (Session, []byte, error) {
		return mechanism.Authenticate(ctx, addr)
	}
	return adapter{name: mechanism.Name(), authenticate: authenticate}
}

// adapter keeps the mechanism in a closure, so that fmt cannot print its secrets.
type adapter struct {
	name         string
	authenticate func(ctx context.Context, addr string) (Session, []byte, error)
}

func (a adapter) Name() string { return a.name }

func (a adapter) Start(ctx context.Context, link authenticator.Link) (authenticator.Exchange, error) {
	if a.authenticate == nil {
		return nil, linkerr.Errorf(linkerr.Config, "franz.Adapt was given no mechanism")
	}
	if err := link.CheckPrivate(); err != nil {
		return nil, err
	}
	session, first, err := a.authenticate(ctx, link.Addr)
	switch {
	case err != nil:
		return nil, linkerr.From(err, linkerr.CredentialsUnavailable)
	case len(first) == 0: // franz-go refuses this too: in Kafka the client speaks first.
		return nil, linkerr.Errorf(linkerr.Config, "the mechanism %s made no first message", a.name)
	}
	opened := false
	return authenticator.ExchangeFunc(func(_ context.Context, challenge []byte) ([]byte, bool, error) {
		if !opened {
			opened = true
			return first, false, nil // Only Challenge can end a login, even after an empty reply.
		}
		return answer(session, challenge)
	}), nil
}

func answer(session Session, challenge []byte) ([]byte, bool, error) {
	done, response, err := session.Challenge(challenge)
	switch {
	case err != nil:
		return nil, false, linkerr.From(err, linkerr.ServerUnverified)
	case done && len(response) == 0: // klink would send an empty last message, and franz-go does not.
		return nil, true, nil
	}
	return response, done, nil
}
