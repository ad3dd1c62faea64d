// Package oauth adds sasl.mechanism=OAUTHBEARER to [config], in both dialects. Most users pass [Option]:
//
//	cfg, err := config.Load("client.properties", oauth.Option())
//
// It is a separate package so that other programs do not link OAuth and go-jose.
package oauth

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
)

const (
	mechanismName = "OAUTHBEARER"

	prefix        = "sasl.oauthbearer."
	urlKey        = prefix + "token.endpoint.url"
	tokenKey      = prefix + "access.token"
	methodKey     = prefix + "method"
	extensionsKey = prefix + "extensions"
	scopeKey      = prefix + "scope"
	grantKey      = prefix + "grant.type"
	retrieverKey  = prefix + "jwt.retriever.class"
	configKey     = prefix + "config"
	handlerKey    = "sasl.login.callback.handler.class"
	jaasKey       = "sasl.jaas.config"
)

// Option adds OAUTHBEARER. The settings choose where tokens come from: a token endpoint, Azure's metadata service, a
// file, or the settings themselves. They may also ask for unsigned tokens. Option reads the settings of Kafka's own
// login handler, of Strimzi's login handler, and of librdkafka.
func Option() config.Option {
	return config.WithMechanism(mechanismName, func(s config.Settings) (authenticator.Mechanism, error) {
		if err := refuseUnsupported(s); err != nil {
			return nil, err
		}
		chosen, err := chooseSource(s)
		if err != nil {
			return nil, err
		}
		return chosen.mechanism(s)
	})
}

// OptionWithSource is like [Option], but takes its tokens from source. It replaces a Java callback handler or
// librdkafka's refresh callback. Of the OAuth settings, it uses only the SASL extensions.
func OptionWithSource(source oauthbearer.Source) config.Option {
	return config.WithMechanism(mechanismName, func(s config.Settings) (authenticator.Mechanism, error) {
		chosen := choice{source: source, key: "sasl.mechanism"}
		if s.Get(handlerKey) != "" {
			s.Warnf(handlerKey, "is not run: the program supplies the tokens")
		}
		if wantsStrimzi(s) {
			chosen.key, chosen.extensions = jaasKey, newStrimziOptions(s).extensions()
		}
		return chosen.mechanism(s)
	})
}

// choice is the source of tokens that the settings choose. An error in the source points at key. The extensions are
// those that only this kind of source has.
type choice struct {
	source     oauthbearer.Source
	key        string
	extensions map[string]string
	// refreshAfter is [oauthbearer.Config.RefreshAfter].
	refreshAfter time.Duration
}

func chooseSource(s config.Settings) (choice, error) {
	handler := s.Get(handlerKey)
	wantsAzure := strings.EqualFold(s.Get(metadataKey), azureMetadata)
	wantsEndpoint := handler != "" && handler != unsignedHandler || strings.EqualFold(s.Get(methodKey), "oidc") ||
		wantsAzure
	switch unsigned := s.Bool(unsignedKey, false); {
	case unsigned && wantsEndpoint:
		return choice{}, s.Errorf(unsignedKey,
			"asks for unsigned tokens, and other settings for an endpoint's: remove one")
	case unsigned:
		return unsignedFromConfig(s)
	case !wantsEndpoint && slices.ContainsFunc(s.JAASOptionNames(), isUnsignedOption):
		return unsignedFromJAAS(s)
	case wantsAzure && wantsStrimzi(s):
		return choice{}, s.Errorf(metadataKey, "is set together with Strimzi's login handler: remove one")
	case wantsAzure:
		return managedIdentity(s)
	case wantsStrimzi(s):
		return fromStrimzi(s)
	}
	switch address, token := s.Get(urlKey), s.Get(tokenKey); {
	case address != "" && token != "":
		return choice{}, s.Errorf(tokenKey, "is set together with %s: remove one", urlKey)
	case token != "":
		return choice{source: oauthbearer.Static(token), key: tokenKey}, nil
	case address != "":
		source, err := sourceAt(s, address)
		return choice{source: source, key: urlKey}, err
	case slices.ContainsFunc(s.JAASOptionNames(), isStrimziOption):
		return choice{}, s.Errorf(handlerKey, "must be %s, since the JAAS options are Strimzi's", strimziHandler)
	}
	return choice{}, s.Errorf(urlKey,
		"is not set, so OAUTHBEARER has no tokens: set it to an https: or file: URL, or set %s", tokenKey)
}

// mechanism builds the mechanism in steps, and adds one set of extensions in each. An error then points at the setting
// that caused it.
func (c choice) mechanism(s config.Settings) (authenticator.Mechanism, error) {
	listed, err := pairs(s, extensionsKey, strings.Split(s.Get(extensionsKey), ","))
	if err != nil {
		return nil, err
	}
	var mechanism authenticator.Mechanism
	login := oauthbearer.Config{Source: c.source, Extensions: map[string]string{}, RefreshAfter: c.refreshAfter}
	steps := []choice{
		c,
		{key: jaasKey, extensions: jaasOptions(s, "extension_")},
		{key: extensionsKey, extensions: listed},
	}
	for _, step := range steps {
		maps.Copy(login.Extensions, step.extensions)
		if mechanism, err = oauthbearer.New(login); err != nil {
			return nil, s.Errorf(step.key, "%w", linkerr.From(err, linkerr.Config).Err)
		}
	}
	return mechanism, nil
}

// checkSource returns an error if source was made with invalid arguments.
func checkSource(source oauthbearer.Source) error {
	if _, err := oauthbearer.New(oauthbearer.Config{Source: source}); err != nil {
		return linkerr.From(err, linkerr.Config).Err
	}
	return nil
}

// getOrOption returns the value of key, or else the JAAS option of that name, trimmed as in Java. It does not read the
// option if key is set, so that the ignored option gets a warning.
func getOrOption(s config.Settings, key, name string) string {
	if value := s.Get(key); value != "" {
		return value
	}
	return strings.TrimFunc(s.JAASOption(name), func(r rune) bool { return r <= ' ' })
}

// jaasOptions returns the JAAS options whose names start with prefix. It removes the prefix from the names.
func jaasOptions(s config.Settings, prefix string) map[string]string {
	found := map[string]string{}
	for _, name := range s.JAASOptionNames() {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			found[rest] = s.JAASOption(name)
		}
	}
	return found
}

// pairs reads the items of a key's value, each of which is name=value or blank.
func pairs(s config.Settings, key string, items []string) (map[string]string, error) {
	found := map[string]string{}
	for i, item := range items {
		name, value, ok := strings.Cut(item, "=")
		name, value = strings.TrimSpace(name), strings.TrimSpace(value)
		_, repeated := found[name]
		switch {
		case !ok && name == "":
		case !ok:
			return nil, s.Errorf(key, "item %d is not name=value", i+1)
		case repeated:
			return nil, s.Errorf(key, "item %d repeats a name", i+1)
		default:
			found[name] = value
		}
	}
	return found, nil
}
