package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/linkerr"
)

const screenWidth = 80

// printer writes headings and aligned rows. The columns are fixed, so that a row shows as soon as it is known.
type printer struct{ io.Writer }

func (p printer) line(format string, args ...any) {
	// Ignore a write error, because there is nowhere to report it.
	_, _ = fmt.Fprintln(p, text.Printable(fmt.Sprintf(format, args...)))
}

func (p printer) heading(format string, args ...any) {
	p.line("")
	p.line(format, args...)
}

func (p printer) row(label, value string) { p.wrapped(fmt.Sprintf("  %-6s  ", label), value) }

// stage writes a timed row, with each further finding below the first.
func (p printer) stage(label string, took time.Duration, found []string) {
	p.wrapped(timedLabel(label, took), found...)
}

// wrapped writes paragraphs in a column to the right of prefix, to fit the screen.
func (p printer) wrapped(prefix string, paragraphs ...string) {
	if len(paragraphs) == 0 {
		p.line("%s", strings.TrimRight(prefix, " "))
	}
	for _, paragraph := range paragraphs {
		var words []string
		flush := func() {
			p.line("%s%s", prefix, strings.Join(words, " "))
			prefix, words = strings.Repeat(" ", len(prefix)), nil
		}
		for _, word := range strings.Fields(text.Printable(paragraph)) {
			if len(words) > 0 && len(prefix)+len(strings.Join(words, " "))+1+len(word) > screenWidth {
				flush()
			}
			words = append(words, word)
		}
		flush()
	}
}

func (p printer) timed(label string, took time.Duration, format string, args ...any) {
	p.line("%s%s", timedLabel(label, took), fmt.Sprintf(format, args...))
}

func timedLabel(label string, took time.Duration) string {
	return fmt.Sprintf("  %-5s%8.2f ms  ", label, took.Seconds()*1000)
}

func (p printer) linkError(err *linkerr.Error) {
	retry := "will not help"
	if err.Retriable {
		retry = "may help"
	}
	p.row("stage", string(err.Stage))
	p.row("cause", string(err.Cause))
	if err.Err != nil {
		p.row("detail", err.Err.Error())
	}
	p.row("hint", err.Hint)
	p.row("retry", retry)
}

func plural(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}
