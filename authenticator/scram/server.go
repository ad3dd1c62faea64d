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
// lookup returns a user's credential for this hash, and whether the user exists; [Users] makes one. Many
// links may call it at the same time. Its error means that it could not tell: the cause is
// credentials-unavailable, and the client is told to try again, without the text. For an unknown user, return
// false and no error. An [*authenticator.Refusal] or a bad-credentials error refuses the login at its last step.
//
// An unknown user gets a decoy challenge, and fails where a wrong password would. The decoy has 4,096
// iterations and a salt of 32 bytes that stays the same for that name while this mechanism lives. If real
// credentials look different, or outlast a restart, lookup should return a Salt and Iterations to match
// along with false: the decoy uses whichever is set.
//
// [authenticator.LinkFrom] gives lookup the link, so that it can bind a user to a client certificate. For the wrong
// certificate, return false: lookup runs before the client has proved its password.
func Server(hash Hash, lookup func(ctx context.Context, user string) (Credential, bool, error)) authenticator.ServerMechanism {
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
	// next is nil once the login has ended, either way, so that one nonce allows one guess.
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
		return nil, nil, &authenticator.Refusal{Message: "Authentication failed: the authorization id differs from the user name"}
	}
	if opening.byToken() {
		return nil, nil, &authenticator.Refusal{Message: "Authentication failed: this server takes no delegation tokens"}
	}
	if l.account, err = l.server.findAccount(ctx, opening.user, l.newHash().Size()); err != nil {
		return nil, nil, err
	}
	l.opening = opening
	l.reply = serverFirst{nonce: opening.nonce + l.server.newNonce(), salt: l.account.salt, iterations: l.account.iterations}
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
	proved := proves(l.newHash, l.account.storedKey, final.proof, transcript) // For a decoy too, so that it takes as long.
	if l.account.refusal != nil {
		return nil, nil, l.account.refusal
	}
	if !proved {
		return nil, nil, errInvalidProof
	}
	return []byte(serverFinal(l.newHash, l.account.serverKey, transcript)), &authenticator.Identity{Principal: l.opening.user}, nil
}

// checkEcho checks what the client repeats from the first two messages.
func (l *serverLogin) checkEcho(final clientFinal) error {
	// librdkafka before 2.6.1 puts its own nonce in front once more. The server's is still signed.
	if final.nonce != l.reply.nonce && final.nonce != l.opening.nonce+l.reply.nonce {
		return errWrongNonce
	}
	// franz-go leaves out its authorization id, which can only be the user name, and that is signed.
	if final.header != l.opening.header && final.header != bareHeader {
		return errWrongHeader
	}
	return nil
}
