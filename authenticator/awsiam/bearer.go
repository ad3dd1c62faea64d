package awsiam

import (
	"context"
	"encoding/base64"
	"net/url"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/internal/saslsession/filtered"
)

// startBearer begins OAUTHBEARER. Each login signs a new token, so the token of a renewal is valid for
// the full 15 minutes.
func startBearer(ctx context.Context, link authenticator.Link, s signer) (authenticator.Exchange, error) {
	host := "kafka." + s.region + ".amazonaws.com"
	query, err := s.presign(ctx, host)
	if err != nil {
		return nil, err
	}
	query.Set("User-Agent", userAgent)
	// Signature Version 4 encodes a space as %20, not as +.
	address := url.URL{Scheme: "https", Host: host, Path: "/", RawQuery: strings.ReplaceAll(query.Encode(), "+", "%20")}
	token := base64.RawURLEncoding.EncodeToString([]byte(address.String()))
	bearer, err := oauthbearer.New(oauthbearer.Config{Source: oauthbearer.Static(token)})
	if err != nil {
		return nil, err
	}
	login, err := bearer.Start(ctx, link)
	if err != nil {
		return nil, err
	}
	return filtered.Bearer(login, s.filter(query)), nil
}
