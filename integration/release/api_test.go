package release

import (
	"flag"
	"go/token"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const apiFile = "api.txt"

var rewriteAPI = flag.Bool("rewrite-api", false, "write "+apiFile+" from the code")

func TestTheAPIIsAsRecorded(t *testing.T) {
	ours, all := published(t)
	files := token.NewFileSet()
	imports := newImporter(files, all)
	var lines []string
	for _, p := range ours {
		if p.importable() {
			compiled, err := imports.Import(p.ImportPath)
			require.NoError(t, err)
			lines = append(lines, describePackage(compiled)...)
		}
		if shortName(p.ImportPath) == "probe" {
			lines = append(lines, describeReport(t, files, imports, p)...)
		}
	}
	lines = append(lines, describeCommand(t, buildCommand(t))...)
	slices.Sort(lines)
	lines = slices.Compact(lines)

	if *rewriteAPI {
		require.NoError(t, os.WriteFile(filepath.Join(root, apiFile), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
	recorded := strings.Split(strings.TrimSpace(readText(t, apiFile)), "\n")
	if gone := without(recorded, lines); len(gone) > 0 {
		t.Errorf("These lines of %s are gone or have changed. A program that follows the docs must keep working: "+
			"if the docs show one, restore it or put the upgrade step in CHANGELOG.md. Then run make api:\n- %s",
			apiFile, strings.Join(gone, "\n- "))
	}
	if added := without(lines, recorded); len(added) > 0 {
		t.Errorf("%s lacks these. To record them, run make api:\n+ %s", apiFile, strings.Join(added, "\n+ "))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

func TestWhatTheRecordSees(t *testing.T) {
	const source = `package p
type Cause string
const Refused Cause = "refused"
const Limit, limit = 5, 6
var Default *Options
type Options struct {
	Name string ~json:"name,omitempty"~
	Hook func(renamed int) (err error)
	hidden int
	base
}
type base struct{ Promoted int }
func (*base) Close() error { return nil }
type Layer interface{ error; Read([]byte) int }
type Result = result
type result struct{ Count int }
func (result) Err() error { return nil }
type Option func(*settings)
type settings struct{ limit int }
func Map[T any](all ...T) []T { return all }
`
	assert.ElementsMatch(t, []string{
		`p: type Cause string`,
		`p: const Refused Cause = "refused"`,
		`p: const Limit untyped int = 5`,
		`p: type Option func(*opaque)`,
		`p: var Default *Options`,
		`p: type Options struct`,
		"p: field Options.Name string `json:\"name,omitempty\"`",
		`p: field Options.Hook func(int) error`,
		`p: field Options.Promoted int`,
		`p: method (*Options) Close() error`,
		`p: type Layer interface { Error, Read }`,
		`p: method (Layer) Error() string`,
		`p: method (Layer) Read([]byte) int`,
		`p: type Result = result`,
		`p: type result struct`,
		`p: field result.Count int`,
		`p: method (result) Err() error`,
		`p: func Map[T any](...T) []T`,
	}, describePackage(checkSource(t, strings.ReplaceAll(source, "~", "`"))))
}
