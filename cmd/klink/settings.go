package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/klink/klink"
	"github.com/klink/klink/certs"
	"github.com/klink/klink/config"
	"github.com/klink/klink/config/all"
	"github.com/klink/klink/config/kerberos"
	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
)

// settingsFlags say where a client's settings come from. The probe and the proxy share them.
type settingsFlags struct {
	servers   []string
	file      string
	prefix    string
	env       string
	overrides []string
}

func (f *settingsFlags) register(command *cobra.Command) {
	set := command.Flags()
	set.StringArrayVarP(&f.servers, "bootstrap-server", "b", nil,
		"connect to `HOST:PORT,...` in place of bootstrap.servers")
	set.StringVarP(&f.file, "command-config", "F", "", "read Java or librdkafka settings from `FILE`")
	set.StringVar(&f.prefix, "prefix", "", "read the file's keys that start with `PREFIX`, such as spring.kafka.")
	set.StringVar(&f.env, "env", "", "read the variables that start with `PREFIX`, such as KAFKA_")
	set.StringArrayVarP(&f.overrides, "property", "X", nil, "set `key=value`, over the file; may be repeated")
	completeFlag(command, "command-config", completeFile)
	completeFlag(command, "property", completeSetting)
}

// flagsOnly refuses positional arguments without quoting them, because one may be the rest of a secret
// that contains a blank.
func flagsOnly(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	return errors.New(command.Name() +
		" takes flags alone: put an address after -b, a file after -F, and quotes around a -X that has blanks")
}

// parse returns the settings that the flags give. Its errors never quote an argument, which may be a secret.
func (f settingsFlags) parse() (map[string]string, error) {
	// A flag that lacks its value takes the next word, which may be -Xkey=secret.
	isFlag := func(value string) bool { return strings.HasPrefix(value, "-") }
	isFlagOrSetting := func(value string) bool { return isFlag(value) || strings.Contains(value, "=") }
	switch {
	case isFlag(f.file):
		return nil, errors.New("-F needs a file name")
	case slices.ContainsFunc(f.servers, isFlagOrSetting):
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
		// A key that contains a blank is really the start of a value, such as a JAAS line, whose key was left out.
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

// loadSettings returns when ctx ends, even if reading a file is still blocked, as on a pipe or a lost mount.
func loadSettings(
	ctx context.Context, flags settingsFlags, overrides map[string]string, more ...config.Option,
) (klink.Config, error) {
	var loaded klink.Config
	done := make(chan error, 1)
	go func() {
		var err error
		switch options := append(configOptions(overrides), more...); {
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

// withoutPaths removes the paths given with -X from an error, because the user may have put a key or a password where a
// path belongs. Paths are the only values that the errors of package config quote.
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

// configOptions returns the options with which the commands load a client's settings.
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

// javaProperty returns a system property from KAFKA_OPTS. That is how Kafka's own tools are given a JAAS file, a
// krb5.conf or a trust store.
func javaProperty(name string) string {
	for _, option := range slices.Backward(strings.Fields(os.Getenv("KAFKA_OPTS"))) {
		if value, ok := strings.CutPrefix(option, "-D"+name+"="); ok {
			return value
		}
	}
	return ""
}
