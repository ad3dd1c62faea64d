package oauthbearer

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/klink/klink/linkerr"
)

const (
	jwtBearerGrant     = "urn:ietf:params:oauth:grant-type:jwt-bearer"
	jwtBearerAssertion = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer"
)

// ClientCredentials fetches tokens with the client credentials grant (RFC 6749, section 4.4).
func ClientCredentials(endpoint Endpoint, clientID, secret string) Source {
	if clientID == "" || secret == "" {
		return Source{err: errors.New("the client's id and secret must not be empty")}
	}
	return grant(endpoint, func(ctx context.Context, post postFunc) (token, error) {
		f := newForm("client_credentials")
		f.setClient(clientID, secret, endpoint.Unescaped)
		if endpoint.Unescaped {
			f.setEncoded("scope", endpoint.Scope)
		} else {
			f.set("scope", endpoint.Scope)
		}
		return post(ctx, f)
	})
}

// ClientAssertion is [ClientCredentials] with an assertion in place of the secret (RFC 7523, section 2.2). Azure's
// workload identity works this way. The client's id may be empty if the provider takes it from the assertion.
func ClientAssertion(endpoint Endpoint, clientID string, assertion Credential) Source {
	return assertionGrant(endpoint, assertion, func(jwt string) *form {
		f := &form{}
		f.set("client_assertion_type", jwtBearerAssertion)
		f.setSecret("client_assertion", jwt)
		f.set("grant_type", "client_credentials")
		f.set("client_id", clientID)
		f.set("scope", endpoint.Scope)
		return f
	})
}

// JWTBearer fetches tokens with an assertion as the grant (RFC 7523, section 2.1).
func JWTBearer(endpoint Endpoint, assertion Credential) Source {
	return assertionGrant(endpoint, assertion, func(jwt string) *form {
		f := newForm(jwtBearerGrant)
		f.setSecret("assertion", jwt)
		f.set("scope", endpoint.Scope)
		return f
	})
}

func assertionGrant(endpoint Endpoint, assertion Credential, formOf func(jwt string) *form) Source {
	if assertion == nil {
		return Source{err: errors.New("the assertion is nil")}
	}
	read := assertion.reader("assertion")
	return grant(endpoint, func(ctx context.Context, post postFunc) (token, error) {
		jwt, err := read(ctx)
		if err != nil {
			return token{}, err
		}
		fetched, err := post(ctx, formOf(jwt))
		// The program that rotates the assertion may just be late, so the refusal of an expired assertion is retriable.
		if refusal, ok := errors.AsType[*linkerr.Error](err); ok {
			if expiry := claimedExpiry(jwt); !expiry.IsZero() && expiry.Before(time.Now()) {
				refusal.Retriable = true
				refusal.Hint = "the assertion expired at " + expiry.UTC().Format(time.RFC3339) +
					": check what renews it"
			}
		}
		return fetched, err
	})
}

// RefreshToken fetches tokens with a refresh token (RFC 6749, section 6). A public client has an empty secret.
//
// If the endpoint issues a new refresh token, the source sends the new one from then on, until refreshToken returns a
// different value. The new token is kept only in memory.
func RefreshToken(endpoint Endpoint, clientID, secret string, refreshToken Credential) Source {
	if clientID == "" || refreshToken == nil {
		return Source{err: errors.New("the client's id and the refresh token must be set")}
	}
	read := refreshToken.reader("refresh token")
	var (
		mu                sync.Mutex // Several mechanisms may share the source.
		lastGiven, newest string
	)
	return grant(endpoint, func(ctx context.Context, post postFunc) (token, error) {
		given, err := read(ctx)
		if err != nil {
			return token{}, err
		}
		mu.Lock()
		defer mu.Unlock()
		if given != lastGiven {
			lastGiven, newest = given, given
		}
		f := newForm("refresh_token")
		f.setSecret("refresh_token", newest)
		f.set("client_id", clientID)
		f.set("scope", endpoint.Scope)
		if secret != "" {
			f.setClient(clientID, secret, endpoint.Unescaped)
		}
		fetched, err := post(ctx, f)
		newest = cmp.Or(fetched.refreshToken, newest)
		return fetched, err
	})
}

// Password fetches tokens with a user's password (RFC 6749, section 4.3). A public client has an empty secret.
func Password(endpoint Endpoint, clientID, secret, user, password string) Source {
	if clientID == "" || user == "" || password == "" {
		return Source{err: errors.New("the client's id, the user and the password must not be empty")}
	}
	return grant(endpoint, func(ctx context.Context, post postFunc) (token, error) {
		f := newForm("password")
		f.setClient(clientID, secret, endpoint.Unescaped)
		f.set("username", user)
		f.setSecret("password", password)
		f.set("scope", endpoint.Scope)
		return post(ctx, f)
	})
}

// postFunc sends a form to the endpoint.
type postFunc func(context.Context, *form) (token, error)

// grant returns a source that calls exchange for each token.
func grant(endpoint Endpoint, exchange func(context.Context, postFunc) (token, error)) Source {
	target, err := checkURL(endpoint.URL)
	if err != nil {
		return Source{err: err}
	}
	client, err := newEndpointClient(target, endpoint)
	if err != nil {
		return Source{err: err}
	}
	parameters := maps.Clone(endpoint.Parameters)
	post := func(ctx context.Context, f *form) (token, error) {
		fetched, _, err := client.fetch(ctx, f.request(parameters))
		return fetched, err
	}
	return Source{fetch: func(ctx context.Context) (token, error) { return exchange(ctx, post) }}
}
