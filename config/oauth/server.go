package oauth

import (
	"cmp"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/authenticator/oauthbearer/jwks"
	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
)

const (
	keySetKey           = prefix + "jwks.endpoint.url"
	keySetRefreshKey    = prefix + "jwks.endpoint.refresh.ms"
	expectedIssuerKey   = prefix + "expected.issuer"
	expectedAudienceKey = prefix + "expected.audience"
	clockSkewKey        = prefix + "clock.skew.seconds"
	serverHandlerKey    = "sasl.server.callback.handler.class"
)

// validatorClasses are the Java classes that check a token as klink does.
var validatorClasses = classes("OAuthBearerValidatorCallbackHandler", "secured.OAuthBearerValidatorCallbackHandler",
	"DefaultJwtValidator", "BrokerJwtValidator")

// ServerOption adds OAUTHBEARER to [config.LoadServer]. The listener then takes the JWTs that are signed by a key at
// sasl.oauthbearer.jwks.endpoint.url, and that have the expected issuer and audience. See [jwks.Validator.Verify].
func ServerOption() config.Option {
	return config.WithServerMechanism(mechanismName, func(s config.Settings) (authenticator.ServerMechanism, error) {
		if err := reviewServerSettings(s); err != nil {
			return nil, err
		}
		settings, err := claimRules(s)
		if err != nil {
			return nil, err
		}
		if err = setKeySet(s, &settings); err != nil {
			return nil, err
		}
		validator, err := jwks.New(settings)
		if err != nil {
			return nil, s.Errorf(keySetKey, "%w", linkerr.From(err, linkerr.Config).Err)
		}
		return oauthbearer.Server(validator.Verify), nil
	})
}

// reviewServerSettings refuses what klink cannot honour, and marks as read what makes no difference.
func reviewServerSettings(s config.Settings) error {
	for _, key := range []string{"oauthbearer." + serverHandlerKey, serverHandlerKey, prefix + "jwt.validator.class"} {
		if class := s.Get(key); class != "" && !slices.Contains(validatorClasses, class) {
			return s.Errorf(key, "names Java code, which klink cannot run: it uses the keys at %s", keySetKey)
		}
	}
	// The module of PLAIN or SCRAM is in sasl.jaas.config where a listener has several mechanisms.
	if module := s.JAASModule(); module != "" && !strings.HasPrefix(module, "org.apache.kafka.common.security.") {
		return s.Errorf(jaasKey, "OAUTHBEARER needs the login module %s, or none", loginModule)
	}
	for _, claim := range []string{"audience", "issuer"} {
		if key := prefix + "allow.unverified." + claim; s.Bool(key, false) {
			return s.Errorf(key, "klink always checks a token's %s: set %sexpected.%[1]s instead", claim, prefix)
		}
	}
	for _, name := range []string{"backoff.ms", "backoff.max.ms"} {
		if key := prefix + "jwks.endpoint.retry." + name; s.Get(key) != "" {
			s.Warnf(key, "is unused: after a failed fetch, the first login that comes 5 s later tries again")
		}
	}
	jaasOptions(s, unsignedOption) // Brokers have these for a login of their own.
	return nil
}

func claimRules(s config.Settings) (jwks.Config, error) {
	settings := jwks.Config{
		Issuer:       s.Get(expectedIssuerKey),
		SubjectClaim: s.Get(prefix + "sub.claim.name"),
		ScopeClaim:   s.Get(prefix + "scope.claim.name"),
	}
	for audience := range strings.SplitSeq(s.Get(expectedAudienceKey), ",") {
		if audience = strings.TrimSpace(audience); audience != "" {
			settings.Audiences = append(settings.Audiences, audience)
		}
	}
	skew, err := strconv.ParseUint(cmp.Or(s.Get(clockSkewKey), "30"), 10, 31)
	settings.ClockSkew = cmp.Or(time.Duration(skew)*time.Second, -1) // Zero would mean the default.
	switch {
	case settings.Issuer == "":
		return settings, s.Errorf(expectedIssuerKey, "is not set: set it to the iss of the tokens to take")
	case len(settings.Audiences) == 0:
		return settings, s.Errorf(expectedAudienceKey, "is not set: set it to the aud of the tokens to take")
	case err != nil:
		return settings, s.Errorf(clockSkewKey, "must be a whole number of seconds, and not negative")
	}
	return settings, nil
}

func setKeySet(s config.Settings, settings *jwks.Config) (err error) {
	settings.RefreshAfter = max(time.Second, s.Milliseconds(keySetRefreshKey, time.Hour))
	settings.OnFailure = s.ReloadFailure()
	switch address := s.Get(keySetKey); {
	case address == "":
		return s.Errorf(keySetKey, "is not set, and klink takes no unsigned tokens: set it to an https: or file: URL")
	case strings.HasPrefix(strings.ToLower(address), "file:"):
		settings.File, err = pathOfFileURL(s, keySetKey, address)
	default:
		settings.URL = address
		settings.Transport, err = transportFor(s)
	}
	return err
}

// pathOfFileURL returns the path in address, which is the value of key.
func pathOfFileURL(s config.Settings, key, address string) (string, error) {
	parsed, err := url.Parse(address)
	switch {
	case err != nil || strings.ContainsAny(address, "#?"):
		return "", s.Errorf(key, "is not the URL of a file: write file:/path, with %%25, %%23 and %%3F for %%, # and ?")
	case parsed.Host != "" && parsed.Host != "localhost":
		return "", s.Errorf(key, "names a file on another host: write file:/path or file:///path")
	}
	path := cmp.Or(parsed.Path, parsed.Opaque)
	// Only Windows has volumes. Its file:///C:/token has a slash too many.
	if rest := strings.TrimPrefix(path, "/"); filepath.VolumeName(rest) != "" {
		return rest, nil
	}
	return path, nil
}
