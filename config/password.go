package config

import (
	"regexp"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
)

// quoted matches a value that was copied with its quotes from a shell or a JAAS line.
var quoted = regexp.MustCompile(`^(".*"|'.*')$`)

type passwordMechanism func(user, password string) authenticator.Mechanism

func (l *loader) plain() (authenticator.Mechanism, error) {
	if l.usesDelegationToken() {
		return nil, l.errorf(jaasKey,
			"tokenauth=true asks for a login by delegation token, "+
				"which needs SCRAM-SHA-256 or SCRAM-SHA-512, not PLAIN")
	}
	return l.withPassword(plain.New)
}

func scramBuilder(hash scram.Hash, byPassword passwordMechanism) builder {
	return func(l *loader) (authenticator.Mechanism, error) {
		if l.usesDelegationToken() {
			return l.withPassword(func(id, hmac string) authenticator.Mechanism {
				return scram.DelegationToken(hash, id, hmac)
			})
		}
		return l.withPassword(byPassword)
	}
}

func (l *loader) usesDelegationToken() bool {
	value := strings.ToLower(trim(l.loginModule().option("tokenauth")))
	if value != "true" && value != "false" && value != "" {
		l.warnf(jaasKey, "the option tokenauth is neither true nor false, and counts as false, as in Java")
	}
	return value == "true"
}

// withPassword builds a mechanism on the settings' user and password.
func (l *loader) withPassword(build passwordMechanism) (authenticator.Mechanism, error) {
	user, password, err := l.userAndPassword()
	if err != nil {
		return nil, err
	}
	return build(user, password), nil
}

// checkPasswordModule accepts Kafka's PLAIN module or its SCRAM module, for either mechanism. It ignores the Java
// package, because shaded builds of Kafka change that.
func (l *loader) checkPasswordModule() error {
	module := l.loginModule().Name
	known := strings.HasSuffix(module, ".PlainLoginModule") || strings.HasSuffix(module, ".ScramLoginModule")
	if module != "" && !known {
		return l.errorf(jaasKey,
			"PLAIN and SCRAM need Kafka's PlainLoginModule or ScramLoginModule: klink cannot run another class")
	}
	return nil
}

func (l *loader) userAndPassword() (user, password string, err error) {
	if err = l.checkPasswordModule(); err != nil {
		return "", "", err
	}
	if user, err = l.credential("username"); err != nil {
		return "", "", err
	}
	password, err = l.credential("password")
	return user, password, err
}

// credential returns the "username" or the "password", from the JAAS option of that name or from librdkafka's key.
func (l *loader) credential(name string) (string, error) {
	key, value := l.credentialKey(name), l.loginModule().option(name)
	if key != jaasKey {
		value = l.get(key)
	}
	switch {
	case value == "" && key == jaasKey:
		return "", l.errorf(key, "the option %s, in lower case, is missing or empty", name)
	case value == "" && l.dialect == Java && name == "username" && l.entries[key] == nil:
		return "", l.errorf(jaasKey,
			"is not set: give the credentials there, in a JAAS file, or as sasl.username and sasl.password")
	case trim(value) == "" && key != jaasKey:
		return "", l.errorf(key, "is missing or empty")
	case strings.ContainsRune(value, 0):
		return "", l.errorf(key, "the %s holds a NUL, which SASL cannot carry", name)
	case key != jaasKey && quoted.MatchString(value):
		l.warnf(key, "has quotes around it, and they count as part of the %s", name)
	}
	return value, nil
}

// credentialKey returns the key to read a credential from: jaasKey for the login module, or else librdkafka's key.
func (l *loader) credentialKey(name string) string {
	key, module := "sasl."+name, l.loginModule()
	_, inModule := module.Options[name]
	switch {
	case l.peek(key) == "" && module.Name != "":
		return jaasKey
	case !inModule:
		return key
	case l.dialect == Java && l.entries[key].priority == 0: // pick would not see a module from a JAAS file.
		l.entries[key].replacedBy = module.position.key
		return jaasKey
	}
	return l.pick(jaasKey, key)
}
