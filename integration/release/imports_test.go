package release

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTLSAndSCRAMLinkNothingElse(t *testing.T) {
	allowedModules := []string{
		module, "github.com/twmb/franz-go/pkg/kmsg", "golang.org/x/crypto", "golang.org/x/sys",
		"github.com/xdg-go/scram", "github.com/xdg-go/stringprep",
		"golang.org/x/text", "golang.org/x/net", "go.yaml.in/yaml/v3",
	}
	unwanted := regexp.MustCompile(`gssapi|kerberos|oauth|aws|smithy|google|` +
		`^config/all$|^(cmd|examples|probe|klinkprom)\b|test|/sim|^flag$`)

	linked, err := goList(".", "-deps", "./testdata/scram")
	require.NoError(t, err)
	var names []string
	for _, p := range linked[:len(linked)-1] { // The program itself comes last.
		names = append(names, shortName(p.ImportPath))
		if !p.Standard {
			assert.Contains(t, allowedModules, p.Module.Path, "the module of %s", p.ImportPath)
		}
		if !p.Standard || !isInternal(p.ImportPath) {
			assert.NotRegexp(t, unwanted, shortName(p.ImportPath))
		}
	}
	assert.Subset(t, names, []string{"config", "authenticator/scram", "transport/ssl"})
}

func TestALoginsOptionLinksNoOtherCloud(t *testing.T) {
	for option, unwanted := range map[string]string{
		"oauth": `aws|google`, "kerberos": `aws|google`, "aws": `google|gokrb5`, "google": `aws|gokrb5`,
	} {
		linked, err := goList(root, "-deps", "./config/"+option)
		require.NoError(t, err)
		for _, p := range linked {
			assert.NotRegexp(t, unwanted, p.ImportPath, "config/%s links it", option)
		}
	}
}

func TestImportsObeyTheOrderOfTheArchitectureTable(t *testing.T) {
	ours, _ := published(t)
	rows := tableRows(t, ours)
	for _, p := range ours {
		name := shortName(p.ImportPath)
		row, placed := rows[name]
		if !placed {
			assert.True(t, isInternal(name) || within(name, "examples"),
				"the table in docs/architecture.md does not place %s", name)
			continue
		}
		// Deps reaches through the internal packages, which need no row.
		for _, imported := range p.Deps {
			if above, placed := rows[shortName(imported)]; placed && above < row && within(imported, module) {
				t.Errorf("%s depends on %s, which is above it in docs/architecture.md", name, shortName(imported))
			}
		}
	}
}

// tableRows numbers the packages from the top. In "`transport/plaintext`, `ssl`", the second is beside the first.
func tableRows(t *testing.T, ours []goPackage) map[string]int {
	exists := func(name string) bool {
		return slices.ContainsFunc(ours, func(p goPackage) bool { return shortName(p.ImportPath) == name })
	}
	_, table, found := strings.Cut(readText(t, "docs/architecture.md"), "\n| Package |")
	require.True(t, found, "docs/architecture.md has no table of packages")
	table, _, _ = strings.Cut(table, "\n\n")

	rows := map[string]int{}
	for row, line := range strings.Split(table, "\n")[2:] {
		cell, _, _ := strings.Cut(strings.TrimPrefix(line, "|"), "|")
		previous := ""
		for _, quoted := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(cell, -1) {
			name := quoted[1]
			if !exists(name) {
				name = path.Join(path.Dir(previous), name)
			}
			assert.True(t, exists(name), "the table in docs/architecture.md has %s, which is no package", quoted[1])
			assert.NotContains(t, rows, name, "the table in docs/architecture.md places it twice")
			rows[name], previous = row, name
		}
	}
	return rows
}
