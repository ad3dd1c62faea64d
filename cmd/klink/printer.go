package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/klink/klink/internal/printable"
	"github.com/klink/klink/linkerr"
)

// printer writes headings and aligned rows. The columns are fixed, so that a row shows as soon as it is known.
type printer struct{ io.Writer }

func (p printer) line(format string, args ...any) {
	// There is nowhere to report that the output is gone.
	_, _ = fmt.Fprintln(p, printable.Line(fmt.Sprintf(format, args...)))
}

func (p printer) heading(format string, args ...any) {
	p.line("")
	p.line(format, args...)
}

// row wraps its text to fit 80 columns.
func (p printer) row(label, text string) {
	const width = 70
	var words []string
	for _, word := range strings.Fields(text) {
		if len(words) > 0 && len(strings.Join(words, " "))+1+len(word) > width {
			p.line("  %-6s  %s", label, strings.Join(words, " "))
			label, words = "", nil
		}
		words = append(words, word)
	}
	p.line("  %-6s  %s", label, strings.Join(words, " "))
}

func (p printer) timed(label string, took time.Duration, format string, args ...any) {
	p.line("  %-4s %8.2f ms  %s", label, took.Seconds()*1000, fmt.Sprintf(format, args...))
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
