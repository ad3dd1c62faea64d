package jaas

import (
	"strings"
	"unicode/utf8"
)

type kind int

const (
	endOfText kind = iota
	word
	doubleQuoted
	singleQuoted
	symbol // any other character, including a digit: Java would read a number, which neither grammar allows
)

type token struct {
	kind     kind
	text     string
	line     int
	unclosed bool // a string that the end of its line has cut short
}

func (t token) is(s string) bool { return t.kind == symbol && t.text == s }

// scanner splits text as java.io.StreamTokenizer does when Kafka or the JDK has set it up.
type scanner struct {
	rest      string
	line      int
	loginFile bool // the JDK's rules: * is a letter, and only double quotes make a value
	// slashLine is the last line on which a single slash started a comment. People do not expect that, so errors
	// mention it.
	slashLine int
}

func (s *scanner) scan() token {
	s.skipBlanksAndComments()
	t := token{line: s.line}
	if s.rest == "" {
		return t
	}
	switch first, size := utf8.DecodeRuneInString(s.rest); {
	case first == '"':
		t.kind = doubleQuoted
		t.text, t.unclosed = s.quoted()
	case first == '\'':
		t.kind = singleQuoted
		t.text, t.unclosed = s.quoted()
	case s.isLetter(first):
		t.kind = word
		t.text = s.takeUntil(func(r rune) bool { return !s.isLetter(r) && !strings.ContainsRune("0123456789.-", r) })
	default:
		t.kind, t.text = symbol, s.take(size)
	}
	return t
}

// isLetter reports whether r can start a word. StreamTokenizer treats every character from U+00A0 up as a letter.
func (s *scanner) isLetter(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || r == '_' || r == '$' ||
		r >= 0xa0 || r == '*' && s.loginFile
}

func (s *scanner) skipBlanksAndComments() {
	for {
		s.takeUntil(func(r rune) bool { return r > ' ' })
		switch {
		case strings.HasPrefix(s.rest, "/*"):
			_, after, _ := strings.Cut(s.rest[2:], "*/")
			s.take(len(s.rest) - len(after))
		case strings.HasPrefix(s.rest, "/"):
			if !strings.HasPrefix(s.rest, "//") {
				s.slashLine = s.line
			}
			// Java skips the character after the slash, even if it is a line break.
			s.take(min(2, len(s.rest)))
			s.takeUntil(isLineBreak)
		default:
			return
		}
	}
}

// quoted reads a string. Java lets a line break or the end of the text stand for the closing quote.
func (s *scanner) quoted() (text string, unclosed bool) {
	quote := rune(s.take(1)[0])
	var out strings.Builder
	for {
		out.WriteString(s.takeUntil(func(r rune) bool { return r == quote || r == '\\' || isLineBreak(r) }))
		if s.rest == "" || isLineBreak(rune(s.rest[0])) {
			return out.String(), true
		}
		if s.take(1) != `\` {
			return out.String(), false
		}
		out.WriteString(s.escape())
	}
}

// escape reads what follows a backslash. An octal escape has up to three digits, and is at most \377. Java has no \u
// escape here.
func (s *scanner) escape() string {
	code, digits := rune(0), 0
	for _, r := range s.rest[:min(3, len(s.rest))] {
		if r < '0' || r > '7' || code > 0o37 {
			break
		}
		code, digits = code*8+r-'0', digits+1
	}
	if digits > 0 {
		s.take(digits)
		return string(code)
	}
	r, size := utf8.DecodeRuneInString(s.rest)
	literal := s.take(size)
	if i := strings.IndexRune("abfnrtv", r); i >= 0 {
		return "\a\b\f\n\r\t\v"[i : i+1]
	}
	return literal
}

func (s *scanner) takeUntil(stop func(rune) bool) string {
	n := strings.IndexFunc(s.rest, stop)
	if n < 0 {
		n = len(s.rest)
	}
	return s.take(n)
}

// take consumes n bytes and counts the lines that end in them.
func (s *scanner) take(n int) string {
	for i := range n {
		if s.rest[i] == '\n' || s.rest[i] == '\r' && !strings.HasPrefix(s.rest[i:], "\r\n") {
			s.line++
		}
	}
	taken := s.rest[:n]
	s.rest = s.rest[n:]
	return taken
}

func isLineBreak(r rune) bool { return r == '\n' || r == '\r' }
