package release

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestEachPublicPackageHasAnExampleThatRuns(t *testing.T) {
	ours, _ := published(t)
	for _, p := range ours {
		if !p.importable() {
			continue
		}
		paths, err := filepath.Glob(filepath.Join(p.Dir, "*example*_test.go"))
		require.NoError(t, err)
		files := make([]*ast.File, len(paths))
		for i, path := range paths {
			files[i], err = parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			require.NoError(t, err)
		}
		runs := slices.ContainsFunc(doc.Examples(files...), func(e *doc.Example) bool { return e.Output != "" })
		assert.True(t, runs, "%s has no example with an Output comment", shortName(p.ImportPath))
	}
}
