package config

import (
	"regexp"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/plain"
	"github.com/klink/klink/authenticator/scram"
)

// quoted is how a value looks when it was copied from a shell or a JAAS line.
var quoted = regexp.MustCompile(`^(".*"|'.*')$`)

type passwordMechanism func(user, password string) authenticator.Mechanism

func (l *loader) plain() (authenticator.Mechanism, error) {
	if l.usesDelegationToken() {
		return nil, l.errorf(jaasKey, "tokenauth=true asks for a login by delegation token, which needs SCRAM-SHA-256 or SCRAM-SHA-512, not PLAIN")
	}
	return l.withPassword(plain.New)
}

func scramBuilder(hash scram.Hash, byPassword passwordMechanism) builder {
	return func(l *loader) (authenticator.Mechanism, error) {
		if l.usesDelegationToken() {
			return l.withPassword(func(id, hmac string) authenticator.Mechanism { return scram.DelegationToken(hash, id, hmac) })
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

// checkPasswordModule takes either module for either mechanism. Shaded builds of Kafka move both to another package.
func (l *loader) checkPasswordModule() error {
	module := l.loginModule().Name
	if module != "" && !strings.HasSuffix(module, ".PlainLoginModule") && !strings.HasSuffix(module, ".ScramLoginModule") {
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

// credential returns the JAAS option of that name, or librdkafka's key for it.
func (l *loader) credential(name string) (string, error) {
	key, value := l.credentialKey(name), l.loginModule().option(name)
	if key != jaasKey {
		value = l.get(key)
	}
	switch {
	case value == "" && key == jaasKey:
		return "", l.errorf(key, "the option %s, in lower case, is missing or empty", name)
	case value == "" && l.dialect == Java && name == "username" && l.entries[key] == nil:
		return "", l.errorf(jaasKey, "is not set: give the credentials there, in a JAAS file, or as sasl.username and sasl.password")
	case trim(value) == "" && key != jaasKey:
		return "", l.errorf(key, "is missing or empty")
	case strings.ContainsRune(value, 0):
		return "", l.errorf(key, "the %s holds a NUL, which SASL cannot carry", name)
	case key != jaasKey && quoted.MatchString(value):
		l.warnf(key, "has quotes around it, and they count as part of the %s", name)
	}
	return value, nil
}

// credentialKey chooses between the login module and librdkafka's key, as the place of a credential.
func (l *loader) credentialKey(name string) string {
	key, module := "sasl."+name, l.loginModule()
	_, inModule := module.Options[name]
	switch {
	case l.written(key) == "" && module.Name != "":
		return jaasKey
	case !inModule:
		return key
	case l.dialect == Java && l.entries[key].level == 0: // pick would not see a module from a JAAS file.
		l.entries[key].replacedBy = module.place.key
		return jaasKey
	}
	return l.pick(jaasKey, key)
}
