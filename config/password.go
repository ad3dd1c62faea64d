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

func buildPlain(s Settings) (authenticator.Mechanism, error) {
	// This comes first, since it follows only the references that it is the first to read.
	mechanism, err := withPassword(s, plain.From)
	if usesDelegationToken(s) {
		return nil, s.Errorf(jaasKey, "tokenauth=true asks for a login by delegation token, which needs SCRAM-SHA-256 or SCRAM-SHA-512, not PLAIN")
	}
	return mechanism, err
}

func scramBuilder(hash scram.Hash) builder {
	return func(s Settings) (authenticator.Mechanism, error) {
		return withPassword(s, func(current credentials) authenticator.Mechanism {
			if usesDelegationToken(s) {
				return scram.DelegationTokenFrom(hash, current)
			}
			return scram.From(hash, current)
		})
	}
}

func usesDelegationToken(s Settings) bool {
	value := s.JAASOption("tokenauth")
	value = strings.ToLower(trim(value))
	if value != "true" && value != "false" && value != "" {
		s.Warnf(jaasKey, "the option tokenauth is neither true nor false, and counts as false, as in Java")
	}
	return value == "true"
}

func userAndPassword(s Settings) (user, password string, err error) {
	// Either module serves either mechanism, and shaded builds of Kafka move both to another package.
	module := s.JAASModule()
	if module != "" && !strings.HasSuffix(module, ".PlainLoginModule") && !strings.HasSuffix(module, ".ScramLoginModule") {
		return "", "", s.Errorf(jaasKey, "PLAIN and SCRAM need Kafka's PlainLoginModule or ScramLoginModule: klink cannot run another class")
	}
	if user, err = credential(s, "username"); err != nil {
		return "", "", err
	}
	password, err = credential(s, "password")
	return user, password, err
}

// credential returns the JAAS option of that name, or librdkafka's key for it.
func credential(s Settings, name string) (string, error) {
	l, key := s.loader, "sasl."+name
	value := s.JAASOption(name)
	_, inModule := l.loginModule().Options[name]
	asKey := l.written(key) != ""
	if asKey && inModule && l.dialect == Java && !l.entries[key].override {
		asKey, l.entries[key].replacedBy = false, l.placeOf(jaasKey).key
	} else if asKey && inModule {
		asKey = l.pick(jaasKey, key) == key
	}
	switch {
	case asKey:
		value = l.get(key)
	case s.JAASModule() != "":
		key = jaasKey
	case l.dialect == Java && name == "username":
		return "", s.Errorf(jaasKey, "is not set: give the credentials there, in a JAAS file, or as sasl.username and sasl.password")
	}
	switch {
	case value == "" && key == jaasKey:
		return "", s.Errorf(key, "the option %s, in lower case, is missing or empty", name)
	case value == "":
		return "", s.Errorf(key, "is missing or empty")
	case strings.ContainsRune(value, 0):
		return "", s.Errorf(key, "the %s holds a NUL, which SASL cannot carry", name)
	case key != jaasKey && quoted.MatchString(value):
		s.Warnf(key, "has quotes around it, and they count as part of the %s", name)
	}
	return value, nil
}
