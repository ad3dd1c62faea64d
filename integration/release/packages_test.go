package release

import (
	"bytes"
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	module = "github.com/klink/klink"
	// root is the checkout, as seen from this package.
	root = "../.."
)

// goPackage is what go list says of a package.
type goPackage struct {
	ImportPath, Name, Dir, Export string
	GoFiles, Imports, Deps        []string
	ImportMap                     map[string]string
	Standard                      bool
	Module                        struct{ Path string }
}

// shortName is the path within the checkout, as the manual writes it. Other people's packages keep their paths.
func shortName(importPath string) string {
	if importPath == module {
		return "klink"
	}
	return strings.TrimPrefix(importPath, module+"/")
}

func within(importPath, tree string) bool { return strings.HasPrefix(importPath+"/", tree+"/") }

func isInternal(importPath string) bool {
	return slices.Contains(strings.Split(importPath, "/"), "internal")
}

func (p goPackage) importable() bool {
	return p.Name != "main" && len(p.GoFiles) > 0 && !isInternal(p.ImportPath)
}

// output runs a command in dir, and returns its standard output. A nil env is the test's own.
func output(dir string, env []string, words ...string) (string, error) {
	command := exec.Command(words[0], words[1:]...)
	var stderr bytes.Buffer
	command.Dir, command.Env, command.Stderr = dir, env, &stderr
	stdout, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(words, " "), err, stdout, &stderr)
	}
	return string(stdout), nil
}

func run(t *testing.T, dir string, env []string, words ...string) string {
	t.Helper()
	stdout, err := output(dir, env, words...)
	require.NoError(t, err)
	return stdout
}

func goList(dir string, args ...string) ([]goPackage, error) { return goListWith(nil, dir, args...) }

func goListWith(env []string, dir string, args ...string) ([]goPackage, error) {
	const fields = "-json=ImportPath,Name,Dir,Export,GoFiles,Imports,Deps,ImportMap,Standard,Module"
	listed, err := output(dir, env, append([]string{"go", "list", fields}, args...)...)
	var packages []goPackage
	for decoder := json.NewDecoder(strings.NewReader(listed)); err == nil && decoder.More(); {
		var next goPackage
		err = decoder.Decode(&next)
		packages = append(packages, next)
	}
	return packages, err
}

// listPublished compiles the root module, which after `make build` is a look-up in Go's cache.
var listPublished = sync.OnceValues(func() ([]goPackage, error) {
	all, err := goList(root, "-export", "-deps", "./...")
	slices.SortFunc(all, func(a, b goPackage) int { return strings.Compare(a.ImportPath, b.ImportPath) })
	return all, err
})

// published returns our packages, and those together with all that they import.
func published(t *testing.T) (ours, all []goPackage) {
	t.Helper()
	all, err := listPublished()
	require.NoError(t, err)
	ours = slices.DeleteFunc(slices.Clone(all), func(p goPackage) bool { return !within(p.ImportPath, module) })
	require.NotEmpty(t, ours)
	return ours, slices.Clone(all)
}

// newImporter reads the compiler's own output. Packages that are not among the compiled ones are looked for
// in this module, which has the Kafka clients.
func newImporter(files *token.FileSet, compiled []goPackage) types.Importer {
	return importer.ForCompiler(files, "gc", func(path string) (io.ReadCloser, error) {
		if i := slices.IndexFunc(compiled, func(p goPackage) bool { return p.ImportPath == path }); i >= 0 {
			return os.Open(compiled[i].Export)
		}
		found, err := goList(".", "-export", path)
		if err != nil {
			return nil, err
		}
		return os.Open(found[0].Export)
	})
}

func buildCommand(t *testing.T) (binary string) {
	t.Helper()
	binary = filepath.Join(t.TempDir(), "klink")
	run(t, root, nil, "go", "build", "-ldflags=-s", "-o", binary, "./cmd/klink")
	return binary
}

// readText reads a file of the checkout, whichever line ends git gave it.
func readText(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(root, name))
	require.NoError(t, err)
	return strings.ReplaceAll(string(content), "\r\n", "\n")
}
