// Package properties reads the formats in which Kafka clients keep their settings. [ParseJava] reads Java's properties,
// [ParseLiteral] reads the files of librdkafka's tools, and [ParseVariables] reads files of environment variables.
//
// Time and memory are linear in the input, which the caller limits to [MaxSize]. No error quotes a value.
package properties

import (
	"fmt"
	"iter"
	"strings"

	"github.com/klink/klink/internal/text"
)

// MaxSize is the limit for a file of settings, and for a value. It leaves room for a CA bundle written inline.
const MaxSize = 1 << 20

// Entry is one setting.
type Entry struct {
	Key, Value string
	Line       int // where the entry starts, counted from 1
}

// Error says why a file cannot be read, and how to fix it.
type Error struct {
	Line   int
	Reason string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Reason) }

// ParseLiteral reads one key=value on each line, as librdkafka's tools do. It splits a line at its first =, and removes
// the blanks around the key and the value. All other bytes stay as they are. A line that starts with # is a comment.
func ParseLiteral(data []byte) ([]Entry, error) {
	var entries []Entry
	for number, line := range lines(text.Decode(data)) {
		if line == "" || line[0] == '#' {
			continue
		}
		key, value, found := strings.Cut(line, "=")
		if !found || key == "" {
			return nil, &Error{number, "expected key=value: keep each setting on one line, and start a comment with #"}
		}
		entries = append(entries, Entry{strings.TrimRight(key, blanks), strings.Trim(value, blanks), number})
	}
	return entries, nil
}

const blanks = " \t\f"

// lines yields each line with its number, without its leading blanks and its LF, CRLF or CR.
func lines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		for number := 1; text != ""; number++ {
			end := strings.IndexAny(text, "\r\n")
			if end < 0 {
				end = len(text)
			}
			if !yield(number, strings.TrimLeft(text[:end], blanks)) {
				return
			}
			text = strings.TrimPrefix(strings.TrimPrefix(text[end:], "\r"), "\n")
		}
	}
}
