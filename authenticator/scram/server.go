package scram

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/linkerr"
)

// Server returns the server's half of SCRAM. The principal of a login is its user name. A login by
// delegation token is refused.
//
// lookup returns a user's credential for this hash, and whether the user exists. [Users] returns such a function. For
// an unknown user, lookup should return false and no error. Many links may call it at the same time.
//
// An error from lookup means that the user could not be looked up. The cause is credentials-unavailable, and the client
// is told to try again. The client does not see the error's text. An [*authenticator.Refusal] or an error with the
// cause bad-credentials instead refuses the login, at its last step.
//
// An unknown user gets a decoy challenge, and fails at the same step as a wrong password. The decoy has 4,096
// iterations and a salt of 32 bytes. The salt stays the same for that name while this mechanism exists. A client could
// recognise the decoy if real credentials look different, or keep their salts across a restart. In that case, have
// lookup return a realistic Salt and Iterations together with false. The decoy uses whichever is set.
//
// lookup can get the link from [authenticator.LinkFrom], for example to bind a user to a client certificate. For the
// wrong certificate, return false, because lookup runs before the client has proved its password.
func Server(
	hash Hash, lookup func(ctx context.Context, user string) (Credential, bool, error),
) authenticator.ServerMechanism {
	return server{hash: hash, lookup: lookup, newNonce: rand.Text, decoySalt: newSalter()}
}

type server struct {
	hash      Hash
	lookup    func(ctx context.Context, user string) (Credential, bool, error)
	newNonce  func() string
	decoySalt func(user string) []byte
}

func (s server) Name() string { return string(s.hash) }

func (s server) Start(_ context.Context, link authenticator.Link) (authenticator.ServerExchange, error) {
	newHash, err := s.hash.generator()
	if err != nil {
		return nil, err
	}
	if s.lookup == nil {
		return nil, linkerr.Errorf(linkerr.Config, "the %s server has no function to look up users", s.hash)
	}
	login := &serverLogin{server: s, link: link, newHash: newHash}
	login.next = login.challenge
	return authenticator.ServerExchangeFunc(login.step), nil
}

var (
	errInvalidProof = errors.New("invalid user name or password")
	errWrongNonce   = errors.New("the client's final SCRAM message has the wrong nonce")
	errWrongHeader  = errors.New("the client's final SCRAM message does not repeat its header")
)

type serverLogin struct {
	server  server
	link    authenticator.Link
	newHash hashFunc
	opening clientFirst
	reply   serverFirst
	account account
	// next handles the next message. It is nil once the login has succeeded or failed, so that one nonce
	// allows only one guess.
	next func(ctx context.Context, response string) ([]byte, *authenticator.Identity, error)
}

func (l *serverLogin) step(ctx context.Context, response []byte) ([]byte, *authenticator.Identity, error) {
	current := l.next
	if current == nil {
		return nil, nil, linkerr.Errorf(linkerr.Protocol, "a SCRAM message came after the login had ended")
	}
	l.next = nil
	return current(authenticator.WithLink(ctx, l.link), string(response))
}

func (l *serverLogin) challenge(ctx context.Context, response string) ([]byte, *authenticator.Identity, error) {
	opening, err := parseClientFirst(response)
	if err != nil {
		return nil, nil, err
	}
	if opening.actAs != "" && opening.actAs != opening.user {
		return nil, nil, &authenticator.Refusal{
			Message: "Authentication failed: the authorization id differs from the user name",
		}
	}
	if opening.byToken() {
		return nil, nil, &authenticator.Refusal{
			Message: "Authentication failed: this server takes no delegation tokens",
		}
	}
	if l.account, err = l.server.findAccount(ctx, opening.user, l.newHash().Size()); err != nil {
		return nil, nil, err
	}
	l.opening = opening
	l.reply = serverFirst{
		nonce:      opening.nonce + l.server.newNonce(),
		salt:       l.account.salt,
		iterations: l.account.iterations,
	}
	l.next = l.verify
	return []byte(l.reply.String()), nil, nil
}

func (l *serverLogin) verify(_ context.Context, response string) ([]byte, *authenticator.Identity, error) {
	final, err := parseClientFinal(response)
	if err != nil {
		return nil, nil, err
	}
	if err := l.checkEcho(final); err != nil {
		return nil, nil, err
	}
	transcript := transcriptOf(l.opening.signed, l.reply.String(), final.signed)
	// The proof is checked for a decoy too, so that an unknown user takes as long as a wrong password.
	proved := proves(l.newHash, l.account.storedKey, final.proof, transcript)
	if l.account.refusal != nil {
		return nil, nil, l.account.refusal
	}
	if !proved {
		return nil, nil, errInvalidProof
	}
	signature := serverFinal(l.newHash, l.account.serverKey, transcript)
	return []byte(signature), &authenticator.Identity{Principal: l.opening.user}, nil
}

// checkEcho checks what the client repeats from the first two messages.
func (l *serverLogin) checkEcho(final clientFinal) error {
	// librdkafka before 2.6.1 prepends its own nonce a second time. That is safe, because the proof still
	// covers the server's nonce.
	if final.nonce != l.reply.nonce && final.nonce != l.opening.nonce+l.reply.nonce {
		return errWrongNonce
	}
	// franz-go leaves its authorization id out of the repeated header. That is safe, because the id can only be the
	// user name, and the proof covers the user name.
	if final.header != l.opening.header && final.header != bareHeader {
		return errWrongHeader
	}
	return nil
}
