//go:build !windows

package main

import "io"

// enableEscapes does nothing, because terminals on these systems always interpret ANSI escapes.
func enableEscapes(io.Writer) bool { return true }
