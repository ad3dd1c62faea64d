package config_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/klink/klink/config"
)

const providers = `config.providers=file,dir,env,vault
config.providers.file.class=org.apache.kafka.common.config.provider.FileConfigProvider
config.providers.dir.class=org.apache.kafka.common.config.provider.DirectoryConfigProvider
config.providers.env.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider
config.providers.vault.class=com.example.Vault
`

func TestProvidersReplaceReferencesOnce(t *testing.T) {
	t.Setenv("KLINK_USER", "alice")
	dir := tempDir(t)
	file := writeIn(t, dir, "secrets", "p=old\np=é${env:KLINK_USER}")
	writeIn(t, dir, "id", "billing\n")
	cfg := read(t, providers+usePlain+jaasLine+`username="${env:KLINK_USER}" password="<${file:`+file+`:p}>";`+
		"\nclient.id=${dir:"+dir+":id}\ngroup.id=${vault:never:read}")
	assert.Equal(t, "alice <é${env:KLINK_USER}>", sent(t, cfg))
	assert.Equal(t, "billing", cfg.ClientID)
	assert.Empty(t, cfg.Warnings)
}

func TestReferenceThatIsUnknownOrNotAllowedStaysAsWritten(t *testing.T) {
	t.Setenv("KLINK_A", "a")
	t.Setenv("KLINK_AB", secret)
	root := tempDir(t)
	inside, beside := root+"/in", root+"/in-name-only"
	require.NoError(t, os.Mkdir(inside, 0o700))
	require.NoError(t, os.Mkdir(beside, 0o700))
	good, outside := writeIn(t, inside, "good", "k=v"), writeIn(t, beside, "other", "k="+secret)
	canLink := runtime.GOOS != "windows" // A symbolic link needs a privilege there.
	if canLink {
		require.NoError(t, os.Symlink(outside, filepath.Join(inside, "link")))
	}
	text := providers + fmt.Sprintf("config.providers.file.param.allowed.paths=%s\n"+
		"config.providers.dir.param.allowed.paths=%[1]s\n", inside) +
		"config.providers.env.param.allowlist.pattern=KLINK_.|NONE\nclient.id="

	assert.Equal(t, "v k=v a", read(t, text+"${file:"+good+":k} ${dir:"+inside+":good} ${env:KLINK_A}").ClientID)
	for reference, reason := range map[string]string{
		"${" + secret + ":x}":                            "does not list its provider",
		"${file:" + good + ":other}":                     "has no key other",
		"${file:" + outside + ":k}":                      "outside allowed.paths",
		"${file:" + inside + "/../in-name-only/other:k}": "outside allowed.paths",
		"${file:" + inside + "/link:k}":                  "outside allowed.paths",
		"${dir:" + beside + ":other}":                    "outside allowed.paths",
		"${dir:" + inside + ":link}":                     "outside allowed.paths",
		"${dir:" + inside + ":../in-name-only/other}":    "has no file",
		"${env:KLINK_AB}":                                "allowlist.pattern does not match",
		"${env:KLINK_Z}":                                 "the environment has no KLINK_Z",
	} {
		if !canLink && regexp.MustCompile(`[/:]link[:}]`).MatchString(reference) {
			continue
		}
		cfg := read(t, text+reference)
		assert.Equal(t, reference, cfg.ClientID)
		require.Len(t, cfg.Warnings, 1)
		assert.Contains(t, cfg.Warnings[0], reason)
	}
}

func TestProviderFailuresGiveThePosition(t *testing.T) {
	t.Setenv("KLINK_A", "a")
	large := "${file:" + write(t, "k="+strings.Repeat("x", 600_000)) + ":k}"
	for value, want := range map[string]string{
		"${vault:a:b}":                        "config.providers.vault.class must be",
		"${file:" + tempDir(t) + "/no:k}":     syscall.ENOENT.Error(),
		large + large:                         "1 MiB",
		strings.Repeat("${env:KLINK_A}", 101): "more than 100 references",
		"${env:KLINK_A}\nconfig.providers.env.param.allowlist.pattern=(?!X).*": "allowlist.pattern",
	} {
		message := refusal(t, providers+"client.id="+value)
		assert.Contains(t, message, "line 6: client.id: ")
		assert.Contains(t, message, want)
	}
	assert.Contains(t, refusal(t, providers+"client.id=${env:KLINK_A}", config.WithoutProviders()),
		"turned providers off")
}
