package oauthbearer

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"
)

// maxSeconds keeps time arithmetic from overflowing. As a date it is in the year 2255.
const maxSeconds = 9e9

// Unsigned makes unsigned JWTs, which a broker without a validator accepts. Anyone can forge one, so use them only in
// development. The claim "sub" is the principal. Unsigned adds the claims "iat" and "exp".
func Unsigned(claims map[string]any, lifetime time.Duration) Source {
	if lifetime < time.Second {
		return Source{err: errors.New("an unsigned token must last for at least a second")}
	}
	if claims["iat"] != nil || claims["exp"] != nil {
		return Source{err: errors.New(
			"the claims iat and exp of an unsigned token follow from its lifetime, and cannot be set")}
	}
	claims = maps.Clone(claims)
	mint := func(context.Context) (token, error) {
		now := time.Now()
		timed := map[string]any{}
		maps.Copy(timed, claims)
		timed["iat"], timed["exp"] = numericDate(now), numericDate(now.Add(lifetime))
		payload, err := json.Marshal(timed)
		if err != nil {
			return token{}, fmt.Errorf("the claims of an unsigned token: %w", err)
		}
		encode := base64.RawURLEncoding.EncodeToString
		return newToken(encode([]byte(`{"alg":"none"}`))+"."+encode(payload)+".", time.Time{})
	}
	_, err := mint(context.Background())
	return Source{fetch: mint, local: true, fixed: true, err: err}
}

func numericDate(moment time.Time) float64 { return float64(moment.UnixMilli()) / 1000 }

func seconds(count float64) time.Duration {
	return time.Duration(max(0, min(count, maxSeconds)) * float64(time.Second))
}

// claimedExpiry returns the exp of a JWT, and zero for any other token. It verifies nothing: that is the broker's job.
func claimedExpiry(bearer string) time.Time {
	parts := strings.Split(bearer, ".")
	if len(parts) != 3 {
		return time.Time{}
	}
	// A struct would also match a claim named "Exp".
	var claims map[string]any
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return time.Time{}
	}
	exp, ok := claims["exp"].(float64)
	if !ok {
		return time.Time{}
	}
	return time.Unix(0, 0).Add(seconds(exp)).Round(time.Millisecond)
}
