package properties

import (
	"regexp"
	"strings"

	"github.com/klink/klink/internal/text"
)

var (
	// variableStart matches the name of a variable and its "=". Docker also allows a name alone.
	variableStart = regexp.MustCompile(`^(?:export[ \t]+)?(\w+)(?:[ \t]*=[ \t]*|[ \t]*(?m:$))`)
	// quotedValue matches a value in quotes, with the rest of its last line.
	quotedValue = regexp.MustCompile(`^(?:'([^']*)'|"((?:[^"\\]|\\(?s:.))*)")[ \t]*(?:#.*)?(?m:$)`)
	lineComment = regexp.MustCompile(`[ \t]#.*`)

	newlines     = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	shellEscapes = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\$`, `$`, "\\`", "`", "\\\n", "")
)

// ParseVariables reads a file of environment variables: lines of NAME=value, with or without "export".
// A value in quotes is read as a shell reads it, and may have several lines. A value without quotes runs to the
// end of its line, or to a # after a blank. No variable is expanded.
func ParseVariables(data []byte) ([]Entry, error) {
	var entries []Entry
	rest := newlines.Replace(text.Decode(data))
	for number := 1; rest != ""; number++ {
		rest = strings.TrimLeft(rest, blanks)
		line, next, _ := strings.Cut(rest, "\n")
		if line == "" || line[0] == '#' {
			rest = next
			continue
		}
		start := variableStart.FindStringSubmatch(line)
		if start == nil {
			return nil, &Error{number, "expected NAME=value, as in the other lines of this file of variables"}
		}
		entry := Entry{start[1], line[len(start[0]):], number}
		if strings.HasPrefix(entry.Value, `"`) || strings.HasPrefix(entry.Value, "'") {
			rest = rest[len(start[0]):]
			quoted := quotedValue.FindStringSubmatch(rest)
			if quoted == nil {
				return nil, &Error{number, entry.Key + ": a quote is not closed, or text follows the closing quote"}
			}
			entry.Value = quoted[1] + shellEscapes.Replace(quoted[2])
			number += strings.Count(quoted[0], "\n")
			next = strings.TrimPrefix(rest[len(quoted[0]):], "\n")
		} else {
			_, value, _ := strings.Cut(lineComment.ReplaceAllString(line, ""), "=")
			entry.Value = strings.Trim(value, blanks)
		}
		entries, rest = append(entries, entry), next
	}
	return entries, nil
}
