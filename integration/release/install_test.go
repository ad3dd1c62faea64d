//go:build unix

package release

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// newcomer is a user outside the checkout, with settings of their own for git and Go.
type newcomer struct {
	env []string
}

func newNewcomer(t *testing.T, variables ...string) newcomer {
	home := t.TempDir()
	user := newcomer{os.Environ()}.with(
		"GOENV="+filepath.Join(home, "goenv"),
		"GOFLAGS=-modcacherw -ldflags=-s "+goEnv(t, "GOFLAGS"), "GOWORK=off", "GOTOOLCHAIN=local",
		"GOMODCACHE="+goEnv(t, "GOMODCACHE"), "GOCACHE="+goEnv(t, "GOCACHE"),
		// Other people's modules come from the cache where it has them, so no network is needed.
		"GOPROXY=file://"+goEnv(t, "GOMODCACHE")+"/cache/download,"+goEnv(t, "GOPROXY"), "GOSUMDB=off",
		"GIT_CONFIG_GLOBAL="+filepath.Join(home, "gitconfig"), "GIT_CONFIG_NOSYSTEM=1", "GIT_ALLOW_PROTOCOL=file",
	).with(variables...)
	// These variables would override go env -w, or point git at another repository.
	user.env = slices.DeleteFunc(user.env, func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains([]string{
			"GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE",
		}, name)
	})
	const gitConfig = "[user]\nname = newcomer\nemail = newcomer@example.com\n"
	require.NoError(t, os.WriteFile(filepath.Join(home, "gitconfig"), []byte(gitConfig), 0o600))
	require.Equal(t, "newcomer\n", run(t, home, user.env, "git", "config", "--global", "user.name"),
		"git before 2.32 ignores GIT_CONFIG_GLOBAL, and would change your own settings")
	return user
}

func goEnv(t *testing.T, name string) string {
	return strings.TrimSpace(run(t, ".", nil, "go", "env", name))
}

func (n newcomer) with(variables ...string) newcomer {
	return newcomer{slices.Concat(n.env, variables)}
}

// runBlock runs one of the code blocks under a heading of docs/installing.md.
func (n newcomer) runBlock(t *testing.T, dir, heading string, index int) {
	t.Helper()
	blocks := slices.DeleteFunc(readPage(t, "docs/installing.md").blocks, func(b block) bool {
		return b.heading != heading
	})
	require.Greater(t, len(blocks), index, "blocks under %q", heading)
	run(t, dir, n.env, "sh", "-euc", blocks[index].code)
}

// newProject is a module with the programs in testdata, which requires nothing yet.
func (n newcomer) newProject(t *testing.T) (dir string) {
	dir = t.TempDir()
	for _, program := range []string{"scram", "metrics"} {
		require.NoError(t, os.CopyFS(filepath.Join(dir, program), os.DirFS(filepath.Join("testdata", program))))
	}
	run(t, dir, n.env, "go", "mod", "init", "example.com/orders")
	return dir
}

func (n newcomer) logsIn(t *testing.T, project, settings string) {
	t.Helper()
	run(t, project, n.env, "go", "mod", "tidy")
	run(t, project, n.env, "go", "list", "-export", "./metrics") // compiles, and does not link
	assert.Contains(t, run(t, project, n.env, "go", "run", "./scram", settings), "logged in with SASL_SSL SCRAM-SHA-")
}

// commitWorkingTree makes a new repository of the checkout's files as they are now, committed or not.
func commitWorkingTree(t *testing.T, checkout string) (repository string) {
	repository, env := t.TempDir(), newNewcomer(t).env
	run(t, repository, env, "git", "init", "--bare")
	git := []string{"git", "--git-dir", repository, "--work-tree", checkout}
	run(t, checkout, env, append(git, "add", ".")...)
	run(t, checkout, env, append(git, "commit", "--message", fmt.Sprint("The working tree at ", time.Now()))...)
	return repository
}

// forgetAfterwards takes this run's version out of the real module cache. The builds have to use that cache,
// since Go would compile every dependency again at another path. No later run has the same version, so even
// what a killed run leaves is never used.
func forgetAfterwards(t *testing.T, version string) {
	cache := goEnv(t, "GOMODCACHE")
	t.Cleanup(func() {
		downloads := filepath.Join(cache, "cache", "download", module, "@v")
		leftovers, err := filepath.Glob(filepath.Join(downloads, version+".*"))
		assert.NoError(t, err)
		// Go writes the list again with the next version that it fetches.
		leftovers = append(leftovers, filepath.Join(downloads, "list"), filepath.Join(cache, module)+"@"+version)
		for _, name := range leftovers {
			assert.NoError(t, os.RemoveAll(name))
		}
	})
}

// serveDemo returns the settings file of an endpoint that is up until the test ends.
func serveDemo(t *testing.T, klink string) (settings string) {
	dir := t.TempDir()
	endpoint := exec.CommandContext(t.Context(), klink, "demo", "--serve", dir)
	endpoint.Stderr = t.Output()
	require.NoError(t, endpoint.Start())
	t.Cleanup(func() { _ = endpoint.Wait() }) // It was killed.
	settings = filepath.Join(dir, "client.properties")
	require.Eventually(t, func() bool {
		info, err := os.Stat(settings)
		return err == nil && info.Size() > 0
	}, time.Minute, 10*time.Millisecond)
	return settings
}

func TestANewcomerFollowsTheManual(t *testing.T) {
	checkout, err := filepath.Abs(root)
	require.NoError(t, err)
	zips, bin := t.TempDir(), t.TempDir()

	// What git fetches goes to a module cache that ends with the test.
	withGit := newNewcomer(t, "KLINK="+commitWorkingTree(t, checkout), "ZIPS="+zips, "GOMODCACHE="+t.TempDir())
	gitProject := withGit.newProject(t)
	withGit.runBlock(t, gitProject, "From a git URL", 0)
	withGit.runBlock(t, gitProject, "From a git URL", 1)
	version := strings.TrimSpace(run(t, gitProject, withGit.env, "go", "list", "-m", "-f", "{{.Version}}", module))
	require.Regexp(t, `^v0\.0\.0-2\d+-\w+$`, version)
	withGit.runBlock(t, t.TempDir(), "From module zips", 0)

	forgetAfterwards(t, version)
	withZips := newNewcomer(t, "ZIPS="+zips, "GOBIN="+bin)
	zipProject := withZips.newProject(t)
	withZips.runBlock(t, zipProject, "From module zips", 1)
	klink := filepath.Join(bin, "klink")
	settings := serveDemo(t, klink)

	t.Run("the installed command", func(t *testing.T) {
		assert.Contains(t, run(t, bin, nil, klink, "--version"), "klink version "+version+" go1.")
		assert.Contains(t, run(t, bin, nil, klink, "demo"), "100 links")
		var report struct {
			OK    bool
			Links []struct{ SASL struct{ Mechanism string } }
		}
		require.NoError(t, json.Unmarshal([]byte(run(t, bin, nil, klink, "probe", "-F", settings, "--json")), &report))
		assert.True(t, report.OK)
		require.NotEmpty(t, report.Links)
		assert.Contains(t, report.Links[0].SASL.Mechanism, "SCRAM")
	})
	t.Run("a program from zips", func(t *testing.T) { withZips.logsIn(t, zipProject, settings) })
	t.Run("a program from git", func(t *testing.T) {
		// Its go.sum makes Go require the same bytes that came from git. The module zips have put those in the real
		// cache.
		withGit.with("GOMODCACHE="+goEnv(t, "GOMODCACHE")).logsIn(t, gitProject, settings)
	})
	t.Run("a program from a directory", func(t *testing.T) {
		user := newNewcomer(t, "KLINK="+checkout)
		project := user.newProject(t)
		user.runBlock(t, project, "From a directory", 0)
		user.logsIn(t, project, settings)
	})
}

// go install refuses a module that has either, and an importer would not see them.
func TestTheRootModuleReplacesNothing(t *testing.T) {
	var goMod struct{ Replace, Exclude []map[string]any }
	require.NoError(t, json.Unmarshal([]byte(run(t, root, nil, "go", "mod", "edit", "-json")), &goMod))
	assert.Empty(t, goMod.Replace)
	assert.Empty(t, goMod.Exclude)
}
