// Package config turns the settings of Kafka's Java tools, or of kcat and librdkafka, into a [klink.Config]. Most users
// call [Load], and show the warnings:
//
//	cfg, err := config.Load("client.properties")
//	for _, warning := range cfg.Warnings { log.Print(warning) }
//	sel, err := klink.NewSelector(cfg)
//
// A file may hold properties, YAML or environment variables. The files of Spring, Connect and MirrorMaker need
// [WithPrefix]. Producer and consumer keys are ignored.
//
// PLAIN and SCRAM are built in. The packages oauth, kerberos, aws and google below this one have options for other
// logins, and [WithMechanism] adds your own.
//
// A load fails if a setting would tighten security and klink cannot honour it. It also fails if the settings ask for
// security but would give PLAINTEXT links by default.
//
// [LoadServer] reads the settings of a listener, which use a broker's keys.
//
// Every error is a [*linkerr.Error] with the cause [linkerr.Config]. It names the file, the line and the key where it
// can, and never shows a secret.
package config

import (
	"io"
	"os"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/properties"
)

// Load reads a settings file of at most 1 MiB, and opens the stores that it names. As in Kafka, a relative path in the
// file is relative to the working directory.
//
// Each new link reads the file again, and so uses its current credentials and stores. While the file cannot be used,
// the last good credentials and stores stay in use. Other settings are read only once. To turn off the reload of the
// file itself, pass its content to [Read].
func Load(path string, options ...Option) (klink.Config, error) {
	data, err := limited.ReadFile(path, properties.MaxSize)
	if err != nil {
		return klink.Config{}, position{}.errorf("%w", err)
	}
	return fromText(path, data, collect(options))
}

// Read is like [Load], but takes the content of a settings file. The files that the settings name are still reloaded.
func Read(r io.Reader, options ...Option) (klink.Config, error) {
	if r == nil {
		return klink.Config{}, position{}.errorf("Read was given no reader")
	}
	data, err := limited.Read(r, properties.MaxSize)
	if err != nil {
		return klink.Config{}, position{}.errorf("read the settings: %w", err)
	}
	return fromText("", data, collect(options))
}

// FromMap is like [Load], but takes keys and values. The escapes of a properties file have no meaning in them.
func FromMap(values map[string]string, options ...Option) (klink.Config, error) {
	return fromValues(values, collect(options))
}

// FromEnv is like [FromMap], but takes the environment variables that start with prefix. With the prefix "KAFKA_",
// KAFKA_SECURITY_PROTOCOL sets security.protocol. The prefix works as in [WithPrefix], and replaces that option.
func FromEnv(prefix string, options ...Option) (klink.Config, error) {
	opts := collect(options)
	opts.scope = scope{prefix: prefix, environment: true}
	values := map[string]string{}
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	return fromValues(values, opts)
}

func fromValues(values map[string]string, opts options) (klink.Config, error) {
	given := mapEntries(values, false)
	opts.scope.apply(given)
	return newSource("", nil, opts.dialectOf(given), given, opts).firstLoader().load()
}

func fromText(file string, data []byte, opts options) (klink.Config, error) {
	dialect, given, err := parse(file, data, opts)
	if err != nil {
		return klink.Config{}, err
	}
	l := newSource(file, data, dialect, given, opts).firstLoader()
	if len(given) == 0 && file != "" {
		l.warnAt(position{file: file}, "has no settings")
	}
	return l.load()
}
