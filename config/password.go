package config

import (
	"strings"

	"github.com/klink/klink/authenticator"
)

// withPassword returns the builder of a mechanism that takes a user and a password.
func withPassword(newMechanism func(user, password string) authenticator.Mechanism) builder {
	return func(s Settings) (authenticator.Mechanism, error) {
		if err := checkPasswordModule(s); err != nil {
			return nil, err
		}
		user, err := credential(s, "username")
		if err != nil {
			return nil, err
		}
		password, err := credential(s, "password")
		if err != nil {
			return nil, err
		}
		return newMechanism(user, password), nil
	}
}

func checkPasswordModule(s Settings) error {
	// Either module serves either mechanism, and shaded builds of Kafka move both to another package.
	module := s.JAASModule()
	if module != "" && !strings.HasSuffix(module, ".PlainLoginModule") && !strings.HasSuffix(module, ".ScramLoginModule") {
		return s.Errorf(jaasKey, "PLAIN and SCRAM need Kafka's PlainLoginModule or ScramLoginModule: klink cannot run another class")
	}
	if value, _ := s.JAASOption("tokenauth"); strings.EqualFold(value, "true") {
		return s.Errorf(jaasKey, "tokenauth=true asks for a login by delegation token, which klink does not have")
	}
	return nil
}

// credential returns the JAAS option of that name, or librdkafka's key for it.
func credential(s Settings, name string) (string, error) {
	l, key := s.loader, "sasl."+name
	value, inModule := s.JAASOption(name)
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
	}
	return value, nil
}
