package krb5conf

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/klink/klink/internal/limited"
	"github.com/klink/klink/internal/text"
)

const (
	maxFileSize = 1 << 20
	// maxFiles also stops the recursion of a file that includes itself.
	maxFiles = 128
)

// includable matches the names that includedir reads, which leaves out editors' and packagers' backups.
var includable = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

// relation is MIT's word for a setting. It has a section, a block in that section or "", and a name.
type relation struct{ section, block, name string }

// profile is the content of files in MIT's profile format. A relation's values are in the order that they were read.
type profile struct {
	values map[relation][]string
	files  int
}

func (p *profile) readFile(path string) error {
	if p.files++; p.files > maxFiles {
		return errTooManyFiles
	}
	data, err := limited.ReadRegular(path, maxFileSize)
	if err != nil {
		return err
	}
	content := text.Decode(data)
	if strings.Contains(content, "\x00") {
		return fmt.Errorf("%s is not UTF-8 text", path)
	}
	file, number := cursor{profile: p}, 0
	for line := range strings.Lines(content) {
		number++
		if err := file.readLine(strings.TrimSpace(line)); errors.Is(err, errTooManyFiles) {
			return err
		} else if err != nil {
			return fmt.Errorf("%s, line %d: %w", path, number, err)
		}
	}
	return nil
}

var errTooManyFiles = fmt.Errorf("it includes more than %d files: does one include itself?", maxFiles)

func (p *profile) readDirectory(path string) error {
	entries, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if includable.MatchString(entry.Name()) && !entry.IsDir() {
			if err := p.readFile(filepath.Join(path, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// cursor is a position in one file.
type cursor struct {
	*profile
	section string
	blocks  []string
	// lastName is the name of the last relation. It names a block whose opening brace is on the next line.
	lastName string
}

func (c *cursor) readLine(line string) error {
	if line == "" || line[0] == '#' || line[0] == ';' {
		return nil
	}
	directive := strings.Fields(line)[0]
	argument := strings.TrimSpace(line[len(directive):])
	switch {
	case directive == "include":
		return c.readFile(argument)
	case directive == "includedir":
		return c.readDirectory(argument)
	case line[0] == '[':
		name, _, closed := strings.Cut(line[1:], "]")
		if !closed {
			return errors.New("a section's name lacks its ]")
		}
		if len(c.blocks) > 0 {
			return errors.New("a section begins inside a block: a } is missing above")
		}
		c.section = strings.ToLower(strings.TrimSpace(name))
	case c.section == "": // MIT treats everything before the first section as a comment.
	case line[0] == '{':
		c.blocks = append(c.blocks, c.lastName)
	case line[0] == '}':
		if len(c.blocks) == 0 {
			return errors.New("a } closes no block")
		}
		c.blocks = c.blocks[:len(c.blocks)-1]
	default:
		return c.readRelation(line)
	}
	return nil
}

func (c *cursor) readRelation(line string) error {
	name, value, found := strings.Cut(line, "=")
	if !found {
		return errors.New("expected name = value")
	}
	c.lastName, value = strings.TrimSuffix(strings.TrimSpace(name), "*"), unquote(strings.TrimSpace(value))
	switch {
	case value == "{":
		c.blocks = append(c.blocks, c.lastName)
	case c.section == "realms" && strings.HasPrefix(value, "{"):
		return errors.New("a realm's settings must start on the line after its {")
	case value != "" && len(c.blocks) <= 1: // A client needs no setting that is nested deeper.
		at := relation{c.section, strings.Join(c.blocks, ""), strings.ToLower(c.lastName)}
		c.values[at] = append(c.values[at], value)
	}
	return nil
}

// trailingComment matches a comment after a value. MIT's format has no such comments, but people write them, and no
// value that klink reads contains this pattern.
var trailingComment = regexp.MustCompile(`\s+[#;].*`)

func unquote(value string) string {
	if quoted, err := strconv.QuotedPrefix(value); err == nil {
		value, _ = strconv.Unquote(quoted)
		return value
	}
	return trailingComment.ReplaceAllString(value, "")
}
