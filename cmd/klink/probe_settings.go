package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/all"
	"github.com/klink/klink/config/kerberos"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
)

// configOptions is all that the command passes to config.
func configOptions(overrides map[string]string) []config.Option {
	options := []config.Option{
		config.WithOverrides(overrides), all.Option(),
		kerberos.OptionWithKrb5Conf(javaProperty("java.security.krb5.conf")),
	}
	if path := javaProperty("java.security.auth.login.config"); path != "" {
		options = append(options, config.WithJAASFile(strings.TrimPrefix(path, "=")))
	}
	// Java's NONE stands for a store that is not a file, such as that of Windows.
	if path := javaProperty("javax.net.ssl.trustStore"); path != "" && path != "NONE" {
		store := certs.Source{Path: path, Password: javaProperty("javax.net.ssl.trustStorePassword")}
		options = append(options, config.WithDefaultTrustStore(store))
	}
	return options
}

// javaProperty reads KAFKA_OPTS, which is how Kafka's own tools are given a JAAS file, a krb5.conf or a trust store.
func javaProperty(name string) string {
	for _, option := range slices.Backward(strings.Fields(os.Getenv("KAFKA_OPTS"))) {
		if value, ok := strings.CutPrefix(option, "-D"+name+"="); ok {
			return value
		}
	}
	return ""
}

type settingsFlags struct {
	servers   []string
	file      string
	prefix    string
	env       string
	overrides []string
}

// parse returns the settings that the flags give. Its errors repeat nothing that was typed.
func (f settingsFlags) parse() (map[string]string, error) {
	// A flag that lacks its value takes the next word, which may be -Xkey=secret.
	isFlag := func(value string) bool { return strings.HasPrefix(value, "-") }
	switch {
	case isFlag(f.file):
		return nil, errors.New("-F needs a file name")
	case slices.ContainsFunc(f.servers, func(value string) bool { return isFlag(value) || strings.Contains(value, "=") }):
		return nil, errors.New("-b needs HOST:PORT")
	case isFlag(f.prefix) || isFlag(f.env) || strings.Contains(f.prefix+f.env, "="):
		return nil, errors.New("--prefix and --env need the start of a name, such as producer. or KAFKA_")
	case f.env != "" && f.file != "":
		return nil, errors.New("give either -F or --env")
	case f.prefix != "" && f.file == "":
		return nil, errors.New("--prefix needs a file, named with -F")
	case f.file == "" && f.env == "" && len(f.servers) == 0 && len(f.overrides) == 0:
		return nil, errors.New("name a bootstrap server with -b, or a file of settings with -F")
	}
	settings := map[string]string{}
	for i, override := range f.overrides {
		key, value, ok := strings.Cut(override, "=")
		// A key with a blank is the start of a value whose own key was left out, such as a JAAS line.
		if key = strings.TrimSpace(key); !ok || len(strings.Fields(key)) != 1 {
			return nil, fmt.Errorf("-X number %d is not key=value", i+1)
		}
		settings[key] = value
	}
	if len(f.servers) > 0 {
		settings["bootstrap.servers"] = strings.Join(f.servers, ",")
	}
	return settings, nil
}

// loadSettings ends with ctx even if a file does not, as a pipe or a lost mount may not.
func loadSettings(ctx context.Context, flags settingsFlags, overrides map[string]string) (klink.Config, error) {
	var loaded klink.Config
	done := make(chan error, 1)
	go func() {
		var err error
		switch options := configOptions(overrides); {
		case flags.env != "":
			loaded, err = config.FromEnv(flags.env, options...)
		case flags.file != "":
			loaded, err = config.Load(flags.file, append(options, config.WithPrefix(flags.prefix))...)
		default:
			loaded, err = config.FromMap(nil, options...)
		}
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return klink.Config{}, withoutPaths(linkerr.From(err, linkerr.Config), overrides)
		}
		return loaded, nil
	case <-ctx.Done():
		return klink.Config{}, fmt.Errorf("the settings were still being read: %w", ctx.Err())
	}
}

// withoutPaths hides the only values that config's errors repeat. A key or a password may stand where a path should.
func withoutPaths(failure *linkerr.Error, overrides map[string]string) *linkerr.Error {
	const shortestSecret = 4 // Anything shorter would match inside ordinary words.
	for key, value := range overrides {
		if path := strings.TrimSpace(value); len(path) >= shortestSecret && strings.HasSuffix(key, ".location") {
			standIn := "<-X " + key + ">"
			hide := strings.NewReplacer(path, standIn, text.Printable(path), standIn)
			failure.Err, failure.Hint = errors.New(hide.Replace(detail(failure))), hide.Replace(failure.Hint)
		}
	}
	return failure
}
