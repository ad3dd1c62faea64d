package release

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// page is a Markdown file, with its fenced blocks apart from its prose.
type page struct {
	name   string
	prose  string
	blocks []block
}

type block struct {
	heading, language, code string
	// line is that of the code's start.
	line int
}

var (
	fence       = regexp.MustCompile("^\\s*(```+|~~~+)\\s*([^`]*?)\\s*$")
	heading     = regexp.MustCompile(`(?m)^#+ +(.*?) *$`)
	inlineCode  = regexp.MustCompile("`[^`]+`")
	looksLikeGo = regexp.MustCompile(`(?m) := |\bfunc( \w+)? ?\(|` +
		`^\s*(package \w+$|import ["(]|type \w+ (struct|interface))|\b[a-z]\w*\.[A-Z]\w*[({]`)

	otherLanguages = []string{"", "text", "sh", "console", "properties", "ini", "json", "yaml", "promql", "mermaid"}
)

// parsePage refuses Go that is anywhere but in a block marked go, since nothing would compile it.
func parsePage(name, text string) (page, error) {
	parsed := page{name: name}
	var faults []error
	var opening, section string
	var open block
	for i, line := range strings.Split(text, "\n") {
		marks := fence.FindStringSubmatch(line)
		switch {
		case opening == "" && marks != nil:
			opening, open = marks[1], block{heading: section, language: marks[2], line: i + 2}
		case opening == "":
			parsed.prose += line + "\n"
			if title := heading.FindStringSubmatch(line); title != nil {
				section = title[1]
			}
			indented := strings.HasPrefix(line, "    ") || strings.HasPrefix(line, "\t")
			if strings.Contains(line, "```") ||
				indented && looksLikeGo.MatchString(inlineCode.ReplaceAllString(line, "")) {
				faults = append(faults, fmt.Errorf("%s:%d: code needs a fence on a line of its own", name, i+1))
			}
		case marks != nil && strings.HasPrefix(marks[1], opening) && marks[2] == "":
			if open.language != "go" &&
				(!slices.Contains(otherLanguages, open.language) || looksLikeGo.MatchString(open.code)) {
				faults = append(faults, fmt.Errorf("%s:%d: mark Go as go, and anything else as one of %q",
					name, open.line-1, otherLanguages))
			}
			opening, parsed.blocks = "", append(parsed.blocks, open)
		default:
			open.code += line + "\n"
		}
	}
	if opening != "" {
		faults = append(faults, fmt.Errorf("%s:%d: the block never ends", name, open.line-1))
	}
	return parsed, errors.Join(faults...)
}

func readPage(t *testing.T, name string) page {
	t.Helper()
	parsed, err := parsePage(name, readText(t, name))
	assert.NoError(t, err)
	return parsed
}

// manual is every Markdown file of the checkout.
func manual(t *testing.T) (pages []page) {
	t.Helper()
	require.NoError(t, fs.WalkDir(os.DirFS(root), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && slices.Contains([]string{".git", "testdata", "out"}, entry.Name()):
			return fs.SkipDir
		case path.Ext(name) == ".md":
			pages = append(pages, readPage(t, name))
		}
		return nil
	}))
	require.NotEmpty(t, pages)
	return pages
}

func TestGoCannotHideFromTheCompiler(t *testing.T) {
	for _, text := range []string{
		"```\nx := 1\n```", "```sh\nklink.NewDialer(cfg)\n```", "```golang\nx\n```", "```go ignore\nx\n```", "```go\nx",
		"    x := 1", "> ```go\n> x\n> ```",
	} {
		_, err := parsePage("page.md", text)
		assert.Error(t, err, text)
	}
	parsed, err := parsePage("page.md", "# One\n- item\n  ~~~go\n  x\n  ~~~\n")
	require.NoError(t, err)
	assert.Equal(t, []block{{heading: "One", language: "go", code: "  x\n", line: 4}}, parsed.blocks)
}

func TestRelativeLinksResolve(t *testing.T) {
	link := regexp.MustCompile(`(?m)\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)`)
	followed := 0
	for _, from := range manual(t) {
		for _, match := range link.FindAllStringSubmatch(inlineCode.ReplaceAllString(from.prose, "code"), -1) {
			target := match[1] + match[2]
			if strings.Contains(target, ":") {
				continue
			}
			followed++
			file, anchor, hasAnchor := strings.Cut(target, "#")
			name := from.name
			if file != "" {
				name = path.Join(path.Dir(from.name), file)
			}
			if _, err := os.Stat(filepath.Join(root, name)); err != nil {
				t.Errorf("%s links to %s, which is missing", from.name, target)
			} else if hasAnchor && !slices.Contains(readPage(t, name).anchors(), anchor) {
				t.Errorf("%s links to %s, but there is no such heading", from.name, target)
			}
		}
	}
	assert.Positive(t, followed)
}

// anchors are made from the headings as GitHub makes them.
func (p page) anchors() (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, title := range heading.FindAllStringSubmatch(p.prose, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(title[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
