package main

import (
	"io"
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes reports whether out is a console that now takes escapes. Until it is asked to, a console prints them
// as text, and a legacy console refuses.
func enableEscapes(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	const escapes = windows.ENABLE_PROCESSED_OUTPUT | windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING
	console, mode := windows.Handle(file.Fd()), uint32(0)
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|escapes) == nil
}
