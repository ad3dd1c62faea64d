package release

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheProxyUsesOnlyThePublicAPI(t *testing.T) {
	packages, err := goList(root, "./proxy/...")
	require.NoError(t, err)
	require.NotEmpty(t, packages)
	for _, p := range packages {
		require.NotEmpty(t, p.Imports)
		for _, imported := range p.Imports {
			assert.False(t, within(imported, module+"/internal"), "%s imports %s", p.ImportPath, imported)
		}
	}
}
