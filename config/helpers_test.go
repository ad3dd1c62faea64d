package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/klink/klink"
	"github.com/klink/klink/authenticator"
	"github.com/klink/klink/config"
	"github.com/klink/klink/linkerr"
)

const (
	secret      = "s3cr3t"
	useTLS      = "security.protocol=SSL\n"
	usePlain    = "security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\n"
	plainModule = "org.apache.kafka.common.security.plain.PlainLoginModule required "
	jaasLine    = "sasl.jaas.config=" + plainModule
	aliceLogin  = jaasLine + `username="alice" password="` + secret + "\";\n"
)

func read(t *testing.T, text string, options ...config.Option) klink.Config {
	t.Helper()
	cfg, err := config.Read(strings.NewReader(text), options...)
	require.NoError(t, err)
	require.NotContains(t, strings.Join(cfg.Warnings, "\n"), secret)
	return cfg
}

// refusal returns the message of a load that must fail.
func refusal(t *testing.T, text string, options ...config.Option) string {
	t.Helper()
	_, err := config.Read(strings.NewReader(text), options...)
	var failure *linkerr.Error
	require.ErrorAs(t, err, &failure)
	require.Equal(t, linkerr.Config, failure.Cause)
	require.Equal(t, linkerr.StageConfig, failure.Stage)
	require.NotContains(t, err.Error(), secret)
	return err.Error()
}

// opening returns the first message of a login.
func opening(t *testing.T, cfg klink.Config) string {
	t.Helper()
	exchange, err := cfg.SASL.Start(t.Context(), authenticator.Link{Encrypted: true})
	require.NoError(t, err)
	message, _, err := exchange.Step(t.Context(), nil)
	require.NoError(t, err)
	return string(message)
}

// sent returns the user and the password that a PLAIN login sends, with a blank between.
func sent(t *testing.T, cfg klink.Config) string {
	t.Helper()
	return strings.Join(strings.Split(opening(t, cfg), "\x00")[1:], " ")
}

// tempDir has no backslashes, which are escapes in a settings file.
func tempDir(t *testing.T) string { return filepath.ToSlash(t.TempDir()) }

func writeIn(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return filepath.ToSlash(path)
}

func write(t *testing.T, content string) string {
	t.Helper()
	return writeIn(t, t.TempDir(), "file", content)
}

func override(key, value string) config.Option {
	return config.WithOverrides(map[string]string{key: value})
}
