package oauth

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klink/klink/authenticator/oauthbearer"
	"github.com/klink/klink/config"
)

const (
	unsignedKey    = "enable.sasl.oauthbearer.unsecure.jwt"
	unsignedOption = "unsecuredLogin"
)

func isUnsignedOption(name string) bool { return strings.HasPrefix(name, unsignedOption) }

func unsignedFromJAAS(s config.Settings) (choice, error) {
	claims := map[string]any{}
	for name, text := range jaasOptions(s, unsignedOption+"StringClaim_") {
		claims[name] = text
	}
	for name, text := range jaasOptions(s, unsignedOption+"NumberClaim_") {
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return choice{}, s.Errorf(jaasKey, "the claim %s must be a number", name)
		}
		claims[name] = number
	}
	for name, text := range jaasOptions(s, unsignedOption+"ListClaim_") {
		// The first character is the delimiter.
		delimiter := text[:min(1, len(text))]
		claims[name] = list(text, delimiter)
	}
	s.JAASOption(unsignedOption + "ScopeClaimName") // Only Java's own check of its token needs it.
	principalClaim := cmp.Or(s.JAASOption(unsignedOption+"PrincipalClaimName"), "sub")
	if principal, _ := claims[principalClaim].(string); principal == "" {
		return choice{}, s.Errorf(jaasKey, "an unsigned token needs a principal: set %sStringClaim_%s",
			unsignedOption, principalClaim)
	}
	lifetime := s.JAASOption(unsignedOption + "LifetimeSeconds")
	return unsigned(s, jaasKey, claims, lifetime, jaasOptions(s, unsignedOption+"Extension_"))
}

func unsignedFromConfig(s config.Settings) (choice, error) {
	given, err := pairs(s, configKey, strings.Fields(s.Get(configKey)))
	if err != nil {
		return choice{}, err
	}
	known := []string{"principal", "principalClaimName", "scope", "scopeClaimName", "lifeSeconds"}
	extensions := map[string]string{}
	for name, value := range given {
		if extension, ok := strings.CutPrefix(name, "extension_"); ok {
			extensions[extension] = value
		} else if !slices.Contains(known, name) {
			return choice{}, s.Errorf(configKey, "takes only %s and extension_NAME", strings.Join(known, ", "))
		}
	}
	if given["principal"] == "" {
		return choice{}, s.Errorf(configKey, "an unsigned token needs principal=NAME")
	}
	claims := map[string]any{cmp.Or(given["principalClaimName"], "sub"): given["principal"]}
	if given["scope"] != "" {
		claims[cmp.Or(given["scopeClaimName"], "scope")] = list(given["scope"], ",")
	}
	return unsigned(s, configKey, claims, given["lifeSeconds"], extensions)
}

func unsigned(
	s config.Settings, key string, claims map[string]any, lifetime string, extensions map[string]string,
) (choice, error) {
	seconds, err := strconv.ParseInt(cmp.Or(lifetime, "3600"), 10, 32) // Both dialects default to an hour.
	if err != nil {
		return choice{}, s.Errorf(key, "the lifetime of an unsigned token must be a whole number of seconds")
	}
	s.Warnf(key, "anyone can make an unsigned token: use them for development alone")
	source := oauthbearer.Unsigned(claims, time.Duration(seconds)*time.Second)
	return choice{source: source, key: key, extensions: extensions}, nil
}

func list(text, delimiter string) []string {
	return slices.DeleteFunc(strings.Split(text, delimiter), func(item string) bool { return item == "" })
}
