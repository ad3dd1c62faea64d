package oauthbearer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/oauth2"

	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/text"
)

// maxReadSize bounds a token file and an endpoint's reply, which may hold several tokens.
const maxReadSize = 1 << 20

// Source is where tokens come from. If a Source was made with invalid arguments, [New] returns the error.
type Source struct {
	fetch func(context.Context) (token, error)
	// local marks a source that is cheap enough to ask at every login.
	local bool
	// fixed marks a source that nothing can update while the program runs.
	fixed bool
	err   error
}

type token struct {
	bearer string
	// expiry is zero if it is not known.
	expiry time.Time
	// refreshToken is set if an endpoint has issued one with the token.
	refreshToken string
}

// newToken checks a token. Its expiry is the earlier of the given expiry and the JWT's exp claim,
// where those are known.
func newToken(bearer string, expiry time.Time) (token, error) {
	bearer = strings.TrimSpace(text.Decode([]byte(bearer)))
	if err := checkToken(bearer); err != nil {
		return token{}, err
	}
	if claimed := claimedExpiry(bearer); expiry.IsZero() || !claimed.IsZero() && claimed.Before(expiry) {
		expiry = claimed
	}
	return token{bearer: bearer, expiry: expiry}, nil
}

func (t token) outlasts(moment time.Time) bool {
	return t.bearer != "" && (t.expiry.IsZero() || t.expiry.After(moment))
}

// Static always gives the same token. If that is a JWT, logins fail after its exp.
func Static(bearer string) Source {
	only, err := newToken(bearer, time.Time{})
	return Source{fetch: func(context.Context) (token, error) { return only, nil }, local: true, fixed: true, err: err}
}

// File reads the token from a file at each login. While the file is missing or holds no token, the last token is
// used until it expires.
func File(path string) Source {
	if path == "" {
		return Source{err: errors.New("the path of the token file is empty")}
	}
	return Source{local: true, fetch: abandonable(func(context.Context) (token, error) {
		content, err := limited.ReadFile(path, maxReadSize)
		if err != nil { // The path may be a token, given in the wrong place.
			return token{}, fmt.Errorf("the token file cannot be read: %w", limited.WithoutPath(err))
		}
		return newToken(string(content), time.Time{})
	})}
}

// From calls fetch whenever a new token is due. All links share the result. If fetch returns a zero expiry, the token's
// exp claim is used, if it is a JWT.
//
// The context of fetch ends after 30 s. It does not end when the waiting links close. A call that lasts longer is left
// running, so the next call may overlap it.
//
// After an error, a login calls fetch again for up to 9 s, unless the error is a [*linkerr.Error] that is not
// retriable. Errors are shown to people, so they must not contain a secret.
func From(fetch func(ctx context.Context) (bearer string, expiry time.Time, err error)) Source {
	if fetch == nil {
		return Source{}
	}
	return Source{fetch: abandonable(func(ctx context.Context) (token, error) {
		bearer, expiry, err := fetch(ctx)
		if err != nil {
			return token{}, transientError{err}
		}
		return newToken(bearer, expiry)
	})}
}

// TokenSource is [From] for an [oauth2.TokenSource]. The body of an [oauth2.RetrieveError] is not shown.
func TokenSource(source oauth2.TokenSource) Source {
	if source == nil {
		return Source{}
	}
	return From(func(context.Context) (string, time.Time, error) {
		fetched, err := source.Token()
		if reply, ok := errors.AsType[*oauth2.RetrieveError](err); ok && reply.Response != nil {
			// The description is left out. It may quote the source's secret, which is not known here.
			err = endpointRefusal(reply.Response.StatusCode, reply.ErrorCode, "")
		}
		switch {
		case err != nil:
			return "", time.Time{}, err
		case fetched == nil:
			return "", time.Time{}, errors.New("the token source returned no token")
		}
		return fetched.AccessToken, fetched.Expiry, nil
	})
}
