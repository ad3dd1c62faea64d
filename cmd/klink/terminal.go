package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	"github.com/klink/klink/internal/text"
	"github.com/klink/klink/probe"
)

// terminalWidth is 0 unless out is a terminal that can rewrite a line.
func terminalWidth(out io.Writer) int {
	file, ok := out.(*os.File)
	if !ok || os.Getenv("TERM") == "dumb" || !term.IsTerminal(int(file.Fd())) {
		return 0
	}
	if width, _, err := term.GetSize(int(file.Fd())); err == nil && width > 0 {
		return width
	}
	return screenWidth
}

// colour is the ANSI code of a text colour.
type colour int

const (
	red    colour = 31
	green  colour = 32
	yellow colour = 33
)

type palette struct{ coloured bool }

func paletteFor(out io.Writer) palette {
	return palette{coloured: terminalWidth(out) > 0 && os.Getenv("NO_COLOR") == "" && enableEscapes(out)}
}

func (p palette) paint(c colour, word string) string {
	if !p.coloured {
		return word
	}
	return fmt.Sprintf("\x1b[1;%dm%s\x1b[0m", c, word)
}

// progressLine is one line that rewrites itself. It is shown only on a terminal.
type progressLine struct {
	out   io.Writer
	width int
	began time.Time
	shown int
}

func newProgressLine(out io.Writer) *progressLine {
	return &progressLine{out: out, width: terminalWidth(out), began: time.Now()}
}

func (p *progressLine) show(progress probe.Progress) {
	if p.width == 0 {
		return
	}
	line := text.Printable(fmt.Sprintf("%4.1f s  %d of %s done, waiting for %s at %s",
		time.Since(p.began).Seconds(), progress.Done, plural(progress.Total, "link"), progress.Stage, progress.Addr))
	// A line that wraps could not be rewritten.
	line = fmt.Sprintf("%-*.*s", p.shown, p.width-1, line)
	p.shown = min(len(line), p.width-1)
	_, _ = fmt.Fprint(p.out, "\r", line)
}

func (p *progressLine) clear() {
	if p.shown > 0 {
		_, _ = fmt.Fprint(p.out, "\r", strings.Repeat(" ", p.shown), "\r")
	}
}
