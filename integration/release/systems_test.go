package release

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Compiling for another system takes a minute, nearly all of it for the standard library and other people's
// code. Reading their declarations takes a second.
func TestCodeAndTestsTypeCheckOnOtherSystems(t *testing.T) {
	sources := sourceChecker{files: token.NewFileSet(), parsed: map[string]*ast.File{}}
	for _, system := range []string{"darwin/arm64", "freebsd/amd64", "windows/amd64"} {
		t.Run(system, func(t *testing.T) {
			goos, goarch, _ := strings.Cut(system, "/")
			env := append(os.Environ(), "GOOS="+goos, "GOARCH="+goarch, "CGO_ENABLED=0")
			packages, err := goListWith(env, root, "-deps", "-test", "./...")
			require.NoError(t, err)
			sources.checkAll(t, packages)
		})
	}
}

type sourceChecker struct {
	files  *token.FileSet
	parsed map[string]*ast.File
}

type importerFunc func(path string) (*types.Package, error)

func (f importerFunc) Import(path string) (*types.Package, error) { return f(path) }

// checkAll needs each package to come after those that it imports.
func (s sourceChecker) checkAll(t *testing.T, packages []goPackage) {
	checked := map[string]*types.Package{"unsafe": types.Unsafe}
	for _, p := range packages {
		if p.ImportPath == "unsafe" || strings.HasSuffix(p.ImportPath, ".test") { // The latter is a generated main.
			continue
		}
		config := types.Config{
			IgnoreFuncBodies: p.Module.Path != module,
			Error:            func(err error) { t.Error(err) },
			Importer: importerFunc(func(path string) (*types.Package, error) {
				if variant, ok := p.ImportMap[path]; ok {
					path = variant
				}
				if checked[path] == nil {
					return nil, fmt.Errorf("go list did not give %s", path)
				}
				return checked[path], nil
			}),
		}
		path, _, _ := strings.Cut(p.ImportPath, " ")
		checked[p.ImportPath], _ = config.Check(path, s.files, s.parse(t, p), nil)
	}
	require.Contains(t, checked, module+"/selector")
}

func (s sourceChecker) parse(t *testing.T, p goPackage) (files []*ast.File) {
	for _, name := range p.GoFiles {
		name = filepath.Join(p.Dir, name)
		if s.parsed[name] == nil {
			file, err := parser.ParseFile(s.files, name, nil, parser.SkipObjectResolution)
			require.NoError(t, err)
			s.parsed[name] = file
		}
		files = append(files, s.parsed[name])
	}
	return files
}
