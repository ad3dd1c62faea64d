package oauth

import (
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/klink/klink/config"
)

const (
	strimziPrefix    = "oauth."
	strimziExtension = "sasl.extension."
)

var (
	// strimziNames are the options of Strimzi's client that klink reads, without their prefix.
	strimziNames = strings.Fields(`token.endpoint.uri client.id client.secret client.credentials.grant.type scope
		audience access.token access.token.location refresh.token refresh.token.location client.assertion
		client.assertion.location client.assertion.type password.grant.username password.grant.password
		max.token.expiry.seconds connect.timeout.seconds read.timeout.seconds http.retries http.retry.pause.millis
		include.accept.header enable.metrics ssl.truststore.location ssl.truststore.password ssl.truststore.type
		ssl.truststore.certificates ssl.endpoint.identification.algorithm ssl.secure.random.implementation`)
	// strimziLocalNames change nothing that is sent. They say how Strimzi reads a token, or labels its metrics.
	strimziLocalNames = strings.Fields(`access.token.is.jwt tokens.not.jwt config.id username.claim username.prefix
		fallback.username.claim fallback.username.prefix force.jsonpath.username.extraction`)

	// plainName is the part of an unknown option that an error shows. The rest may be a secret.
	plainName = regexp.MustCompile(`^[A-Za-z.]{1,60}`)
)

func isStrimziOption(name string) bool { return strings.HasPrefix(name, strimziPrefix) }

// variablesFor returns the names under which Strimzi looks for an option in the environment, in its order.
func variablesFor(option string) []string {
	return []string{strings.ToUpper(strings.ReplaceAll(option, ".", "_")), option}
}

// strimziOptions reads options by their names without the prefix. It keeps the first failure in err and continues, so
// that reading an option needs no error check.
type strimziOptions struct {
	settings config.Settings
	// inJAAS has the names of all JAAS options, with the prefix.
	inJAAS []string
	// useVariables is false under [config.WithoutProviders].
	useVariables bool
	// variables has the environment variable that each option was taken from.
	variables map[string]string
	err       error
}

func newStrimziOptions(s config.Settings) *strimziOptions {
	return &strimziOptions{
		settings:     s,
		inJAAS:       s.JAASOptionNames(),
		useVariables: s.CheckLocalSecret(jaasKey, "the environment") == nil,
		variables:    map[string]string{},
	}
}

// lookup prefers an environment variable to the JAAS option, as Strimzi does.
func (o *strimziOptions) lookup(name string) (value string, set bool) {
	option := strimziPrefix + name
	_, set = slices.BinarySearch(o.inJAAS, option)
	value = o.settings.JAASOption(option)
	if !o.useVariables {
		return value, set
	}
	for _, variable := range variablesFor(option) {
		if fromVariable, found := os.LookupEnv(variable); found {
			if set && fromVariable != value && o.variables[name] == "" {
				o.settings.Warnf(jaasKey, "the environment variable %s replaces the option %s", variable, option)
			}
			o.variables[name] = variable
			return fromVariable, true
		}
	}
	return value, set
}

func (o *strimziOptions) get(name string) string {
	value, _ := o.lookup(name)
	return value
}

// trimmed returns a value without the blanks around it. It is not for secrets or free text, where blanks may matter.
func (o *strimziOptions) trimmed(name string) string { return strings.TrimSpace(o.get(name)) }

func (o *strimziOptions) boolean(name string, fallback bool) bool {
	switch strings.ToLower(o.trimmed(name)) {
	case "true", "yes", "y", "1":
		return true
	case "false", "no", "n", "0":
		return false
	case "":
	default:
		o.fail(name, "must be true or false")
	}
	return fallback
}

// seconds returns fallback if the option is missing, zero or negative, as Strimzi does.
func (o *strimziOptions) seconds(name string, fallback time.Duration) time.Duration {
	value := o.trimmed(name)
	count, err := strconv.ParseInt(value, 10, 32)
	if err != nil && value != "" {
		o.fail(name, "must be a whole number of seconds")
	}
	if err != nil || count <= 0 {
		return fallback
	}
	return time.Duration(count) * time.Second
}

// extensions returns the SASL extensions. As in Strimzi, their names come only from the JAAS options, and not from the
// environment.
func (o *strimziOptions) extensions() map[string]string {
	found := map[string]string{}
	for _, option := range o.inJAAS {
		if name, ok := strings.CutPrefix(option, strimziPrefix+strimziExtension); ok {
			found[name] = o.get(strimziExtension + name)
		}
	}
	return found
}

// refuseUnknown fails on an "oauth." option that klink does not know. It also marks every known option as used.
func (o *strimziOptions) refuseUnknown() {
	for _, option := range o.inJAAS {
		switch name, ok := strings.CutPrefix(option, strimziPrefix); {
		case !ok, strings.HasPrefix(name, strimziExtension):
		case slices.Contains(strimziNames, name), slices.Contains(strimziLocalNames, name):
			o.settings.JAASOption(option)
		default:
			o.fail(plainName.FindString(name), "is not an option of Strimzi's client that klink knows")
		}
	}
}

// describe names an option, and the variable that it came from.
func (o *strimziOptions) describe(name string) string {
	if variable := o.variables[name]; variable != "" {
		return strimziPrefix + name + ", from the environment variable " + variable + ","
	}
	return strimziPrefix + name
}

func (o *strimziOptions) warn(name, reason string) {
	o.settings.Warnf(jaasKey, "%s %s", o.describe(name), reason)
}

// warnUnused warns of each of the options that is set.
func (o *strimziOptions) warnUnused(reason string, names ...string) {
	for _, name := range names {
		if o.get(name) != "" {
			o.warn(name, "is unused: "+reason)
		}
	}
}

func (o *strimziOptions) fail(name, reason string) {
	o.keep(o.settings.Errorf(jaasKey, "%s %s", o.describe(name), reason))
}

func (o *strimziOptions) failMissing(name, reason string) {
	if !o.useVariables {
		reason += "; no environment variable is read, since this program lets settings use no secret of this machine"
	}
	o.fail(name, "is not set, "+reason)
}

func (o *strimziOptions) keep(err error) {
	if o.err == nil {
		o.err = err
	}
}
