// Package kerberos adds sasl.mechanism=GSSAPI to [config]. Pass [Option]:
//
//	cfg, err := config.Load("client.properties", kerberos.Option())
//
// It is a separate package so that other programs do not link Kerberos.
package kerberos

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"

	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/authenticator/gssapi"
	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
)

const (
	jaasKey      = "sasl.jaas.config"
	serviceKey   = "sasl.kerberos.service.name"
	keytabKey    = "sasl.kerberos.keytab"
	principalKey = "sasl.kerberos.principal"
	kinitKey     = "sasl.kerberos.kinit.cmd"
	loginModule  = "Krb5LoginModule"
)

// Option adds GSSAPI. It reads the options of Java's Krb5LoginModule, or librdkafka's sasl.kerberos keys. It never runs
// kinit.
func Option() config.Option { return OptionWithKrb5Conf("") }

// OptionWithKrb5Conf is like [Option], but reads krb5.conf from path. It corresponds to Java's system property
// java.security.krb5.conf.
func OptionWithKrb5Conf(path string) config.Option {
	return config.WithMechanism("GSSAPI", func(s config.Settings) (authenticator.Mechanism, error) {
		return build(s, gssapi.Config{Krb5Conf: path, Service: s.Get(serviceKey)})
	})
}

func build(s config.Settings, login gssapi.Config) (authenticator.Mechanism, error) {
	if s.Get(kinitKey) != "" {
		s.Warnf(kinitKey, "is never run: klink logs in from a keytab by itself, "+
			"and reads a ticket cache again when it changes")
	}
	if s.JAASModule() != "" {
		return fromJAAS(s, login)
	}
	if login.Keytab = s.Get(keytabKey); login.Keytab != "" {
		login.Principal = s.Get(principalKey) // librdkafka, too, uses it only with a keytab.
		return open(s, keytabKey, login)
	}
	if s.Get("sasl.username") != "" {
		return nil, s.Errorf("sasl.username", "is for PLAIN and SCRAM, and the mechanism is GSSAPI")
	}
	// GSSAPI is the default mechanism. If the settings say nothing of Kerberos, the user has probably forgotten to set
	// sasl.mechanism.
	mechanismKey := s.Pick("sasl.mechanism", "sasl.mechanisms")
	if s.Get(mechanismKey) == "" && login.Service == "" {
		return nil, s.Errorf(jaasKey, "is not set: GSSAPI needs a %s entry, or %s", loginModule, keytabKey)
	}
	return open(s, mechanismKey, login)
}

func fromJAAS(s config.Settings, login gssapi.Config) (authenticator.Mechanism, error) {
	if !strings.HasSuffix(s.JAASModule(), "."+loginModule) {
		return nil, s.Errorf(jaasKey,
			"GSSAPI needs com.sun.security.auth.module.%s, and this is another module", loginModule)
	}
	service := s.JAASOption("serviceName")
	if login.Service != "" && service != "" && service != login.Service {
		return nil, s.Errorf(serviceKey, "differs from the JAAS option serviceName: set one of them")
	}
	// Mark these options as used. They only control the JVM's own state and prompts.
	for _, name := range []string{"storeKey", "doNotPrompt", "refreshKrb5Config", "debug", "client", "isInitiator"} {
		s.JAASOption(name)
	}
	if enabled(s, "renewTGT") || enabled(s, "renewTicket") {
		s.Warnf(jaasKey, "klink does not renew a ticket cache: keep it fresh with kinit, or use a keytab")
	}
	login.Principal, login.Service = s.JAASOption("principal"), cmp.Or(login.Service, service)
	useCache := enabled(s, "useTicketCache")
	if enabled(s, "useKeyTab") && s.JAASOption("keyTab") != "" {
		withKeytab := login
		withKeytab.Keytab = s.JAASOption("keyTab")
		if mechanism, err := open(s, jaasKey, withKeytab); !useCache || !errors.Is(err, fs.ErrNotExist) {
			return mechanism, err
		}
		s.Warnf(jaasKey, "the keytab does not exist, so the ticket cache is used")
	}
	if !useCache {
		return nil, s.Errorf(jaasKey,
			"needs useKeyTab=true with keyTab, or useTicketCache=true: klink asks for no password")
	}
	login.Cache = s.JAASOption("ticketCache")
	return open(s, jaasKey, login)
}

// open makes the mechanism. Its error points at key, the setting that names the credentials, and keeps the hint from
// package gssapi.
func open(s config.Settings, key string, login gssapi.Config) (authenticator.Mechanism, error) {
	if err := s.CheckLocalSecret(key, "a keytab or a ticket cache"); err != nil {
		return nil, err
	}
	mechanism, err := gssapi.New(login)
	if err == nil {
		return mechanism, nil
	}
	cause := linkerr.From(err, linkerr.Config)
	failure := linkerr.From(s.Errorf(key, "%w", cause.Err), linkerr.Config)
	failure.Hint = cause.Hint
	return nil, failure
}

func enabled(s config.Settings, name string) bool {
	return strings.EqualFold(s.JAASOption(name), "true")
}
