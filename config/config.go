// Package config turns the settings that Kafka's tools and kcat connect with into a [klink.Config]. Most
// users call [Load], and show the warnings:
//
//	cfg, err := config.Load("client.properties")
//	for _, warning := range cfg.Warnings { log.Print(warning) }
//	sel, err := klink.NewSelector(cfg)
//
// It knows PLAIN and SCRAM; [WithMechanism] adds others. Producer and consumer keys are ignored. A setting
// that would tighten security and that klink cannot honour is an error. So are settings that ask for security
// and would give PLAINTEXT links; those of Spring, Connect and MirrorMaker need [WithPrefix].
//
// [LoadServer] reads the settings of a listener, under a broker's keys.
//
// Every error is a [*linkerr.Error] with the cause config. It gives the file, line and key, never a secret.
package config

import (
	"io"
	"os"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/properties"
)

// Load reads a settings file of at most 1 MiB, and opens the stores that it names. As in Kafka, a relative
// path in it starts at the working directory.
//
// New links read the file again, and use the login and the stores that it has by then. While it cannot be
// used, the last good ones stay in use. To read a file only once, pass it to [Read].
func Load(path string, options ...Option) (klink.Config, error) {
	data, err := limited.ReadFile(path, properties.MaxSize)
	if err != nil {
		return klink.Config{}, place{}.errorf("%w", err)
	}
	return fromText(path, data, collect(options))
}

// Read is [Load] for the content of a file. The files that it names are still read again.
func Read(r io.Reader, options ...Option) (klink.Config, error) {
	if r == nil {
		return klink.Config{}, place{}.errorf("Read was given no reader")
	}
	data, err := limited.Read(r, properties.MaxSize)
	if err != nil {
		return klink.Config{}, place{}.errorf("read the settings: %w", err)
	}
	return fromText("", data, collect(options))
}

// FromMap is [Load] for keys and values, in which a properties file's escapes mean nothing.
func FromMap(values map[string]string, options ...Option) (klink.Config, error) {
	return fromValues(values, collect(options))
}

// FromEnv is [FromMap] for the environment variables that start with prefix. With the prefix "KAFKA_",
// KAFKA_SECURITY_PROTOCOL is security.protocol. The prefix works as in [WithPrefix], and replaces that option.
func FromEnv(prefix string, options ...Option) (klink.Config, error) {
	chosen := collect(options)
	chosen.scope = scope{prefix: prefix, environment: true}
	values := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	return fromValues(values, chosen)
}

func fromValues(values map[string]string, chosen options) (klink.Config, error) {
	given := mapEntries(values, false)
	chosen.scope.apply(given)
	return newSource("", nil, chosen.dialectOf(given), given, chosen).firstLoader().load()
}

func fromText(file string, data []byte, chosen options) (klink.Config, error) {
	dialect, given, err := parse(file, data, chosen)
	if err != nil {
		return klink.Config{}, err
	}
	l := newSource(file, data, dialect, given, chosen).firstLoader()
	if len(given) == 0 && file != "" {
		l.warnAt(place{file: file}, "has no settings")
	}
	return l.load()
}
