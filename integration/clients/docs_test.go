package clients

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheManualShowsTheCodeThatIsCompiled(t *testing.T) {
	matches := func(path, pattern string) (found []string) {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		withoutCR := strings.ReplaceAll(string(text), "\r", "")
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(withoutCR, -1) {
			found = append(found, match[1])
		}
		require.NotEmpty(t, found)
		return found
	}
	compiled := matches("documented_test.go", `(?ms)^(func .*?^}\n)`)
	shown := matches("../../docs/clients.md", "(?s)```go\n(.*?)```")
	assert.Equal(t, strings.Join(compiled, "\n"), strings.Join(shown, "\n"))
}
