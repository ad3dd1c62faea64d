package main

import (
	"io"
	"os"

	"golang.org/x/sys/windows"
)

// enableEscapes asks the console to interpret ANSI escapes, and reports whether it agreed. By default a console prints
// them as text, and a legacy console cannot interpret them.
func enableEscapes(out io.Writer) bool {
	file, ok := out.(*os.File)
	if !ok {
		return false
	}
	const escapes = windows.ENABLE_PROCESSED_OUTPUT | windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING
	console, mode := windows.Handle(file.Fd()), uint32(0)
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|escapes) == nil
}
